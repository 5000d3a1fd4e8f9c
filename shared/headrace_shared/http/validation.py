"""Pydantic's errors as a 422 that names each field, and never repeats a value: it may be secret."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from headrace_shared.core.errors import FieldError, Invalid
from headrace_shared.http.fail_fast import fail_fast_validator

FEW_VALUES = 500  # a body up to this size gets all its errors reported
ERRORS_LISTED = 20
ERRORS_IN_DETAIL = 3

_MESSAGES = {
    "extra_forbidden": "This field is unknown. Check its spelling, or remove it",
    "missing": "This field is required",
    "model_attributes_type": "Input should be an object",
    "model_type": "Input should be an object",
    "dict_type": "Input should be an object",
}

T = TypeVar("T")


def validated(adapter: TypeAdapter[T], body: object) -> T:
    validator = fail_fast_validator(adapter) if has_many_values(body) else adapter
    try:
        return cast(T, validator.validate_python(body))
    except ValidationError as error:
        raise invalid([field_error(each, body) for each in error.errors()]) from None


def has_many_values(body: object) -> bool:
    found = [body]
    for node in found:
        if isinstance(node, dict | list):
            if len(found) + len(node) > FEW_VALUES:
                return True
            found += node.values() if isinstance(node, dict) else node
    return False


def invalid(errors: Sequence[FieldError]) -> Invalid:
    sentences = [f"{error.field}: {error.message}." for error in errors[:ERRORS_IN_DETAIL]]
    if len(errors) > ERRORS_IN_DETAIL:
        sentences.append(f"And {len(errors) - ERRORS_IN_DETAIL} more.")
    return Invalid(" ".join(sentences), errors=errors[:ERRORS_LISTED])


def field_error(error: Mapping[str, Any], body: object) -> FieldError:
    kind, context = error["type"], error.get("ctx", {})
    path = _path(error["loc"], body, ends_in_absent_field=kind == "missing")
    message = _MESSAGES.get(kind) or error["msg"].removeprefix("Value error, ")
    if kind in ("union_tag_invalid", "union_tag_not_found"):
        path += "." + context["discriminator"].strip("'")
        choices = context.get("expected_tags")
        message = f"Input should be one of {choices}" if choices else _MESSAGES["missing"]
    return FieldError(field=path.lstrip(".") or "body", message=message.rstrip("."))


def _path(location: Sequence[str | int], body: object, *, ends_in_absent_field: bool) -> str:
    """Walks the body, to leave out the names that pydantic adds for the members of a union."""
    path, node, tag = "", body, _tag_of(body)
    for position, part in enumerate(location, start=1):
        if part == tag:  # in {"type": "source", "source": …} the first "source" is the member
            tag = None
            continue
        if isinstance(node, list) and isinstance(part, int) and part < len(node):
            path, node = f"{path}[{part}]", node[part]
        elif isinstance(node, dict) and part in node:
            path, node = f"{path}.{part}", node[part]
        elif position == len(location) and ends_in_absent_field:
            return f"{path}.{part}"
        else:
            continue
        tag = _tag_of(node)
    return path


def _tag_of(node: object) -> object:
    return node.get("type") if isinstance(node, dict) else None
