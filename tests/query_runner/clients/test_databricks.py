"""Databricks' connector itself, against a mock of its Thrift API, over plain HTTP."""

import asyncio
import math
import threading
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from databricks.sql.thrift_api.TCLIService import TCLIService, ttypes
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport.TTransport import TMemoryBuffer

from headrace_query_runner.drivers.base import HostError
from headrace_query_runner.drivers.sql.clients.databricks import DatabricksClient, DatabricksDriver
from tests.query_runner.clients.asking import ask
from tests.query_runner.clients.entries import SECRET, entry
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

OK = ttypes.TStatus(ttypes.TStatusCode.SUCCESS_STATUS)
ID = ttypes.THandleIdentifier(b"1" * 16, b"2" * 16)
STATES = ttypes.TOperationState


def described(name, type_id):
    entry = ttypes.TTypeEntry(primitiveEntry=ttypes.TPrimitiveTypeEntry(type_id))
    return ttypes.TColumnDesc(name, ttypes.TTypeDesc([entry]), position=1)


class MockWarehouse:
    def __init__(self):
        self.statements, self.state = [], STATES.FINISHED_STATE
        self.polled = threading.Event()

    def __call__(self, request):
        reply = TMemoryBuffer()
        protocols = TBinaryProtocol(TMemoryBuffer(request.body)), TBinaryProtocol(reply)
        TCLIService.Processor(self).process(*protocols)
        return reply.getvalue()

    @property
    def asks_for_zone(self):
        return self.statements[-1].statement == "select current_timezone()"

    def OpenSession(self, request):
        version = ttypes.TProtocolVersion.SPARK_CLI_SERVICE_PROTOCOL_V8
        session = ttypes.TSessionHandle(ID, version)
        return ttypes.TOpenSessionResp(
            OK,
            version,
            session,
            initialNamespace=request.initialNamespace,
            canUseMultipleCatalogs=True,
        )

    def ExecuteStatement(self, request):
        self.statements.append(request)
        return ttypes.TExecuteStatementResp(OK, ttypes.TOperationHandle(ID, 0, True))

    def GetOperationStatus(self, request):
        self.polled.set()
        return ttypes.TGetOperationStatusResp(OK, self.state)

    def GetResultSetMetadata(self, request):
        kinds = {"id": ttypes.TTypeId.BIGINT_TYPE, "x": ttypes.TTypeId.DOUBLE_TYPE}
        if self.asks_for_zone:
            kinds = {"zone": ttypes.TTypeId.STRING_TYPE}
        schema = ttypes.TTableSchema([described(*column) for column in kinds.items()])
        by_columns = ttypes.TSparkRowSetType.COLUMN_BASED_SET
        return ttypes.TGetResultSetMetadataResp(OK, schema, resultFormat=by_columns)

    def FetchResults(self, request):
        columns = [
            ttypes.TColumn(i64Val=ttypes.TI64Column([9007199254740995], b"\0")),
            ttypes.TColumn(doubleVal=ttypes.TDoubleColumn([math.nan], b"\0")),
        ]
        if self.asks_for_zone:
            columns = [ttypes.TColumn(stringVal=ttypes.TStringColumn(["Etc/UTC"], b"\0"))]
        rows = ttypes.TRowSet(0, [], columns)
        return ttypes.TFetchResultsResp(OK, False, rows, self.GetResultSetMetadata(request))

    def CancelOperation(self, request):
        self.state = STATES.CANCELED_STATE
        return ttypes.TCancelOperationResp(OK)

    def CloseOperation(self, request):
        return ttypes.TCloseOperationResp(OK)

    def CloseSession(self, request):
        return ttypes.TCloseSessionResp(OK)


@pytest.fixture
def warehouse(service):
    service.replies["/warehouses/a1"] = warehouse = MockWarehouse()
    return warehouse


@pytest.fixture
def body(service, monkeypatch):
    options = DatabricksClient.options
    plain = {"_connection_uri": f"http://127.0.0.1:{service.server_port}/warehouses/a1"}
    monkeypatch.setattr(DatabricksClient, "options", lambda own: options(own) | plain)
    return entry("databricks", service.server_port)


async def test_a_query_goes_with_its_values_apart(resources, service, warehouse, body):
    values = {
        "p": ("decimal", Decimal("-0.05")),
        "at": ("timestamp", datetime(2026, 1, 2, tzinfo=UTC)),
    }
    found = await ask(DatabricksDriver(resources), body, "select {{ p }}, {{ at }}", **values)
    assert (found.types, str(found.rows)) == (["integer", "float"], "[(9007199254740995, nan)]")
    assert found.time_zone == "UTC"
    sent = warehouse.statements[-1]
    assert sent.statement == "select cast(:p1 as decimal(38, 2)), cast(:p2 as timestamp)"
    texts = [each.value.stringValue for each in sent.parameters]
    assert texts == ["-0.05", "2026-01-02T00:00:00+00:00"]
    assert {request.headers["Authorization"] for request in service.requests} == {
        f"Bearer {SECRET}"
    }


async def test_the_session_is_in_the_runs_zone(resources, warehouse, body):
    found = await ask(DatabricksDriver(resources), body | {"time_zone": "Asia/Tokyo"}, "select 1")
    sent = [each.statement for each in warehouse.statements]
    assert (sent, found.time_zone) == (["set time zone 'Asia/Tokyo'", "select 1"], "Asia/Tokyo")


async def test_a_cancel_stops_the_statement(resources, warehouse, body):
    warehouse.state = STATES.RUNNING_STATE
    asking = asyncio.create_task(ask(DatabricksDriver(resources), body, "select 1"))
    await asyncio.to_thread(eventually, warehouse.polled.is_set)
    asking.cancel()
    await asyncio.to_thread(eventually, lambda: warehouse.state == STATES.CANCELED_STATE)


async def test_a_refused_token(resources, service, body):
    service.replies["/warehouses/a1"] = 401, b""
    with pytest.raises(HostError) as failure:
        await ask(DatabricksDriver(resources), body, "select 1")
    assert failure.value.code == "authentication_failed", failure.value.detail
