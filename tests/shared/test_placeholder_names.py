from headrace_shared.models.sources.parameters import placeholder_names
from headrace_shared.models.streams.rollups import Measure


def test_placeholders_are_found_at_any_depth_and_across_lines():
    value = {"sql": "select {{\n  day\n}}", "{{ key }}": [{"in": ["{{vars.a-b}}", 1, "vars.c"]}]}

    assert placeholder_names(value) == {"day", "key", "vars.a-b"}


def test_a_stored_rollup_opens_even_if_its_value_looks_like_a_placeholder():
    measure = Measure(op="count", where={"column": "day", "op": "eq", "value": "{{ vars.a-b }}"})

    assert measure.where.value == "{{ vars.a-b }}"
