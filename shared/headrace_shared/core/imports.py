"""Keeps libraries from loading optional packages that Headrace has no use for."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def blocking_imports(*names: str) -> Iterator[None]:
    """In the block, importing these fails. Python documents None in `sys.modules` for this."""
    blocked = [name for name in names if name not in sys.modules]
    sys.modules.update(dict.fromkeys(blocked))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in blocked:
            del sys.modules[name]
