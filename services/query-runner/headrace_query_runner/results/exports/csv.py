"""Rows as RFC 4180 CSV in which a spreadsheet finds no formula."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from headrace_query_runner.results.exports.streaming import batches
from headrace_shared.rows import as_text, type_name
from headrace_shared.rows.strings import bytes_of, concatenate

# Text that already has the guard gets another, so that a reader can always take one off.
_LIKE_A_FORMULA = r"^'*(?:\s*[=+\-@]|[\t\r])"
_NEGATIVE_NUMBER = r"^-\d+(?:\.\d+)?$"
# A spreadsheet may split on semicolons or tabs, and so find a formula in the middle of a value.
_NEEDS_QUOTES = r'^$|[",;\t\r\n]'


def csv_chunks(table: pa.Table) -> Iterator[bytes]:
    if table.num_columns:
        yield _lines([pa.array([name]) for name in table.column_names])
        for batch in batches(table):
            yield _lines(batch.columns)


def _lines(columns: list[pa.Array]) -> bytes:
    null = '""' if len(columns) == 1 else ""  # readers skip an empty line
    parts = [part for column in columns for part in (",", pc.fill_null(_fields(column), null))]
    return bytes(bytes_of(concatenate(*parts[1:], "\r\n")))


def _fields(values: pa.Array) -> pa.Array:
    text = as_text(values)
    if type_name(values.type) not in ("text", "json", "binary"):
        return text
    risky = pc.match_substring_regex(text, _LIKE_A_FORMULA)
    if risky.true_count:
        risky = pc.and_not(risky, pc.match_substring_regex(text, _NEGATIVE_NUMBER))
        text = pc.if_else(risky, concatenate("'", text), text)
    special = pc.match_substring_regex(text, _NEEDS_QUOTES)
    if special.true_count:
        quoted = concatenate('"', pc.replace_substring(text, '"', '""'), '"')
        text = pc.if_else(special, quoted, text)
    return text
