"""Google BigQuery, through google-cloud-bigquery."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import islice
from typing import Any

from headrace_query_runner.drivers.base import DriverMetadata, HostError
from headrace_query_runner.drivers.network.failures import authentication_failed
from headrace_query_runner.drivers.sql.adapter.client import Client, Result, required
from headrace_query_runner.drivers.sql.adapter.columns import (
    ClientColumn,
    finer_than_client,
    with_iso_intervals,
)
from headrace_query_runner.drivers.sql.adapter.driver import ClientDriver
from headrace_query_runner.drivers.sql.adapter.markers import as_cast_text, type_name
from headrace_query_runner.drivers.values.row_collector import table_schemas
from headrace_shared.models.connections.warehouses import BigQueryConnection
from headrace_shared.models.results import TableSchema
from headrace_shared.sql.binding.placeholders import SqlStatement
from headrace_shared.sql.binding.statements import Value
from headrace_shared.sql.binding.systems import BIGQUERY

_PARAMETER_TYPES = {
    "text": "STRING",
    "integer": "INT64",
    "float": "FLOAT64",
    "decimal": "NUMERIC",
    "boolean": "BOOL",
    "date": "DATE",
    "timestamp": "DATETIME",
    "timestamptz": "TIMESTAMP",
}
_NUMERIC_PLACES, _NUMERIC_WHOLE_DIGITS = 9, 29
_REQUEST_SECONDS = 60


class BigQueryClient(Client[BigQueryConnection]):
    time_zone_query = "select @@time_zone"  # it reads no table, so it is free
    kinds = {"timestamp": "timestamptz", "bignumeric": "decimal", "record": "json", "range": "json"}
    failures = {"invalid_grant|invalid authentication credentials": authentication_failed}
    _job: Any = None

    def open(self) -> Any:
        from google.cloud import bigquery

        connection = self.connection
        self.handle = bigquery.Client(
            project=connection.project,
            credentials=self._credentials(),
            location=connection.location,
            client_options={
                "api_endpoint": connection.endpoint and connection.endpoint.rstrip("/")
            },
        )
        self.ping()  # the client logs in with its first request
        return self.handle

    def _credentials(self) -> Any:
        """Accepts only a service account's key: other kinds can name a program or a URL to call."""
        from google.oauth2.service_account import Credentials

        key = required(self.connection.service_account_key, "service_account_key")
        try:
            return Credentials.from_service_account_info(json.loads(key))
        except (ValueError, TypeError, AttributeError):
            advice = "`service_account_key` must be the whole text of a JSON key file."
            raise HostError("authentication_failed", advice) from None

    def execute(self, statement: SqlStatement, timeout_seconds: int) -> Result:
        from google.cloud import bigquery

        config = bigquery.QueryJobConfig(
            use_legacy_sql=False,
            job_timeout_ms=timeout_seconds * 1000,
            default_dataset=self._dataset(),
            query_parameters=[
                bigquery.ScalarQueryParameter(f"p{position}", *_typed(value))
                for position, value in enumerate(statement.values, 1)
            ],
        )
        if zone := self.connection.named_time_zone:
            config.connection_properties = [bigquery.ConnectionProperty("time_zone", zone)]
        if self.connection.max_bytes_billed:
            config.maximum_bytes_billed = self.connection.max_bytes_billed
        self._job = self.handle.query(
            statement.query, config, timeout=_REQUEST_SECONDS, job_retry=None
        )
        found = self._job.result(page_size=10_000, timeout=timeout_seconds, job_retry=None)
        rows = (tuple(row) for row in found)
        columns = [self._column(field) for field in found.schema]
        return Result(columns, lambda count: list(islice(rows, count)))

    def _column(self, field: Any) -> ClientColumn:
        kind = "json" if field.mode == "REPEATED" else self.kind(field.field_type)
        if _holds_intervals(field):
            return ClientColumn(field.name, kind, with_iso_intervals)
        if field.field_type == "JSON" and field.mode != "REPEATED":
            # The client parses JSON, after which the string "1" could be taken for a number.
            return ClientColumn(field.name, kind, json.dumps)
        if kind == "timestamptz" and field.timestamp_precision.value == 12:
            # The client asks for microseconds, but leaves them as text for this type.
            return replace(finer_than_client(field.name, kind), convert=_from_microseconds)
        return ClientColumn(field.name, kind)

    def _dataset(self) -> str | None:
        dataset = self.connection.dataset
        return f"{self.connection.project}.{dataset}" if dataset and "." not in dataset else dataset

    def ping(self) -> None:
        """A dry run is free."""
        from google.cloud import bigquery

        config = bigquery.QueryJobConfig(dry_run=True)
        self.handle.query(
            "select 1", config, retry=None, job_retry=None, timeout=self.login_seconds
        )

    def tables(self) -> list[TableSchema]:
        """Uses the API, because a query of the information schema is billed."""
        own = self._dataset()
        return table_schemas(
            (table.table_id if own else f"{table.dataset_id}.{table.table_id}", c.name, c.kind)
            for dataset in ([own] if own else self.handle.list_datasets(timeout=_REQUEST_SECONDS))
            for table in self.handle.list_tables(dataset, timeout=_REQUEST_SECONDS)
            for c in map(
                self._column, self.handle.get_table(table, timeout=_REQUEST_SECONDS).schema
            )
        )

    def cancel(self) -> None:
        self._job.cancel(timeout=_REQUEST_SECONDS)

    def message(self, error: Exception) -> str:
        """Without the request's URL."""
        return " ".join(each["message"] for each in getattr(error, "errors", ())) or str(error)


def _holds_intervals(field: Any) -> bool:
    return field.field_type == "INTERVAL" or any(map(_holds_intervals, field.fields))


def _from_microseconds(count: str) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=int(count))


def _typed(value: Value) -> tuple[str, Any]:
    if not isinstance(value.value, Decimal):
        return type_name(value, _PARAMETER_TYPES), value.value
    whole, _, places = f"{value.value.copy_abs():f}".partition(".")
    fits = len(whole) <= _NUMERIC_WHOLE_DIGITS and len(places) <= _NUMERIC_PLACES
    return "NUMERIC" if fits else "BIGNUMERIC", as_cast_text(value.value)


class BigQueryDriver(ClientDriver[BigQueryConnection]):
    metadata = DriverMetadata(
        "BigQuery",
        "warehouses",
        "adapter",
        module="google.cloud.bigquery",
        extra="bigquery",
        limits=(
            "It logs in with a service account's key, never with the machine's own identity.",
            "A timestamp parameter is a TIMESTAMP if it has an offset. Otherwise it is a DATETIME, "
            "also as a null or an empty list.",
            "The client reads a fraction inside a JSON column as a float.",
            "`max_rows` does not lower a query's cost. `max_bytes_billed` caps it.",
        ),
    )
    client = BigQueryClient
    dialect = replace(
        BIGQUERY,
        marker=lambda slot: f"@p{slot.position}",
        is_numbered=True,
        no_rows="select {typed_null} limit 0",  # a bare null is an INT64
    )
