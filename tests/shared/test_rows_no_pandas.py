import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow  # needs pandas, which comes with the Databricks client

SCRIPT = """
import sys, pyarrow, {module}
table = pyarrow.table({{"n": [1]}})
print("pandas" in sys.modules, len(table.to_pandas()))
"""


@pytest.mark.parametrize(
    "module",
    [
        "headrace_shared.rows",
        "headrace_shared.sandbox.worker",
        "headrace_query_runner.app",
        "headrace_stream_window.app",
    ],
)
def test_pandas_is_loaded_only_for_a_client_that_asks_for_it(module):
    script = SCRIPT.format(module=module)
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "False 1\n", result.stderr
