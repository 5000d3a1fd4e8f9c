"""Gathers the definitions in YAML files, and remembers where each of their fields was written."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from headrace_cli.definitions import kayak
from headrace_cli.definitions.yaml_values import Parsed, YamlError, parse

KINDS = (
    "groups",
    "users",
    "connections",
    "locations",
    "library/collections",
    "library/variables",
    "library/sources",
    "checks",
    "streams",
    "pipelines",
)
ANCHORS_PREFIX = "x-"  # a section for YAML anchors, as in a Compose file


@dataclass(frozen=True)
class _Origin:
    file: str
    parsed: Parsed
    path: str

    def place(self, field_path: str = "") -> str:
        """`file:line` of the field or, for one that is missing, of what should hold it."""
        path = self.path + field_path
        while path not in self.parsed.lines:
            path = re.sub(r"[.\[]?[^.\[]*$", "", path, count=1)
        return f"{self.file}:{self.parsed.lines[path]}"

    def at(self, key: str) -> "_Origin":
        return _Origin(self.file, self.parsed, f"{self.path}.{key}")


@dataclass
class Definitions:
    environment: Mapping[str, str] | None
    """None leaves `${…}` as it is written."""
    connection_types: Collection[str]
    kinds: Collection[str] = KINDS
    """Those to gather. The others may have faults, such as a variable that is not set."""
    bodies: dict[str, dict[str, Any]] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    _origins: dict[str, _Origin] = field(default_factory=dict)

    def read(self, file: str, content: bytes) -> None:
        try:
            documents = parse(content, self.environment, Path(file).parent)
        except YamlError as error:
            self.errors.append(f"{file}:{error.line}: {error}")
            return
        for parsed in documents:
            origin = _Origin(file, parsed, "")
            sections = self._map(parsed.value, origin)
            if sections and kayak.is_connections_file(file, sections):
                self._read_kayak(sections, origin)
            else:
                self._read_sections(sections, origin, "")

    def explain(self, field: str, message: str) -> str:
        """One of the server's errors, such as for `definitions.connections.shop.port`, by line."""
        path = field.removeprefix("definitions.")
        for document in sorted(self._origins, key=len, reverse=True):
            if f"{path}.".startswith(f"{document}."):
                place = self._origins[document].place(path.removeprefix(document))
                return f"{place}: {path.replace('/', '.', 1)}: {message}."
        return f"{path}: {message}."

    def _read_sections(self, sections: dict[str, Any], origin: _Origin, prefix: str) -> None:
        for key, content in sections.items():
            kind, here = prefix + key, origin.at(key)
            if kind == "library":
                self._read_sections(self._map(content, here), here, "library/")
            elif kind in KINDS:
                self.bodies.setdefault(kind, {})
                for name, body in self._map(content, here).items():
                    self._add(kind, name, {} if body is None else body, here.at(name))
            elif not key.startswith(ANCHORS_PREFIX):
                known = ", ".join(each.replace("/", ".") for each in KINDS)
                self.errors.append(f"{here.place()}: '{key}' is no section. These are: {known}.")

    def _read_kayak(self, connections: dict[str, Any], origin: _Origin) -> None:
        for name, content in connections.items():
            body, here = self._map(content, origin.at(name)), origin.at(name)
            if "type" in body and str(body["type"]) not in self.connection_types:
                self.warnings.append(
                    f"{here.place()}: '{name}' is left out: Headrace has no {body['type']} driver."
                )
                continue
            try:
                self._add("connections", name, kayak.translated(body), here)
            except ValueError:
                self.errors.append(f"{here.place('.url')}: This is not a URL.")

    def _add(self, kind: str, name: str, body: Any, origin: _Origin) -> None:
        if kind not in self.kinds:
            return
        if earlier := self._origins.get(f"{kind}.{name}"):
            self.errors.append(f"{origin.place()}: '{name}' is at {earlier.place()} already.")
        self.bodies.setdefault(kind, {})[name] = body
        self._origins[f"{kind}.{name}"] = origin
        for path, fault in origin.parsed.faults.items():
            if path.startswith(f"{origin.path}."):
                place = origin.place(path.removeprefix(origin.path))
                self.errors.append(f"{place}: {fault}")

    def _map(self, value: Any, origin: _Origin) -> dict[str, Any]:
        if value is not None and not isinstance(value, dict):
            self.errors.append(
                f"{origin.place()}: Expected a map here, with `name: …` on each line."
            )
        return value if isinstance(value, dict) else {}
