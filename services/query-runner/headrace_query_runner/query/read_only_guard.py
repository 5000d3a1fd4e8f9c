"""The first guard against writes, as the drivers use it."""

from headrace_shared.sql.read_only_guard import first_word, one_read, refusal

__all__ = ["first_word", "one_read", "refusal"]
