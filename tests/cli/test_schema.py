"""The JSON Schema of definition files."""

import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator
from jsonschema.exceptions import best_match

from headrace_cli.definitions.reading import KINDS
from headrace_cli.definitions.schema import schema_text
from tests.support.command import in_process

ROOT = Path(__file__).parents[2]
SECTIONS = {kind.split("/")[0] for kind in KINDS}
FILES = [
    *(ROOT / "examples").glob("*.yaml"),
    *(ROOT / "deploy" / "sample").glob("*.yaml"),
    ROOT / "cli" / "headrace_cli" / "demo" / "definitions.yaml",
]


class EditorLoader(yaml.SafeLoader):
    """YAML 1.2, as an editor reads it: no dates, and `no` is text."""


def _word(loader, node):
    return {"true": True, "false": False}.get(node.value.lower(), node.value)


for tag in ("bool", "timestamp"):
    EditorLoader.add_constructor(f"tag:yaml.org,2002:{tag}", _word)


@pytest.fixture(scope="module")
def mistakes():
    schema = json.loads(schema_text())
    Draft7Validator.check_schema(schema)

    def found(text):
        document = json.loads(json.dumps(yaml.load(text, EditorLoader)))  # its keys are text
        errors = Draft7Validator(schema).iter_errors(document)
        return [best_match([each]).message for each in errors]

    return found


def test_it_accepts_every_example(mistakes):
    texts = {file.name: file.read_text() for file in FILES}
    for page in (ROOT / "README.md", *(ROOT / "docs").rglob("*.md")):
        for number, block in enumerate(re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)):
            if block.partition(":")[0] in SECTIONS:
                texts[f"{page.name} {number}"] = block
    assert len(texts) > len(FILES) > 4
    assert {name: found for name, text in texts.items() if (found := mistakes(text))} == {}


def test_it_accepts_what_export_writes(mistakes, empty_headrace, monkeypatch):
    admin = empty_headrace.admin
    for file in (ROOT / "examples").glob("*.yaml"):
        for variable in re.findall(r"\$\{(\w+)\}", file.read_text()):
            monkeypatch.setenv(variable, "secret")
    examples = [part for file in (ROOT / "examples").glob("*.yaml") for part in ("-f", file)]
    applied = in_process(admin, "apply", *examples)
    assert applied.returncode == 0, applied.stderr
    assert mistakes(in_process(admin, "export").stdout) == []


@pytest.mark.parametrize(
    "text",
    [
        "groups:\n  a:\nx-anchors: [1]\nchecks:",
        "connections: {a: {type: mysql, host: '${H}', port: '${P}', tls: '${file:t}', user: 12}}",
        "streams: {a: {connection: '${C}', topic: 'a-${T}', pinned: '${P}'}}",
    ],
)
def test_it_accepts_what_apply_fills_in(mistakes, text):
    assert mistakes(text) == []


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("conections: {}", "conections"),
        ("connections: {a: {type: postgres, host: a, prot: 1}}", "prot"),
        ("connections: {a: {type: postgres, host: a, port: many}}", "many"),
        ("connections: {a: {type: postgress}}", "postgress"),
        ("groups: {Analysts: {}}", "Analysts"),
        ("library: {sources: {a: {connection: a, query: q, sumarise: q}}}", "sumarise"),
        ("library: {sources: {a: {query: q, normalise: [{op: trim, colum: a}]}}}", "colum"),
        ("checks: {a: {sources: {b: {connection: a, query: q, max_row: 1}}}}", "max_row"),
    ],
)
def test_it_flags_a_mistake(mistakes, text, word):
    assert f"'{word}'" in " ".join(mistakes(text))
