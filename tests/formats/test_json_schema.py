"""JSON Schema's types as columns."""

import pytest

from tests.formats.decoding import columns, decode, rows, types

TEXT = {"type": "string"}


def having(**properties):
    return {"type": "object", "properties": properties}


@pytest.mark.parametrize(
    ("kind", "value", "column"),
    [
        ({"type": ["integer", "null"]}, "9007199254740993", "integer"),
        ({"type": "number"}, "1.5", "float"),
        ({"type": "number", "multipleOf": 0.01}, "12345678901234567.89", "decimal(2)"),
        (TEXT | {"format": "date"}, '"2024-02-29"', "date"),
        (TEXT | {"format": "date-time"}, '"2024-02-29T01:00:00+02:00"', "timestamptz"),
        (TEXT | {"contentEncoding": "base64"}, '"AA=="', "binary"),
        ({"enum": ["a", None]}, '"a"', "text"),
        ({"oneOf": [{"type": "null"}, {"type": "boolean"}]}, "true", "boolean"),
        ({"anyOf": [TEXT, {"type": "integer"}]}, "1", "json"),
        ({"allOf": [having(a=TEXT), having(b=TEXT)]}, "{}", {"a": "text", "b": "text"}),
        ({"type": "array", "items": TEXT}, '["a"]', "json"),
        ({"$ref": "#/$defs/a~1day"}, '"2024-02-29"', "date"),
        ({"$ref": "#"}, '{"x":null}', "json"),
        ({"$ref": "#/$defs/loop"}, "1", "json"),
        (True, "1", "json"),
    ],
)
def test_each_type_gives_a_column_that_holds_its_value(mock_registry, kind, value, column):
    definitions = {"a/day": TEXT | {"format": "date"}, "loop": {"$ref": "#/$defs/loop"}}
    framed = mock_registry.add(having(x=kind) | {"$defs": definitions}, "JSON")
    text = f'{{"x": {value}}}'.encode()

    decoded = decode(mock_registry.decoder(), framed + text)

    assert decoded.values == [text]
    assert types(columns(decoded)) == {"x": column}
    assert rows(decoded)[0]["x"] is not None


def test_a_ref_reaches_references_and_is_never_fetched(mock_registry):
    shop = having(id={"$ref": "#/definitions/id"}) | {"definitions": {"id": {"type": "integer"}}}
    mock_registry.add(shop, "JSON", subject="shop")
    order = having(shop={"$ref": "shop.json"}, other={"$ref": f"{mock_registry.url}/other.json"})
    framed = mock_registry.add(order, "JSON", references={"shop.json": "shop"})

    decoded = decode(mock_registry.decoder(), framed + b"{}")

    assert types(columns(decoded)) == {"shop": {"id": "integer"}, "other": "json"}
    assert "/other.json" not in [each.path for each in mock_registry.asked]


def test_a_schema_with_no_properties_leaves_the_columns_to_inference(mock_registry):
    decoded = decode(mock_registry.decoder(), mock_registry.add({}, "JSON") + b'{"a":1}')

    assert (decoded.values, decoded.schemas) == ([b'{"a":1}'], {})


def test_a_damaged_message_fails_alone(mock_registry):
    framed = mock_registry.add(having(a=TEXT), "JSON")
    texts = [b' {"a":"b"}', b'{"a":', b"{}x", b"[1]", b'{"a":"\xff"}', b""]

    decoded = decode(mock_registry.decoder(), *(framed + text for text in texts))

    assert list(decoded.problems) == [1, 2, 3, 4, 5]
