"""What the Trino driver guarantees and the `trino` package does not, on a mock of the server."""

from types import SimpleNamespace

import pytest

from headrace_query_runner.drivers.base import HostError, Resources
from headrace_query_runner.drivers.pool import Pool
from headrace_query_runner.drivers.sql.trino.driver import TrinoDriver
from tests.query_runner.clients.asking import ask
from tests.query_runner.drivers.local_api import LocalApi, redirect


async def error_code(server, first_reply):
    server.routes["/v1/statement"] = first_reply
    pool = Pool(max_connections=2, idle_seconds=600)
    driver = TrinoDriver(Resources(SimpleNamespace(max_reply_mb=1), None, None, pool, None))
    body = {"type": "trino", "host": "127.0.0.1", "port": server.server_port}
    with pytest.raises(HostError) as failure:
        await ask(driver, body, "select 1")
    await pool.close()
    return failure.value.code


@pytest.mark.parametrize("lead_to", [redirect, lambda url: {"stats": {}, "nextUri": url}])
async def test_no_request_goes_to_another_server(local_api, lead_to):
    with LocalApi() as other:
        assert await error_code(local_api, lead_to(f"{other.url}/next")) == "outside_base_url"
    assert other.asked == []


async def test_a_page_has_a_size_limit(local_api):
    assert await error_code(local_api, b" " * (2**20 + 1)) == "reply_too_large"
