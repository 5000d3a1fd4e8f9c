import pytest
from pydantic import ValidationError

from headrace_shared.models.sources.parameters import placeholder_names
from headrace_shared.models.streams.rollups import Measure


def test_placeholders_are_found_at_any_depth_and_across_lines():
    value = {"sql": "select {{\n  day\n}}", "{{ key }}": [{"in": ["{{vars.a-b}}", 1, "vars.c"]}]}

    assert placeholder_names(value) == {"day", "key", "vars.a-b"}


@pytest.mark.parametrize("value", ["{{ day }}", "{{ vars.first-day }}"])
def test_a_rollup_refuses_every_placeholder_that_a_source_would_bind(value):
    with pytest.raises(ValidationError, match="has no parameters"):
        Measure(op="count", where={"column": "day", "op": "eq", "value": value})
