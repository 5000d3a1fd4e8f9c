"""The sessions that `headrace login` saved: one private file for each URL."""

import hashlib
import os
import tempfile
from pathlib import Path

import httpx

from headrace.errors import UsageError


def path_for(url: str) -> Path:
    """Another scheme, host, port or path is another Headrace, and gets another file."""
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))  # noqa: PTH111
    address = str(httpx.URL(url)).rstrip("/")
    return folder / "headrace" / "sessions" / hashlib.sha256(address.encode()).hexdigest()[:32]


def load(url: str) -> str | None:
    path = path_for(url)
    try:
        return path.read_text("ascii", "replace").strip()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise UsageError(f"Cannot read the session in {path}: {error.strerror}.") from None


def save(url: str, token: str) -> None:
    path = path_for(url)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=path.parent)  # which has mode 0600
        with os.fdopen(descriptor, "w") as file:
            file.write(token)
        Path(draft).replace(path)
    except OSError as error:
        raise UsageError(f"Cannot save the session in {path.parent}: {error.strerror}.") from None


def remove(url: str) -> None:
    path_for(url).unlink(missing_ok=True)
