"""Parses YAML into plain values with their line numbers, without YAML's surprising conversions.

PyYAML follows YAML 1.1, where `no` is false, `010` is 8 and `12:30` is 750. Here a bare word is
a number only if that number prints as the same word. All else stays text, and the server reads it
by the type of its field.
"""

import math
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from headrace_cli.definitions.references import REFERENCE, BadReference, Filler

MAX_VALUES = 1_000_000  # aliases can expand a small file to a vast one
MAX_DEPTH = 60

_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_PLAIN_TAGS = {f"tag:yaml.org,2002:{kind}" for kind in ("str", "seq", "map")}
# A password of digits, a database named for a year, or the tag `true` is still text.
_TEXT_FIELD = re.compile(
    r"\.(column|connection|database|description|host|name|password|path|table|token|topic|user)$"
    r"|^\.connections\.[^.]+\.(headers\.|sasl_extensions\.|client_(id|secret)$|scope$)"
    r"|^\.checks\.[^.]+\.(expect$|compare\.keys\[)"
    r"|\.hosts\[\d+\]\.(label$|schema$|tags\.)|^\.locations\.[^.]+\.properties\."
    r"|(\.collection|^\.library\.collections\.[^.]+)(\.locations)?\.(where\.|\w*property$)"
)
_SECRET_FIELD = re.compile(
    r"^\.(connections\.)?[^.]+\.\w*(password|token|secret|key)$|\.webhook(_secret)?$"
    r"|\.(schema_registry\.password|ssh\.private_key)$"
    r"|^\.connections\.[^.]+\.(headers|logins)(\.|$)"
)
# Pasted from a web page, these look like the spaces around a key. YAML reads them as letters.
_ODD = r"[\xa0\u2000-\u200b\u202f\u205f\u3000]"
_ODD_SPACE = re.compile(
    rf"^\ufeff?[ -]*+(?:({_ODD})|[\w./-]++(?:({_ODD})\s*+:(?!\S)|: *+({_ODD})))", re.MULTILINE
)


