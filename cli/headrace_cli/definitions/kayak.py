"""The connections file of the kayak stream processor: a map from name to connection."""

from typing import Any
from urllib.parse import unquote, urlsplit

from headrace_cli.definitions.references import Filled

FILE_SUFFIXES = (".connections.yaml", ".connections.yml")


def is_connections_file(file_name: str, content: dict[str, Any]) -> bool:
    has_types = (
        isinstance(each, dict) and isinstance(each.get("type"), str) for each in content.values()
    )
    return (file_name.endswith(FILE_SUFFIXES) and "connections" not in content) or all(has_types)


def translated(connection: dict[str, Any]) -> dict[str, Any]:
    """Most fields are Headrace's too. Raises `ValueError` for a URL that cannot be read."""
    fields = dict(connection)
    if fields.get("type") == "kafka" and "brokers" in fields:
        fields["bootstrap_servers"] = fields.pop("brokers")
    if fields.get("type") in ("redis", "clickhouse") and isinstance(fields.get("url"), str):
        if "allow_http" in fields:
            fields["allow_plaintext"] = fields.pop("allow_http")
        fields = _from_url(fields.pop("url")) | fields
    return fields


def _from_url(text: str) -> dict[str, Any]:
    url = urlsplit(text)
    fields = {
        "host": url.hostname,
        "port": url.port or {"http": 80, "https": 443}.get(url.scheme),
        "user": unquote(url.username or ""),
        "password": unquote(url.password or ""),
        "database": url.path.strip("/"),
    }
    given: dict[str, Any] = {name: value for name, value in fields.items() if value}
    if isinstance(text, Filled):
        given = {name: Filled.of(str(each), text.references) for name, each in given.items()}
    return given | {"tls": "verify-full" if url.scheme in ("https", "rediss") else "disable"}
