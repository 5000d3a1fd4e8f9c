"""Inferring columns from a message does not build what its arrays hold."""

import tracemalloc

from headrace_shared.core.settings import MB
from headrace_stream_window.schema.inference import SchemaInferrer


def test_an_array_of_a_million_objects_costs_no_more_than_its_text():
    message = b'{"n": 1.5, "shop": {"items": [%b{}], "id": 7}}' % (b"{}," * MB)
    inferrer = SchemaInferrer(10)

    tracemalloc.start()
    try:
        inferrer.observe([message])
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak_bytes < 3 * len(message)
    n, shop = inferrer.inferred().columns
    assert [each.type for each in (n, *shop.fields)] == ["float", "json", "integer"]
