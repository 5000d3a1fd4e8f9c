"""The JSON Schema of a definitions file, made from the models that validate it."""

import json
from typing import Any

from pydantic import TypeAdapter

from headrace_catalog.store.kinds import KINDS
from headrace_cli.definitions.reading import ANCHORS_PREFIX
from headrace_shared.models.base import NAME_PATTERN

Schema = dict[str, Any]

_REFERENCE = {"$ref": "#/definitions/Reference"}
_ANNOTATIONS = ("description", "default", "readOnly")
_HOLD_SCHEMAS = ("properties", "patternProperties", "definitions")
_ARE_SCHEMAS = ("items", "additionalProperties")


def schema_text() -> str:
    """In draft 7, which editors support best."""
    bodies, shared = TypeAdapter.json_schemas(
        [(kind.path, "validation", kind.adapter) for kind in KINDS],
        ref_template="#/definitions/{model}",
    )
    root = _sections("Headrace definitions")
    for kind in KINDS:
        *parent, key = kind.path.split("/")
        holder = root["properties"].setdefault(parent[0], _sections("Library")) if parent else root
        holder["properties"][key] = {
            "description": f"Each {kind.noun}, by its name.",
            "type": ["object", "null"],
            "propertyNames": {"pattern": f"^{NAME_PATTERN}$"},
            "additionalProperties": {
                "if": {"type": "null"},
                "else": _as_typed(bodies[kind.path, "validation"]),
            },
        }
    definitions = {name: _as_typed(each) for name, each in shared["$defs"].items()}
    definitions["Reference"] = {
        "description": "`${NAME}` or `${file:PATH}`, which `headrace apply` fills in.",
        "type": "string",
        "pattern": r"\$\{(\w+|file:[^{}]+)\}",
    }
    draft = {"$schema": "http://json-schema.org/draft-07/schema#"}
    whole = draft | root | {"definitions": definitions}
    return json.dumps(whole, indent=1, ensure_ascii=False) + "\n"


def _sections(title: str) -> Schema:
    return {
        "title": title,
        "type": ["object", "null"],
        "properties": {},
        "patternProperties": {f"^{ANCHORS_PREFIX}": {}},
        "additionalProperties": False,
    }


def _as_typed(given: Any) -> Any:
    """A model's schema, widened to what may be typed in YAML."""
    if not isinstance(given, dict):
        return given
    schema = {key: each for key, each in given.items() if key not in ("title", "format")}
    if "discriminator" in schema:
        return _by_tag(schema)
    for key in schema.keys() & _HOLD_SCHEMAS:
        schema[key] = {name: _as_typed(each) for name, each in schema[key].items()}
    for key in schema.keys() & _ARE_SCHEMAS:
        schema[key] = _as_typed(schema[key])
    for key in schema.keys() & ("anyOf", "oneOf"):
        schema["anyOf"] = [_as_typed(each) for each in schema.pop(key)]
    if "patternProperties" in schema:
        schema.setdefault("additionalProperties", False)
    if "$ref" in schema and len(schema) > 1:  # draft 7 ignores what stands beside it
        schema["allOf"] = [{"$ref": schema.pop("$ref")}]
    if schema.get("type") in ("string", "integer", "number", "boolean"):
        return _scalar(schema)
    return schema


def _scalar(schema: Schema) -> Schema:
    has_choices = "enum" in schema or "const" in schema
    if schema["type"] == "string" and not has_choices:
        # To an editor, a password of digits or the label `true` is not a string.
        schema["type"] = ["string", "number", "boolean"]
        if "pattern" not in schema:
            return schema
    annotations = {key: schema.pop(key) for key in _ANNOTATIONS if key in schema}
    return annotations | {"anyOf": [schema, _REFERENCE]}


def _by_tag(union: Schema) -> Schema:
    """With `if`, an editor names the wrong field. With `oneOf`, it says that no member fits."""
    tag, members = union["discriminator"]["propertyName"], union["discriminator"]["mapping"]
    return {key: union[key] for key in _ANNOTATIONS if key in union} | {
        "type": "object",
        "required": [tag],
        "properties": {tag: {"anyOf": [{"enum": list(members)}, _REFERENCE]}},
        "allOf": [
            {
                "if": {"required": [tag], "properties": {tag: {"const": value}}},
                "then": {"$ref": member} if isinstance(member, str) else _as_typed(member),
            }
            for value, member in members.items()
        ],
    }
