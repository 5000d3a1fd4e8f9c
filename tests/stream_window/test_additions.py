"""Inferring again on columns that an admin set, and columns that hide a built-in one."""

import json

import pytest

from headrace_shared.models.streams.columns import StreamColumn
from headrace_shared.models.streams.stream import Stream, rollup_inputs
from headrace_stream_window.schema.events import EventReader
from headrace_stream_window.schema.inference import InferredSchema
from tests.stream_window.simulation import Simulation

PRICE = {"name": "price", "type": "decimal", "scale": 2}
CITY = {"name": "city", "type": "text"}
SHOP = {"name": "shop", "type": "json", "fields": [CITY]}
AT = {"name": "at", "type": "date", "field": "meta.time"}


def integer(name, **more):
    return {"name": name, "type": "integer", **more}


@pytest.mark.parametrize(
    ("own", "event", "proposed", "added"),
    [
        ([PRICE], {"price": 1.5}, [PRICE], []),
        ([PRICE], {"n": 1, "price": "free"}, [PRICE, integer("n")], ["n"]),
        (
            [SHOP],
            {"shop": {"city": "Oslo", "zip": 150}},
            [SHOP | {"fields": [CITY, integer("zip")]}],
            ["shop.zip"],
        ),
        (
            [AT],
            {"meta": {"time": "2026-02-03", "tries": 1}},
            [AT, integer("meta_tries", field="meta.tries")],
            ["meta_tries"],
        ),
        ([AT], {"meta": 5}, [AT], []),
        ([{"name": "shop", "type": "json"}], {"shop": {"zip": 1}}, None, []),
        ([PRICE], {"shop": {"city": "Oslo"}}, [PRICE, SHOP], ["shop"]),
        (
            [integer("n", field="count")],
            {"count": 1, "N": 2, "_key": 3},
            [
                integer("n", field="count"),
                integer("N_1", field="N"),
                integer("_key_1", field="_key"),
            ],
            ["N_1", "_key_1"],
        ),
        (
            [SHOP],
            {"shop.city": 1},
            [SHOP, integer("shop.city_1", field=["shop.city"])],
            ["shop.city_1"],
        ),
    ],
)
def test_the_proposal_is_the_admins_columns_and_the_other_fields(own, event, proposed, added):
    stream = Simulation(columns=own).flush([event])
    proposal = stream.state.infer()

    columns = [column.model_dump() for column in proposal.columns]
    assert (columns, proposal.added) == (proposed or own, added)
    assert [column.model_dump() for column in stream.snapshot.columns] == own
    assert len(stream.rows()) == 1

    stream.edit(columns=columns)
    assert stream.flush([event]).status.ignored_fields == []
    assert stream.state.infer().added == []


def test_setting_columns_to_null_goes_back_to_the_inferred_ones():
    stream = Simulation().flush([{"price": 1.5}])
    stream.edit(columns=[PRICE])
    stream.flush([{"price": 1.5, "n": 1}]).state.infer()
    stream.edit(columns=None)

    assert stream.snapshot.columns == [StreamColumn(name="price", type="float")]
    assert stream.flush([{"price": 1.5, "n": 1}]).state.infer().added == ["n"]


def test_new_inference_leaves_the_built_in_names_free():
    stream = Simulation().flush([{"_headers": 1, "_whole": 2}], headers=[("a", b"b")])
    [row] = stream.rows()
    assert (row["_headers_1"], row["_whole_1"], json.loads(row["_headers"])) == (1, 2, {"a": "b"})


def test_a_column_that_was_inferred_with_a_built_in_name_keeps_it():
    columns = [StreamColumn(**integer(name)) for name in ("_Headers", "_whole")]
    reader = EventReader(None, InferredSchema(columns), max_columns=10)
    event = [b'{"_Headers": 1, "_whole": 2, "n": 3}'], [None], [[("a", b"b")]]
    reader.read(*event)
    assert reader.infer().added == ["n"]

    found = {name: array.to_pylist() for name, array in reader.read(*event).arrays.items()}
    assert found == {"_Headers": [1], "_whole": [2], "n": [3], "_key": [None]}


def test_a_rollup_reads_whole_only_if_it_is_the_streams_own_column():
    rollups = {"r": {"group_by": ["_whole"], "measures": {"n": {"op": "count"}}}}
    stream = Stream(connection="bus", topic="t", columns=[integer("_whole")], rollups=rollups)
    assert rollup_inputs(stream.columns)["_whole"].type == "integer"
    with pytest.raises(ValueError, match="no column '_whole'"):
        Stream(connection="bus", topic="t", columns=[], rollups=rollups)
