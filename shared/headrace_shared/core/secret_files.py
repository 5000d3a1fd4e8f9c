"""Secrets kept in files, as Docker and Kubernetes mount them."""

from collections.abc import Mapping
from pathlib import Path

FILE_SUFFIX = "_FILE"
MAX_CHARACTERS = 1_000_000


class SecretFileError(Exception):
    """The message names the file, and never quotes it."""


def read_secret(path: Path) -> str:
    """The text without its final newline or blank lines. Other line breaks, as in a key, stay."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise SecretFileError(f"Cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise SecretFileError(f"{path} is not UTF-8 text. Save it as UTF-8")
    if len(text) > MAX_CHARACTERS:
        raise SecretFileError(f"{path} has over {MAX_CHARACTERS:,} characters")
    if not text.strip():
        raise SecretFileError(f"{path} is empty")
    end = text.find("\n", len(text.rstrip()))  # a password may end with a space
    return text if end < 0 else text[:end]


def secret_setting(variable: str, environment: Mapping[str, str]) -> str | None:
    """The variable's value, or the text of the file that its `_FILE` form names."""
    value, path = environment.get(variable), environment.get(variable + FILE_SUFFIX)
    if value and path:
        raise SecretFileError(f"{variable} is set too. Set only one of them")
    return read_secret(Path(path)) if path else value or None
