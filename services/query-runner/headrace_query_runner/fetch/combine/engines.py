"""The engines that `combine` supports, and the rules in which their answers differ."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from typing import Literal

from headrace_shared.sql.binding import dialects
from headrace_shared.sql.scanner import Syntax


class CannotCombine(Exception):
    """The query cannot be shown to give the answer of a single database."""

    code = "cannot_combine"

    def __init__(self, construct: str, advice: str) -> None:
        self.detail = f"Headrace cannot combine {construct}. {advice}"
        super().__init__(self.detail)


@dataclass(frozen=True)
class Engine:
    family: Literal["postgres", "mysql", "sqlite", "duckdb"]
    """Also the name of its dialect in sqlglot. A family's members all take the same SQL."""
    syntax: Syntax
    is_strict: bool
    """It has a boolean type, `greatest` skips nulls, and dividing by zero does not give null."""


POSTGRES = Engine("postgres", dialects.POSTGRES.syntax, is_strict=True)
DUCKDB = Engine("duckdb", dialects.DUCKDB.syntax, is_strict=True)
SQLITE = Engine("sqlite", dialects.SQLITE.syntax, is_strict=False)
MYSQL = Engine("mysql", dialects.MYSQL.syntax, is_strict=False)

_BY_CONNECTION_TYPE = {
    "postgres": POSTGRES,
    "timescaledb": POSTGRES,
    "mysql": MYSQL,
    "mariadb": MYSQL,
    "sqlite": SQLITE,
    "duckdb": DUCKDB,
}


@cache
def sqlite_rounds_printed_digits() -> bool:
    """Whether 1.005, which a float holds as 1.00499…, rounds up. That depends on its version."""
    with closing(sqlite3.connect(":memory:")) as database:
        return bool(database.execute("select round(1.005, 2) > 1").fetchone()[0])


def engine_of(connection_type: str) -> Engine:
    if connection_type not in _BY_CONNECTION_TYPE:
        raise CannotCombine(
            f"queries on a {connection_type} connection",
            f"It can on {', '.join(_BY_CONNECTION_TYPE)}. Use `summarise` instead.",
        )
    return _BY_CONNECTION_TYPE[connection_type]
