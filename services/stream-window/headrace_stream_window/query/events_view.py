"""The table `events`: the window's rows at one level of sampling, with their weights."""

from headrace_stream_window.window.seconds import RankedBy, Span
from headrace_stream_window.window.weights import SAMPLING, SamplingSql

KEPT = "_kept"


def events_view(span: Span, stored_names: list[str], *, with_sampling: bool) -> str:
    """SQL over the segments as the table `KEPT`. `with_sampling` adds what `margin` reads."""
    rules = SamplingSql(span.level)
    columns = [f"* exclude ({SAMPLING})", f"{rules.weight} as _weight"]
    if "_whole" not in map(str.lower, stored_names):
        # Seconds that were sampled by position may have dropped events of any key.
        is_by_position = span.level and RankedBy.POSITION in span.ranked_by
        columns += [f"{'false' if is_by_position else rules.is_whole(span.thinned_keys)} as _whole"]
    if with_sampling:
        fields = f"key: {rules.key}, weight: {rules.weight}, keys_one_in: {rules.keys_one_in}"
        columns += [f"{{{fields}}} as {SAMPLING}"]
    return f"select {', '.join(columns)} from {KEPT} where {rules.is_shown}"
