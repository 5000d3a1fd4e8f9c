"""Rows as one JSON document, or as an object on each line."""

from collections.abc import Iterator

import pyarrow as pa

from headrace_query_runner.results.exports.caveats import Caveats
from headrace_query_runner.results.exports.streaming import batches
from headrace_shared.models.base import Model
from headrace_shared.models.runs import RunRows
from headrace_shared.rows import columns_of, encode_ndjson, encode_rows


def json_chunks(table: pa.Table, caveats: Caveats) -> Iterator[bytes]:
    document = RunRows(
        columns=columns_of(table.schema),
        complete=caveats.complete,
        incomplete_reasons=list(caveats.incomplete_reasons),
        rows_omitted=caveats.rows_omitted,
        rows=[],
    )
    return with_rows(document, table)


def with_rows(document: Model, table: pa.Table | None) -> Iterator[bytes]:
    """The document, with the table as its last member, `rows`."""
    yield document.model_dump_json(exclude={"rows"}).encode().removesuffix(b"}") + b',"rows":['
    for position, batch in enumerate([] if table is None else batches(table)):
        yield (b"," if position else b"") + encode_rows(batch)
    yield b"]}"


def ndjson_chunks(table: pa.Table) -> Iterator[bytes]:
    return map(encode_ndjson, batches(table))
