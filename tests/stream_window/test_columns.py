"""A stream's columns: inferred once, and changed only by an admin."""


def types(schema):
    return {column["name"]: column["type"] for column in schema["columns"]}


def test_columns_come_from_the_first_events_and_change_only_when_inferred_again(new_stream):
    later = {"measures": {"total": {"op": "sum", "column": "later"}}}
    stream = new_stream(rollups={"r": later}).wake()
    stream.feed([{"v": 3, "id": 1, "ID": "one", "note": None, "shop": {"city": "Oslo"}}])
    first = stream.schema()
    assert list(types(first).values()) == ["integer", "integer", "text", "json", "json"]

    status = stream.feed([{"v": 0.4, "note": "kept", "later": 5, "shop": {"zip": "0150"}}])
    assert (status["mistyped"], status["ignored_fields"]) == (1, ["later", "shop.zip"])
    assert status["warnings"] == ["In the rollup 'r', the stream has no column 'later'."]
    assert stream.rollup("r")["accuracy"] == {"total": "unavailable"}
    assert types(stream.schema()) == types(first) | {"note": "text"}
    run = stream.run("select v, id, ID_1, note, shop.city from events order by _offset")
    assert run["rows"] == [[3, 1, "one", None, "Oslo"], [None, None, None, "kept", None]], run
    assert run["incomplete_reasons"] == ["mistyped", "unwatched"]
    assert "Column 'v'" in run["warnings"][0]

    assert types(stream.infer()).items() >= {("v", "float"), ("later", "integer")}
    status = stream.feed([{"v": 0.4, "later": 6, "shop": {"zip": "0150"}}])
    assert (status["ignored_fields"], status["warnings"]) == ([], [])
    run = stream.run("select v, later, shop.zip from events")
    assert (run["rows"], run["incomplete_reasons"]) == ([[0.4, 6, "0150"]], ["unwatched"])
    assert stream.total() == 3


def test_an_admin_corrects_and_freezes_the_columns(new_stream):
    stream, event = new_stream().wake(), b'{"price":98765432.9876543219,"at":"2026-02-03"}'
    stream.feed([event])
    assert types(stream.schema()) == {"price": "float", "at": "text"}

    columns = [
        {"name": "price", "type": "decimal", "scale": 10},
        {"name": "day", "type": "date", "field": "at"},
    ]
    stream.edit(columns=columns)
    assert stream.schema() == {"columns": columns, "frozen": True}
    stream.feed([event, event])
    assert stream.rows("select day, sum(price) from events group by 1") == [
        ["2026-02-03", "197530865.9753086438"]
    ]

    stream.feed([{"price": 1.5, "at": "2026-02-04", "coupon": "SPRING"}])
    proposed = [*columns, {"name": "coupon", "type": "text"}]
    assert stream.infer() == {"columns": proposed, "frozen": True, "added": ["coupon"]}
    assert stream.schema() == {"columns": columns, "frozen": True}
    assert stream.rows("select count(*) from events") == [[3]]

    stream.edit(columns=proposed)
    status = stream.feed([{"price": 1.5, "at": "2026-02-04", "coupon": "SPRING"}])
    assert status["ignored_fields"] == []
    assert stream.rows("select price, coupon from events") == [["1.5000000000", "SPRING"]]
