"""Two versions of a document, compared field by field."""

from collections.abc import Iterator
from typing import Any

from headrace_catalog.documents.hidden_fields import ABSENT, Path, value_at
from headrace_catalog.documents.review.versions import Version
from headrace_shared.core.wording import field_name
from headrace_shared.models.base import Model


class FieldValue(Model):
    value: Any = None
    hidden: bool = False
    """It is a secret, or came from a variable or a file. `value` is then null."""


class Difference(Model):
    field: str
    """Its dotted path. A list is one field."""
    old: FieldValue | None
    """Null if the field is added."""
    new: FieldValue | None
    """Null if the field is removed."""


def differences(old: Version, new: Version, *, compares_hidden: bool) -> Iterator[Difference]:
    """Without `compares_hidden`, a hidden value differs from any guess at it."""
    hidden = FieldValue(hidden=True)
    before, after = dict(_leaves(old.short_body)), dict(_leaves(new.short_body))
    for path in after | before:
        was, will_be = before.get(path, ABSENT), after.get(path, ABSENT)
        if {} in (was, will_be) and _is_object(old, path) and _is_object(new, path):
            continue
        was = _default(old, path) if was is ABSENT else was
        will_be = _default(new, path) if will_be is ABSENT else will_be
        is_guess = not compares_hidden and old.hides(path) and not new.hides(path)
        if was != will_be or is_guess:
            yield Difference(
                field=field_name(path),
                old=_shown(was, old.hides(path) or new.hides(path)),
                new=_shown(will_be, new.hides(path)),
            )
    for name in sorted(old.secrets | new.secrets):
        if old.secrets.get(name) != new.secrets.get(name):
            yield Difference(
                field=name,
                old=hidden if name in old.secrets else None,
                new=hidden if name in new.secrets else None,
            )


def _leaves(body: dict[str, Any], path: Path = ()) -> Iterator[tuple[Path, Any]]:
    for key, value in body.items():
        if isinstance(value, dict) and value:
            yield from _leaves(value, (*path, key))
        else:
            yield (*path, key), value


def _is_object(version: Version, path: Path) -> bool:
    return isinstance(value_at(version.body, path), dict)


def _default(version: Version, path: Path) -> Any:
    value = value_at(version.body, path)
    return ABSENT if isinstance(value, dict) or value in (None, "", []) else value


def _shown(value: Any, is_hidden: bool) -> FieldValue | None:
    if value is ABSENT:
        return None
    return FieldValue(hidden=True) if is_hidden else FieldValue(value=value)
