"""Each sink's encoding, read back by the rules of its format."""

import json
import re

from hypothesis import given
from hypothesis import strategies as st

from headrace_ingest_writer.mapping.rows import OMITTED, MappedRows
from headrace_ingest_writer.mapping.table import Table, TableColumn
from headrace_ingest_writer.sinks.postgres import encoding as postgres
from headrace_ingest_writer.sinks.tidepool import encoding as tidepool

COLUMNS = [TableColumn(name, None, True, has_default=True) for name in ("id", "note")]
TABLE = Table("t", COLUMNS, key=["id"])
COPY_ESCAPES = dict(zip("bfnrtv", "\b\f\n\r\t\v", strict=True))

texts = st.lists(st.sampled_from([*'\\"\n\t\0\x1fN.é', "null", "u00", "x00"])).map("".join)
cells = texts | st.none() | st.just(OMITTED)


def rows_of(rows, actions):
    return MappedRows(TABLE, COLUMNS, list(map(list, zip(*rows, strict=True))), len(rows), actions)


def from_copy(cell):
    def unescaped(found):
        return chr(int(found[1], 16)) if found[1] else COPY_ESCAPES.get(found[2], found[2])

    return None if cell == "\\N" else re.sub(r"\\(?:x([0-9a-f]{1,2})|(.))", unescaped, cell)


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=5))
def test_copy_reads_each_value_as_it_was_given(rows):
    body = postgres.encode(rows_of(rows, {}))

    shapes, staged = postgres.staged(body, 2)
    for shape, line, row in zip(shapes, staged.decode().splitlines(), rows, strict=True):
        sent = json.loads(bytes.fromhex(line.rpartition("x")[2]))
        assert tuple(each if shape.sends(at) else OMITTED for at, each in enumerate(sent)) == row
    if alike := postgres.if_all_alike(body):
        lines = alike[1].decode().split("\n")[:-1]
        read = [list(map(from_copy, line.split("\t"))) for line in lines]
        assert read == [[each for each in row if each is not OMITTED] for row in rows]


@given(st.lists(st.tuples(st.integers(0, 3), st.booleans()), min_size=1, max_size=12))
def test_tidepools_requests_have_the_effect_of_the_events_in_order(events):
    expected, table = (dict.fromkeys([0, 1], "old") for _ in range(2))
    for number, (key, deletes) in enumerate(events):
        expected[key] = None if deletes else number
    rows = [(key, OMITTED if deletes else n) for n, (key, deletes) in enumerate(events)]
    actions = {n: "delete" for n, (_, deletes) in enumerate(events) if deletes}

    requests = tidepool.encode(rows_of(rows, actions), range(len(events)))

    for request in requests:
        for row in map(json.loads, request.body.splitlines()):
            assert ("note" not in row) == (request.layout == tidepool.DELETES)
            table[row["id"]] = row.get("note")
    assert table == expected
    assert sorted(n for request in requests for n in request.messages) == list(range(len(events)))
