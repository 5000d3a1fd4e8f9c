"""Collects the rows of a driver's internal queries, such as the one that lists tables."""

import sys
from collections.abc import Iterable
from itertools import groupby
from typing import Any

import pyarrow as pa

from headrace_query_runner.drivers.base import DeclaredColumn, Shard
from headrace_shared.core.notices import Notice
from headrace_shared.models.results import Column, ColumnType, TableSchema, Window
from headrace_shared.models.runs import Exchange


class RowCollector:
    """A `RowSink` with no caps."""

    rows_wanted = bytes_wanted = sys.maxsize

    def __init__(self) -> None:
        self.rows: list[tuple[Any, ...]] = []
        self.schema = pa.schema([])
        self.notices: list[Notice] = []
        self.time_zone = ""

    def add(self, rows: pa.Table) -> None:
        self.schema = rows.schema
        self.rows += zip(*(column.to_pylist() for column in rows.columns), strict=True)

    def notify(self, *notices: Notice) -> None:
        self.notices += notices

    def set_time_zone(self, name: str) -> None:
        self.time_zone = name

    def set_shard(self, shard: Shard) -> None:
        pass

    def set_window(self, window: Window) -> None:
        pass

    def record_exchange(self, exchange: Exchange) -> None:
        pass


def table_schemas(
    columns: Iterable[tuple[str, str, ColumnType] | DeclaredColumn],
) -> list[TableSchema]:
    """Each starts with its table, name and type. They must be ordered by table."""
    return [
        TableSchema(name=table, columns=[Column(name=c[1], type=c[2]) for c in own])
        for table, own in groupby(columns, key=lambda column: column[0])
    ]