class YamlError(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass
class Parsed:
    value: Any = None
    lines: dict[str, int] = field(default_factory=dict)
    """By path, written as the API names a field: `.normalise[2].column`."""
    faults: dict[str, str] = field(default_factory=dict)
    """By path, what is wrong with a value. It matters only if a definition uses that value."""


def parse(
    content: bytes, environment: Mapping[str, str] | None, folder: Path = Path()
) -> list[Parsed]:
    """One for each YAML document in the file. The last two arguments are as for `Filler`."""
    try:
        nodes = list(yaml.compose_all(content, yaml.BaseLoader))
    except yaml.MarkedYAMLError as error:
        if mark := error.problem_mark:  # an earlier line may be the cause
            _refuse_odd_space_within(str(mark.buffer), 0, mark.pointer)
        raise _syntax_error(error) from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise YamlError(
            line, f"This is not UTF-8 text ({error.reason}). Save the file as UTF-8."
        ) from None
    except RecursionError:
        raise YamlError(1, f"This nests more than {MAX_DEPTH} levels deep.") from None
    return [_Reader(Filler(environment, folder)).read(node) for node in nodes]


class _Reader:
    def __init__(self, filler: Filler) -> None:
        self._filler = filler
        self._parsed = Parsed()
        self._count = 0

    def read(self, node: yaml.Node) -> Parsed:
        self._parsed.value = self._value(node, "", 0)
        return self._parsed

    def _value(self, node: yaml.Node, path: str, depth: int) -> Any:
        self._count += 1
        if self._count > MAX_VALUES or depth > MAX_DEPTH:
            limits = f"{MAX_VALUES:,} values, {MAX_DEPTH} levels deep"
            raise YamlError(_line(node), f"A file may hold at most {limits}.")
        self._parsed.lines.setdefault(path, _line(node))
        if node.tag not in _PLAIN_TAGS:  # the tag is not quoted: it may be a password
            advice = "Put quotes around a value that starts with `!`."
            raise YamlError(_line(node), f"YAML tags are not read here. {advice}")
        if isinstance(node, yaml.ScalarNode):
            _refuse_odd_space(node)
            return self._scalar(node, path)
        if isinstance(node, yaml.SequenceNode):
            return [
                self._value(each, f"{path}[{i}]", depth + 1) for i, each in enumerate(node.value)
            ]
        fields = {}
        for key, (line, value) in self._fields(node, depth).items():
            self._parsed.lines[f"{path}.{key}"] = line
            fields[key] = self._value(value, f"{path}.{key}", depth + 1)
        return fields

    def _fields(self, node: yaml.Node, depth: int) -> dict[str, tuple[int, yaml.Node]]:
        self._count += 1
        if not isinstance(node, yaml.MappingNode) or depth > MAX_DEPTH or self._count > MAX_VALUES:
            raise YamlError(
                _line(node), "`<<` takes a map that does not merge itself, or a list of those."
            )
        own: dict[str, tuple[int, yaml.Node]] = {}
        merged: dict[str, tuple[int, yaml.Node]] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise YamlError(_line(key), "Put quotes around a value that starts with `{{`.")
            _refuse_odd_space(key)
            if key.value == "<<" and not key.style:
                for other in _each(value):
                    merged = self._fields(other, depth + 1) | merged
            elif key.value in own:
                raise YamlError(
                    _line(key), f"'{key.value}' is on line {own[key.value][0]} already."
                )
            else:
                own[key.value] = (_line(key), value)
        return merged | own

    def _scalar(self, node: yaml.ScalarNode, path: str) -> Any:
        faults = self._parsed.faults
        if not (node.value or node.style) and _SECRET_FIELD.search(path):
            faults[path] = (
                "This has no value. Put quotes around one that starts with `#` or `&`, or write "
                "null to clear it."
            )
        if node.style or REFERENCE.search(node.value):
            try:
                return self._filler.filled(node.value)
            except BadReference as error:
                faults[path] = str(error)
                return ""
        value = bare_value(node.value)
        is_text = _TEXT_FIELD.search(path) and value is not None
        return node.value if is_text else value


def bare_value(word: str) -> Any:
    if word.lower() in _WORDS:
        return _WORDS[word.lower()]
    for kind in (int, float):
        with suppress(ValueError, OverflowError):
            if repr(number := kind(word)) == word and math.isfinite(number):
                return number
    return word


def _each(node: yaml.Node) -> Iterator[yaml.Node]:
    yield from node.value if isinstance(node, yaml.SequenceNode) else [node]


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _refuse_odd_space(node: yaml.ScalarNode) -> None:
    if not (node.style or node.value.isascii()):
        start, end = node.start_mark, node.end_mark
        _refuse_odd_space_within(str(start.buffer), start.pointer - start.column, end.pointer)


def _refuse_odd_space_within(text: str, start: int, end: int) -> None:
    if found := _ODD_SPACE.search(text, start, end + 2):  # with the colon after a key
        space = found[found.lastindex or 0]
        raise YamlError(
            text.count("\n", 0, found.start()) + 1,
            f"U+{ord(space):04X} ({unicodedata.name(space).lower()}) stands beside the key. Type a "
            "plain space in its place, or put quotes around a value that needs it.",
        )


def _syntax_error(error: yaml.MarkedYAMLError) -> YamlError:
    """Without PyYAML's excerpt of the file, which may hold a password."""
    problem = error.problem or ""
    # An unclosed quote or a key with no colon is noticed later than it is typed.
    began_earlier = "quoted scalar" in (error.context or "") or "expected ':'" in problem
    mark = error.context_mark if began_earlier else error.problem_mark
    hints = {
        "'\\t'": " Indent with spaces, not tabs.",
        "but got '{'": " Put quotes around a value with `${` or `{{` in it.",
        "mapping values are not allowed": " Check the indentation, or quote the value.",
    }
    hint = next((hint for sign, hint in hints.items() if sign in problem), "")
    context = f" {error.context}" if error.context else ""
    return YamlError(mark.line + 1 if mark else 1, f"Not valid YAML: {problem}{context}.{hint}")
