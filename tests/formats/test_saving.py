"""A `format` is compiled when its stream or pipeline is saved."""

import pytest

from tests.support.api import refused


@pytest.mark.parametrize(
    ("kind", "schema", "cause"),
    [
        ("avro", {"type": "string"}, "as text"),
        ("avro", "{bad", "it is not JSON"),
        ("avro", '{"type": "array", "items": "Nope"}', "'Nope' is not defined"),
        (
            "protobuf",
            'syntax = "proto3";\nmessage A { int x = 1; }',
            'line 2: "int" is not defined',
        ),
        ("protobuf", "message A {} message B {}", "must name one of its types: A, B"),
    ],
)
def test_a_schema_that_does_not_compile_is_refused(
    headrace, embedded_broker, tidepool, name, kind, schema, cause
):
    api = headrace.admin
    api.save(f"connections/{name}", embedded_broker.connection())
    api.save(f"connections/{name}-out", tidepool.connection())
    stream = {"connection": name, "topic": "orders", "format": {"type": kind, "schema": schema}}
    pipeline = {
        "input": {"type": "kafka", **stream},
        "output": {"type": "tidepool", "connection": f"{name}-out", "table": "orders"},
    }

    for path, body, field in [
        ("streams", stream, "format.schema"),
        ("pipelines", pipeline, "input.format.schema"),
    ]:
        detail = refused(api.put(f"/v1/{path}/{name}", json=body), 422)["detail"]
        assert field in detail and cause in detail
