"""Validation that stops at the first error of each list or map.

Pydantic otherwise builds every error before it reports any, at many times the body's size.
"""

import functools
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import SchemaValidator, core_schema

MAX_UNKNOWN_FIELDS = 20

_COLLECTIONS = ("list", "tuple", "set", "frozenset", "dict")
_NOT_SCHEMAS = ("default", "metadata", "serialization")


@functools.cache
def fail_fast_validator(adapter: TypeAdapter[Any]) -> SchemaValidator:
    """Accepts the same input as the adapter, and gives the same result."""
    # Without this private argument, each model keeps its own validator and ignores the new schema.
    return SchemaValidator(_failing_fast(adapter.core_schema), _use_prebuilt=False)


def _failing_fast(node: Any, *, forbids_extra: bool = False) -> Any:
    if type(node) in (list, tuple):
        return type(node)(map(_failing_fast, node))
    if not isinstance(node, dict):
        return node
    if not isinstance(kind := node.get("type"), str):
        return {key: _failing_fast(child) for key, child in node.items()}
    if kind == "model":
        forbids_extra = node["config"].get("extra_fields_behavior") == "forbid"
    schema = {
        key: child if key in _NOT_SCHEMAS else _failing_fast(child, forbids_extra=forbids_extra)
        for key, child in node.items()
    }
    if kind == "model-fields" and forbids_extra:
        check = functools.partial(_with_few_unknown_fields, len(node["fields"]))
        return core_schema.no_info_before_validator_function(check, schema)
    return schema | {"fail_fast": True} if kind in _COLLECTIONS else schema


def _with_few_unknown_fields(known: int, given: object) -> object:
    if isinstance(given, dict) and len(given) > known + MAX_UNKNOWN_FIELDS:
        raise ValueError(f"This has {len(given):,} fields, and only {known} are known")
    return given
