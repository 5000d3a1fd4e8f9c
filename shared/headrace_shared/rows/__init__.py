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
from headrace_shared.rows.convert.canonical import canonical as canonical
from headrace_shared.rows.encode.json_text import as_json as as_json
from headrace_shared.rows.encode.json_text import repair_json as repair_json
from headrace_shared.rows.encode.replies import encode_ndjson as encode_ndjson
from headrace_shared.rows.encode.replies import encode_rows as encode_rows
from headrace_shared.rows.encode.text import as_text as as_text
from headrace_shared.rows.names import distinct_names as distinct_names
from headrace_shared.rows.types import DECIMAL_DIGITS as DECIMAL_DIGITS
from headrace_shared.rows.types import arrow_type as arrow_type
from headrace_shared.rows.types import columns_of as columns_of
from headrace_shared.rows.types import type_name as type_name

# If pandas is installed (the Databricks client needs it), pyarrow imports it with its first array,
# which costs 50 MB a process. After one failed try, it tries again only to build a data frame.
# pyarrow crashes if pandas itself is blocked, so block a package that pandas requires.
with blocking_imports("dateutil"):
    pa.array([])
