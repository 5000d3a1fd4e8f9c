"""Rows as Arrow data: the eleven column types, and their encoding as text and as JSON.

    table, notices = canonical(whatever_a_client_library_returned)
    columns_of(table.schema)                   # [Column(name="sku", type="text"), ...]
    b'{"rows":[' + encode_rows(table) + b"]}"  # ["A-1",3],["B-2",5]
    encode_ndjson(table)                       # {"sku":"A-1","qty":3}, one to a line
    as_text(table["sold_at"])                  # strings for CSV; nulls stay null

Everything but `canonical` expects canonical data. All of it is CPU work that mostly releases the
GIL: call it in a thread for more than a few thousand rows.
"""

import pyarrow as pa

from headrace_shared.core.imports import blocking_imports
from headrace_shared.rows.convert.canonical import canonical
from headrace_shared.rows.encode.json_text import as_json, repair_json
from headrace_shared.rows.encode.replies import encode_ndjson, encode_rows
from headrace_shared.rows.encode.text import as_text
from headrace_shared.rows.names import distinct_names
from headrace_shared.rows.types import DECIMAL_DIGITS, arrow_type, columns_of, type_name

__all__ = [
    "DECIMAL_DIGITS",
    "arrow_type",
    "as_json",
    "as_text",
    "canonical",
    "columns_of",
    "distinct_names",
    "encode_ndjson",
    "encode_rows",
    "repair_json",
    "type_name",
]

# If pandas is installed (the Databricks client needs it), pyarrow imports it with its first array,
# which costs 50 MB a process. After one failed try, it tries again only to build a data frame.
# pyarrow crashes if pandas itself is blocked, so block a package that pandas requires.
with blocking_imports("dateutil"):
    pa.array([])
