"""A package that is installed only because another needs it can vanish with any upgrade."""

import ast
import re
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
SOURCE = PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
STANDARD = sys.stdlib_module_names | {"compression"}  # which came with Python 3.14
# For the modules that are not named after their package.
PACKAGES = {
    "backports.zstd": "backports-zstd",
    "bs4": "beautifulsoup4",
    "bson": "pymongo",
    "databricks.sql": "databricks-sql-connector",
    "exasol.telemetry": "exasol-telemetry-client",
    "google.cloud.bigquery": "google-cloud-bigquery",
    "google.oauth2": "google-auth",
    "google.protobuf": "protobuf",
    "jwt": "pyjwt",
    "opentelemetry.exporter": "opentelemetry-exporter-otlp-proto-http",
    "opentelemetry.sdk": "opentelemetry-sdk",
    "opentelemetry": "opentelemetry-api",
    "snowflake.connector": "snowflake-connector-python",
    "yaml": "pyyaml",
}


def declared_packages():
    extras = PYPROJECT["project"]["optional-dependencies"]
    for_users = [each for name in extras.keys() - {"bench", "dev"} for each in extras[name]]
    requirements = PYPROJECT["project"]["dependencies"] + for_users
    return {re.match(r"[\w-]+", each)[0] for each in requirements}


def imported_packages(code):
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            yield from (package_of(each.name) for each in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (package_of(f"{node.module}.{each.name}") for each in node.names)


def package_of(module):
    top = module.partition(".")[0]
    if top in STANDARD or top.partition("_")[0] == "headrace":
        return None
    named = (name for prefix, name in PACKAGES.items() if f"{module}.".startswith(f"{prefix}."))
    return next(named, top.replace("_", "-"))


def test_the_source_imports_only_packages_that_pyproject_declares():
    allowed = declared_packages() | {None}
    undeclared = {
        package: path.relative_to(ROOT).as_posix()
        for folder in SOURCE
        for path in (ROOT / folder).rglob("*.py")
        for package in imported_packages(path.read_text())
        if package not in allowed
    }
    assert undeclared == {}


def test_an_import_is_found_wherever_it_stands():
    code = "import os, yaml\ndef late():\n    from left_pad.core import pad"
    assert set(imported_packages(code)) == {None, "pyyaml", "left-pad"}
