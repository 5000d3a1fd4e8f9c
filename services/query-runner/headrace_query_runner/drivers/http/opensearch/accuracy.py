"""Notices for aggregations that the server truncates or only estimates."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from headrace_query_runner.drivers.http.opensearch.buckets import buckets_of, inner_of, splitting_of
from headrace_shared.core.notices import Code, Notice

# The server's defaults
_COMPOSITE_SIZE = 10
_GRID_SIZE = 10_000
_SAMPLER_SIZE = 100

_GRIDS = {"geohash_grid", "geotile_grid", "geohex_grid"}
_EXACT_WAY = "For an exact figure, compute it with `summarise`."
_ESTIMATED_METRICS = {
    *("cardinality", "percentiles", "percentile_ranks", "median_absolute_deviation", "boxplot"),
}
_ESTIMATED_BUCKETS = {
    *("rare_terms", "significant_terms", "significant_text", "variable_width_histogram"),
    *("diversified_sampler", "random_sampler"),
}
_COMPUTED_IN_FLOATS = {"min", "max", "sum", "stats", "extended_stats"}
_LARGEST_EXACT_FLOAT = 2**53
_PATH_SIGNS = re.compile(r"[>.\[]")


def accuracy_notices(asked: Mapping[str, Any], answers: Mapping[str, Any]) -> list[Notice]:
    """A notice's `column` is a key of the rows."""
    return list(dict.fromkeys(_notices(asked, answers, None, set(_names_read(asked)))))


def _notices(
    asked: Mapping[str, Any], answers: Mapping[str, Any], within: str | None, read: set[str]
) -> Iterator[Notice]:
    """`within` is the json column that holds these aggregations, if one does."""
    splitting = None if within else splitting_of(asked, answers)
    for name, definition in asked.items():
        if (answer := answers.get(name)) is None:
            continue
        column = None if name == splitting else within or name
        for code, message in _messages(definition, answer, is_paged=name == splitting):
            if column is None or {name, column} & read:
                yield Notice(code, f"`{name}` {message}")
            else:  # the buckets that it lacks are not rows, but part of one value
                own_code = Code.VALUE_CUT if code == Code.MORE_PAGES else code
                yield Notice(own_code, f"`{name}` {message}", column)
        if inner := inner_of(definition)[1]:
            for _, bucket in buckets_of(name, answer):
                yield from _notices(inner, bucket, column, read)


def _messages(
    definition: Mapping[str, Any], answer: Mapping[str, Any], *, is_paged: bool
) -> Iterator[tuple[Code, str]]:
    kind = next(key for key in definition if key not in ("aggs", "aggregations", "meta"))
    options, bucket_count = definition[kind], len(answer.get("buckets", ()))
    if answer.get("sum_other_doc_count"):
        yield Code.MORE_PAGES, "has more buckets. Raise its `size`, or use a composite aggregation."
        # Where no shard left a bucket out, the counts are exact whatever this bound says.
        if answer.get("doc_count_error_upper_bound"):
            yield Code.ESTIMATED, "may have counts that are too low. Raise its `shard_size`."
    if kind in _GRIDS and bucket_count >= int(options.get("size", _GRID_SIZE)):
        yield Code.MORE_PAGES, "may have more buckets. Raise its `size`."
    is_full = kind == "composite" and bucket_count >= int(options.get("size", _COMPOSITE_SIZE))
    if is_full and not is_paged:
        yield Code.MORE_PAGES, "may have more buckets. Put it first, to have it read to its end."
    if kind in ("terms", "multi_terms") and int(options.get("shard_min_doc_count", 0)) > 1:
        yield Code.ESTIMATED, "may have counts that are too low. Remove `shard_min_doc_count`."
    if kind == "sampler" and answer["doc_count"] >= int(options.get("shard_size", _SAMPLER_SIZE)):
        yield Code.ESTIMATED, "may cover only a sample of the documents. Raise its `shard_size`."
    has_no_values = answer.get("value", 1) in (None, 0 if kind == "cardinality" else None)
    if kind in _ESTIMATED_BUCKETS or (kind in _ESTIMATED_METRICS and not has_no_values):
        yield Code.ESTIMATED, f"is the server's estimate. {_EXACT_WAY}"
    if kind in _COMPUTED_IN_FLOATS and any(
        abs(float(answer.get(part) or 0)) >= _LARGEST_EXACT_FLOAT
        for part in ("value", "min", "max", "sum")
    ):
        yield Code.VALUES_LOST, f"is too large for the server to keep every digit. {_EXACT_WAY}"


def fields_read(node: Any) -> Iterator[str]:
    """The documents' fields that these aggregations name."""
    if isinstance(node, dict) and isinstance(node.get("field"), str):
        yield node["field"]
    if isinstance(node, dict | list):
        for item in node.values() if isinstance(node, dict) else node:
            yield from fields_read(item)


def _names_read(node: Any, is_path: bool = False) -> Iterator[str]:
    """The aggregations that another is computed from or ordered by."""
    if isinstance(node, str) and is_path:
        yield from _PATH_SIGNS.split(node)
    elif isinstance(node, list):
        for item in node:
            yield from _names_read(item, is_path)
    elif isinstance(node, dict):
        for key, item in node.items():
            yield from _names_read(key, is_path)
            yield from _names_read(item, is_path or key in ("buckets_path", "order", "sort"))
