"""Amazon Athena, through PyAthena."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from headrace_query_runner.drivers.base import DriverMetadata
from headrace_query_runner.drivers.network.failures import authentication_failed
from headrace_query_runner.drivers.sql.adapter.client import (
    DbapiClient,
    Result,
    required,
    secret_text,
)
from headrace_query_runner.drivers.sql.adapter.columns import ClientColumn, padded, time_text
from headrace_query_runner.drivers.sql.adapter.driver import ClientDriver
from headrace_query_runner.drivers.sql.adapter.markers import marker_positions
from headrace_query_runner.drivers.sql.trino.columns import instants_of
from headrace_query_runner.drivers.sql.trino.driver import check_no_hidden_write
from headrace_query_runner.drivers.sql.trino.literals import literal
from headrace_query_runner.drivers.values.time_zones import (
    host_clock_notices,
    host_zone,
    to_aware,
    to_offset,
)
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.connections.warehouses import AthenaConnection
from headrace_shared.sql.binding.placeholders import SqlStatement
from headrace_shared.sql.binding.statements import Value
from headrace_shared.sql.binding.systems import ATHENA

# The client would parse these by guessing, from text in which nothing is quoted.
_KEPT_AS_TEXT = ("array", "map", "row")
# The client would drop their digits past the sixth.
_TIMES = ("time", "timestamp", "timestamp with time zone")
_CLOCK_FUNCTIONS = (
    r"current_date|current_time|localtime|localtimestamp"
    r"|(?:current_timestamp|now(?=\s*+\())(?![\s()]*+at\s++time\b)"
)
_HAS_EXPLICIT_ZONE = re.compile(r"\?\s*+(as\s++(timestamp|date)|at\s++time\s++zone)\b", re.I)


class AthenaClient(DbapiClient[AthenaConnection]):
    columns_query = """
        select if(table_schema = current_schema, '', table_schema || '.') || table_name,
            column_name, data_type
        from information_schema.columns where table_schema <> 'information_schema'
        order by table_schema, table_name, ordinal_position
    """
    kinds = dict.fromkeys(_KEPT_AS_TEXT, "text")
    failures = {
        "UnrecognizedClient|InvalidSignature|ExpiredToken": authentication_failed,
    }

    def open(self) -> Any:
        import pyathena
        from botocore.config import Config
        from pyathena.converter import DefaultTypeConverter

        connection, converter = self.connection, DefaultTypeConverter()
        for native in (*_KEPT_AS_TEXT, *_TIMES, "json"):
            converter.set(native, lambda text: text)
        self.handle = pyathena.connect(
            session=self._session(),
            region_name=connection.region,
            endpoint_url=connection.endpoint,
            work_group=connection.work_group,
            s3_staging_dir=connection.output_location or "",
            catalog_name=connection.catalog,
            schema_name=connection.database,
            converter=converter,
            poll_interval=0.25,
            result_fetcher="GetQueryResults",
            glue_metadata_fallback=False,
            config=Config(
                connect_timeout=self.login_seconds,
                retries={"mode": "standard", "total_max_attempts": 2},
                defaults_mode="standard",  # `auto` would ask the instance's metadata
                ignore_configured_endpoint_urls=True,
            ),
        )
        self.ping()  # the client logs in with its first request
        return self.handle

    def _session(self) -> Any:
        """With the connection's keys, and none of this machine's profiles."""
        import boto3
        import botocore.session

        no_file = (None, None, os.devnull, None)
        own = {"profile": (None,) * 4, "config_file": no_file, "credentials_file": no_file}
        return boto3.Session(
            aws_access_key_id=self.connection.access_key_id,
            aws_secret_access_key=required(self.connection.secret_access_key, "secret_access_key"),
            aws_session_token=secret_text(self.connection.session_token) or None,
            region_name=self.connection.region,
            botocore_session=botocore.session.Session(own),
        )

    def session_time_zone(self) -> str:
        return "UTC"

    def execute(self, statement: SqlStatement, timeout_seconds: int) -> Result:
        if not (named := self.connection.named_time_zone):
            return super().execute(statement, timeout_seconds)
        outline = ATHENA.syntax.outline(statement.query)
        values, notices = _in_time_zone(statement.values, outline, named)
        result = super().execute(replace(statement, values=values), timeout_seconds)
        return replace(
            result, notices=notices + host_clock_notices(_CLOCK_FUNCTIONS, outline, named, "UTC")
        )

    def send(self, statement: SqlStatement, timeout_seconds: int) -> None:
        values = [literal(value) for value in statement.values]
        self.cursor.execute(statement.query, values or None, paramstyle="qmark")

    def column(self, described: Any) -> ClientColumn:
        name, native, *_ = described
        if native == "timestamp with time zone":
            return ClientColumn(name, "timestamptz", build=instants_of)
        if native in _TIMES:
            return time_text(name, self.kind(native))
        return padded(name) if native == "char" else super().column(described)

    def fetch(self, count: int) -> Sequence[Sequence[Any]]:
        return super().fetch(min(count, self.cursor.arraysize))

    def ping(self) -> None:
        self.handle.client.get_work_group(WorkGroup=self.connection.work_group)

    def roll_back(self) -> None:
        """There is no transaction."""

    def cancel(self) -> None:
        self.cursor.cancel()


def _in_time_zone(
    values: Sequence[Value], outline: str, name: str
) -> tuple[tuple[Value, ...], list[Notice]]:
    """Athena reads a column with no zone as UTC, so a query must say which zone it means."""
    bound, notices, zone = list(values), [], host_zone(name)
    for index, position in enumerate(marker_positions(outline)):
        if not isinstance(moment := values[index].value, datetime):
            continue
        instant = to_offset(to_aware(moment, zone), zone)
        if _HAS_EXPLICIT_ZONE.match(outline, position):
            bound[index] = Value("timestamp", instant)
        elif instant.utcoffset():
            text = (
                f"Athena's sessions are in UTC, not in {name}. Write `{{{{ name }}}} at time zone "
                "'UTC'` for a column that holds UTC or has a zone, or `cast({{ name }} as "
                "timestamp)` for one that holds local times."
            )
            notices = [Notice(Code.TIME_ZONES_DIFFER, text)]
    return tuple(bound), notices


class AthenaDriver(ClientDriver[AthenaConnection]):
    metadata = DriverMetadata(
        "Athena",
        "warehouses",
        "adapter",
        module="pyathena",
        extra="athena",
        limits=(
            "It logs in with access keys, never with the machine's role. They need "
            "`athena:GetWorkGroup`.",
            "Rows come 1,000 to a request, so a large result is slow.",
            "An array, a map or a row is Athena's text for it. Cast it to json in SQL.",
            "A parameter's value has at most 1,024 characters, with its quotes.",
            "Its sessions are in UTC, whatever the run's `time_zone`.",
        ),
    )
    client = AthenaClient
    dialect = ATHENA

    def check(self, statement: SqlStatement) -> None:
        super().check(statement)
        check_no_hidden_write(statement.query)  # its engine is Trino
