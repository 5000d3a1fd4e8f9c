"""Aggregations as rows: one for each innermost bucket, with its keys and its metrics."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any


def bucket_rows(asked: Mapping[str, Any], answers: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Where a level has several aggregations with buckets, all but the first stay json."""
    splitting = splitting_of(asked, answers)
    row = {name: _metric(answers[name]) for name in asked if name in answers and name != splitting}
    if splitting is None:
        yield row
        return
    _, inner = inner_of(asked[splitting])
    for keys, bucket in buckets_of(splitting, answers[splitting]):
        own = keys | row | {"doc_count": bucket["doc_count"]}
        # A bucket with no inner buckets still has documents, so it gets a row.
        for rest in list(bucket_rows(inner, bucket)) or [{}]:
            yield keys | rest | {name: value for name, value in own.items() if name not in rest}


def next_page(asked: Mapping[str, Any], answers: Mapping[str, Any]) -> dict[str, Any] | None:
    """The request for the next page of the composite aggregation, or None after the last.

    The composite may be inside a single-bucket aggregation, such as `filter` or `nested`.
    """
    if (name := splitting_of(asked, answers)) is None:
        return None
    definition, answer = asked[name], answers[name]
    if "after_key" in answer:
        moved = {"composite": definition["composite"] | {"after": answer["after_key"]}}
    else:
        key, inner = inner_of(definition)
        if "buckets" in answer or (following := next_page(inner, answer)) is None:
            return None
        moved = {key: following}
    return {**asked, name: definition | moved}


def has_buckets(asked: Mapping[str, Any], answers: Mapping[str, Any]) -> bool:
    if (name := splitting_of(asked, answers)) is None:
        return False
    answer = answers[name]
    if "buckets" in answer:
        return bool(answer["buckets"])
    return has_buckets(inner_of(asked[name])[1], answer)


def splitting_of(asked: Mapping[str, Any], answers: Mapping[str, Any]) -> str | None:
    return next((x for x in asked if answers.get(x, {}).keys() & {"buckets", "doc_count"}), None)


def inner_of(definition: Mapping[str, Any]) -> tuple[str, Mapping[str, Any]]:
    key = "aggs" if "aggs" in definition else "aggregations"
    return key, definition.get(key) or {}


def buckets_of(name: str, answer: Mapping[str, Any]) -> Iterator[tuple[dict[str, Any], Any]]:
    match answer.get("buckets"):
        case None:
            yield {}, answer
        case dict(keyed):
            yield from (({name: key}, bucket) for key, bucket in keyed.items())
        case buckets:
            for position, bucket in enumerate(buckets):
                key = bucket.get("key_as_string", bucket.get("key", position))
                yield key if isinstance(key, dict) else {name: key}, bucket


def _metric(answer: Mapping[str, Any]) -> Any:
    # The server formats even the sum or the average of a boolean field as `true`.
    if (text := answer.get("value_as_string")) not in (None, "true", "false"):
        return text
    value = answer.get("value", answer)
    # It is a float, which the server may print with more digits than identify it.
    return float(value) if isinstance(value, Decimal) else value
