"""The sample files, and the readers called as a sandbox worker calls them."""

import io
import json
from dataclasses import dataclass
from pathlib import Path

import openpyxl

from headrace_query_runner.files.opening import parse
from headrace_shared.core.notices import reasons_of, warnings_of
from headrace_shared.models.connections.files import CsvConnection, ExcelConnection, JsonConnection
from headrace_shared.rows import canonical, columns_of, encode_rows

EXAMPLES = Path(__file__).parents[3] / "examples" / "files"


@dataclass
class Read:
    types: dict
    rows: list
    warnings: list
    reasons: list

    @property
    def table(self):
        return list(self.types.items()), self.rows

    @property
    def warning(self):
        (only,) = self.warnings
        return only


def workbook(rows):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(content)
    return content.getvalue()


def read_csv(path, **options):
    return _read("delimited", path, CsvConnection(type="csv", path=path.name, **options))


def read_json(path, **options):
    return _read("json_rows", path, JsonConnection(type="json", path=path.name, **options))


def read_excel(path, limit_bytes=2**20, **options):
    connection = ExcelConnection(type="excel", path=path.name, **options)
    return _read("workbooks.reader", path, connection, limit_bytes)


def _read(*arguments):
    table, notices = parse(*arguments)
    table, more = canonical(table)
    types = {column.name: column.type for column in columns_of(table.schema)}
    rows = json.loads(b"[" + encode_rows(table) + b"]")
    return Read(types, rows, warnings_of(notices + more), reasons_of(notices + more))


def outcome(file, query, **more):
    """A run's rows, and why it is not complete."""
    run = file.answer(query, **more)
    assert run["complete"] == (not run["incomplete_reasons"])
    return run["rows"], run["incomplete_reasons"]
