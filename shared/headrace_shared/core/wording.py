"""Phrases that the services' messages and the command line's share."""

from collections.abc import Sequence


def counted(count: float, noun: str) -> str:
    return f"{count:,.12g} {noun}{'' if count == 1 else 's'}"


def field_name(path: Sequence[str | int]) -> str:
    """As an error names it: `normalise[2].column`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".")
