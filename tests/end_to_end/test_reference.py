"""The OpenAPI document, and the pages that are made from the code."""

import re
import subprocess
import sys
from pathlib import Path

import openapi_spec_validator
import pytest

from docs.generate import DOCS, reference_files
from tests.support.command import environment_for

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def document(headrace):
    return headrace.anonymous.get("/openapi.json").json()


def test_the_committed_reference_is_not_stale():
    stale = [path.name for path, text in reference_files().items() if path.read_text() != text]
    assert not stale, "run `make reference`"


def test_the_document_is_valid_and_its_operations_have_plain_names(document):
    openapi_spec_validator.validate(document)
    names = [each["operationId"] for path in document["paths"].values() for each in path.values()]
    assert len(set(names)) == len(names)
    assert all(re.fullmatch(r"[a-z]+(_[a-z]+){1,3}", name) for name in names)
    assert not [path for path in document["paths"] if "internal" in path]


def test_a_generated_client_calls_the_api(headrace, tmp_path, name):
    (tmp_path / "options.yaml").write_text(
        "post_hooks: []\ncontent_type_overrides: {application/x-ndjson: application/octet-stream}"
    )
    generator = Path(sys.executable).with_name("openapi-python-client")
    options = ["--meta", "none", "--config", "options.yaml", "--output-path", "client"]
    generate = [generator, "generate", "--path", DOCS / "openapi.json", "--fail-on-warning"]
    subprocess.run([*generate, *options], cwd=tmp_path, check=True)
    program = f"""if True:
        from client import AuthenticatedClient
        from client.api.groups import get_group, save_group
        from client.models import Group

        api = AuthenticatedClient({headrace.url!r}, {headrace.admin.token!r})
        save_group.sync({name!r}, client=api, body=Group(description="Generated"))
        print(get_group.sync({name!r}, client=api).description)"""
    printed = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment_for(None), text=True
    )
    assert printed == "Generated\n"
