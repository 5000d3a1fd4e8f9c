"""In Python 3.11, an import by a finalizer can make another import fail with a `KeyError`."""

import json
import subprocess
import sys

import pytest

from tests.query_runner.clients.entries import WITH_HOSTS, entry
from tests.support.ports import free_port

pytestmark = pytest.mark.slow

SCRIPT = """
import gc, sys
from pydantic import TypeAdapter
from headrace_query_runner.drivers.registry import DRIVERS
from headrace_shared.models.connections import Connection

connection = TypeAdapter(Connection).validate_json(sys.argv[1])
driver = DRIVERS[connection.type](None)
driver.load_client()
gc.disable()
try:
    driver.client(connection).open()
except Exception:
    loaded = set(sys.modules)  # while the error still holds what the login left
gc.collect()
print(sorted(sys.modules.keys() - loaded))
"""


@pytest.mark.parametrize("kind", WITH_HOSTS)
def test_collecting_a_failed_login_imports_nothing(kind):
    connection = json.dumps(entry(kind, free_port()) | {"connect_timeout_seconds": 1})
    command = [sys.executable, "-c", SCRIPT, connection]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stdout == "[]\n", result.stderr
