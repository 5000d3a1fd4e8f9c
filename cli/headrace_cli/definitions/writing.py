"""Definitions as YAML that `apply` reads back the same."""

from typing import Any

import yaml

from headrace_cli.definitions.reading import KINDS
from headrace_cli.definitions.references import escaped
from headrace_cli.definitions.yaml_values import bare_value

LINE_WIDTH = 100


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def as_yaml(definitions: dict[str, dict[str, Any]]) -> str:
    sections: dict[str, Any] = {}
    for kind in KINDS:  # an empty one too, so that `--prune` covers it
        *parent, key = kind.split("/")
        (sections.setdefault(parent[0], {}) if parent else sections)[key] = definitions[kind]
    return dump(sections)


def dump(value: Any) -> str:
    return yaml.dump(
        _escaped(value), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=LINE_WIDTH
    )


def _escaped(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _escaped(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_escaped(each) for each in value]
    return escaped(value) if isinstance(value, str) else value


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    must_quote = bare_value(text) != text or "\x85" in text  # in a block, NEL reads as a newline
    style = '"' if must_quote else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def _float(dumper: _Dumper, number: float) -> yaml.Node:
    node = dumper.represent_scalar("", repr(number))
    node.tag = dumper.resolve(yaml.ScalarNode, node.value, (True, False))  # type: ignore[no-untyped-call]
    return node


_Dumper.add_representer(str, _text)
_Dumper.add_representer(float, _float)
