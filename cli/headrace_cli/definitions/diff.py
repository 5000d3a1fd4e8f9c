"""A dry run's changes as lines of a diff, for a terminal or a pull request."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any

from headrace_cli.definitions.references import filled_values
from headrace_cli.definitions.yaml_values import bare_value
from headrace_shared.core.wording import field_name

CONTEXT_LINES = 3
MAX_MATCHED_LINES = 12_000  # matching is quadratic, so more are shown whole
INDENT = "  "


def lines_of(change: Mapping[str, Any], body: Any) -> list[str]:
    """`body` is the definition as it was read, whose `${…}` say where a hidden value comes from."""
    references = _references_by_field(body)
    fields = f" ({', '.join(change['fields'])})" if change["fields"] else ""
    lines, added = [f"{change['action']} {change['kind']}/{change['name']}{fields}"], set()
    for each in change["differences"]:
        field = each["field"]
        lines += _field_lines(field, each["old"], each["new"], references[field])
        added |= {field} if each["old"] is None else set()
    for field in change["not_compared"]:
        if field.partition("[")[0] not in added:
            lines.append(f"?   {field}: {_hidden(references[field])}, not compared")
    lines += [f"!   {loss['message']}" for loss in change["losses"]]
    return [_printable(line) for line in lines]


def _references_by_field(body: Any) -> defaultdict[str, list[str]]:
    """Fields are named as the server names them. A list has the references of all its items."""
    found = defaultdict[str, list[str]](list)
    for path, text in filled_values(body):
        field = field_name(path)
        for name in {field, field.partition("[")[0]}:
            found[name] += text.references
    return found


def _field_lines(field: str, old: Any, new: Any, references: Sequence[str]) -> Iterator[str]:
    (old_head, *before), (new_head, *after) = _text(field, old, ()), _text(field, new, references)
    if old_head == new_head and 0 < len(before) <= MAX_MATCHED_LINES:
        yield f"    {old_head}"
        yield from _line_diff(before, after)
    else:
        yield from (f"-   {line}" for line in (old_head, *before) if old)
        yield from (f"+   {line}" for line in (new_head, *after) if new)


def _text(field: str, side: Any, references: Sequence[str]) -> list[str]:
    """The field's own line, and then those of its text or its items."""
    if side is None or side["hidden"]:
        return [f"{field}: {_hidden(references)}"]
    value = side["value"]
    if isinstance(value, str) and "\n" in value:
        lines = value.removesuffix("\n").split("\n")
        return [f"{field}: |" + "-" * (not value.endswith("\n")), *(INDENT + x for x in lines)]
    if isinstance(value, list) and value:
        return [f"{field}:", *(f"{INDENT}- {_inline(item)}" for item in value)]
    return [f"{field}: {_inline(value)}"]


def _line_diff(before: list[str], after: list[str]) -> Iterator[str]:
    shown_to = 0
    for group in SequenceMatcher(None, before, after).get_grouped_opcodes(CONTEXT_LINES):
        if group[0][1] > shown_to:
            yield f"    {INDENT}…"
        for tag, old_from, old_to, new_from, new_to in group:
            sign = " " if tag == "equal" else "-"
            yield from (f"{sign}   {line}" for line in before[old_from:old_to])
            yield from (f"+   {line}" for line in after[new_from:new_to] if tag != "equal")
            shown_to = old_to
    if shown_to < len(before):
        yield f"    {INDENT}…"


def _hidden(references: Sequence[str]) -> str:
    return f"(from {', '.join(dict.fromkeys(references))})" if references else "(hidden)"


def _inline(value: Any) -> str:
    is_plain = isinstance(value, str) and bare_value(value) == value == value.strip()
    return value if is_plain else json.dumps(value, ensure_ascii=False)


def _printable(line: str) -> str:
    """No text can start a line of its own, drive a terminal, or hide from a reviewer."""
    if line.isprintable():
        return line
    return "".join(c if c.isprintable() or c == "\t" else repr(c)[1:-1] for c in line)
