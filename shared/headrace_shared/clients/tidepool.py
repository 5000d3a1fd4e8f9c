"""The HTTP client for Tidepool, shared by probes and pipelines."""

import functools
import ssl

import httpx
import msgspec

from headrace_shared.models.connections.web import TidepoolConnection
from headrace_shared.models.results import ColumnType

_API_TYPES: dict[str, ColumnType] = {
    "bool": "boolean",
    "int32": "integer",
    "int64": "integer",
    "float64": "float",
    "decimal": "decimal",
    "date": "date",
    "timestamp": "timestamp",
    "timestamptz": "timestamptz",
}


class TableColumn(msgspec.Struct, frozen=True):
    name: str
    type: str
    nullable: bool
    filled: object = None
    """Set on a column that the server fills, and that no row may send."""

    @property
    def kind(self) -> str:
        """The type without a decimal's precision and scale."""
        return self.type.partition("(")[0]

    @property
    def api_type(self) -> ColumnType:
        return _API_TYPES.get(self.kind, "text")


class Table(msgspec.Struct, frozen=True):
    """A table as Tidepool describes it."""

    name: str
    mode: str
    columns: list[TableColumn]
    primary_key: list[str] | None = None


def tables_client(connection: TidepoolConnection, connect_seconds: float) -> httpx.AsyncClient:
    """For paths under `/v1/tables/`. It follows no redirect, and the caller sets the deadline."""
    url = httpx.URL(f"{connection.url.rstrip('/')}/v1/tables/")
    return httpx.AsyncClient(
        base_url=url,
        timeout=httpx.Timeout(None, connect=connect_seconds),
        transport=httpx.AsyncHTTPTransport(verify=_tls_context(load=url.scheme == "https")),
    )


def authorization(connection: TidepoolConnection, *, to_read: bool) -> dict[str, str]:
    token = (connection.read_token if to_read else None) or connection.token
    return {"Authorization": f"Bearer {token.get_secret_value()}"} if token else {}


def advice_for_refused_read(connection: TidepoolConnection) -> str:
    if connection.read_token:
        return "Correct the connection's `read_token`."
    return (
        "Describing a table needs read access. Correct the connection's `token`, or give it a "
        "`read_token` if the server has a separate token for reads."
    )


@functools.cache
def _tls_context(*, load: bool) -> ssl.SSLContext:
    """Loading the CA certificates takes tens of milliseconds, and plain HTTP needs none."""
    return ssl.create_default_context() if load else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
