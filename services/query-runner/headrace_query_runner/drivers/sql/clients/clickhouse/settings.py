"""ClickHouse settings that can silently make a result partial."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from headrace_shared.core.notices import Code, Notice
from headrace_shared.sql.scanner import Syntax

_SKIP_SHARDS = "skip_unavailable_shards"
_OWN_SETTING = re.compile(
    rf"(?:\b(?i:settings)|,)\s*+(\w*_overflow_mode\w*+|{_SKIP_SHARDS})\b(?:\s*+=\s*+(\w++))?"
)
_SETTINGS_CLAUSE = re.compile(r"\bsettings\b", re.IGNORECASE)

# One row, which the user's own `limit` cannot cut.
SETTINGS_QUERY = f"""
    select groupArray((name, value, readonly)) from system.settings
    where name like '%overflow_mode%' or name in (
        '{_SKIP_SHARDS}', 'limit', 'offset', 'readonly', 'max_execution_time', 'session_timezone'
    )
"""


class Setting(NamedTuple):
    value: str
    is_locked: bool


def safe_settings(known: Mapping[str, Setting]) -> dict[str, object]:
    """The safe value of each such setting that this user may change."""
    return {
        name: safe
        for name, setting in known.items()
        if (safe := _safe_value(name)) and not setting.is_locked
    }


def locked_setting_notices(known: Mapping[str, Setting]) -> list[Notice]:
    """The server does not say whether such a setting took effect, so any result may be partial."""
    return [
        _notice(name, f"ClickHouse's user has `{name}` locked", f"An admin can set it to {safe}")
        for name, setting in known.items()
        if (safe := _safe_value(name)) and setting.is_locked and setting.value != safe
    ]


def query_setting_notices(sql: str, syntax: Syntax) -> list[Notice]:
    """For a query's `settings` clauses, which override what is sent with it."""
    if not (clause := _SETTINGS_CLAUSE.search(syntax.outline(sql))):
        return []
    words = "".join(
        text if kind == "code" else re.sub(r"\W", " ", text) * (kind != "comment") or " "
        for kind, text in syntax.scan(sql[clause.start() :])
    )
    return [
        _notice(name, f"The query sets `{name}`", "Remove that setting")
        for name, value in _OWN_SETTING.findall(words)
        if value.lower() not in (_safe_value(name), "false")
    ]


def _safe_value(name: str) -> str | None:
    if name in (_SKIP_SHARDS, "limit", "offset"):
        return "0"
    return "throw" if "_overflow_mode" in name else None


def _notice(name: str, cause: str, advice: str) -> Notice:
    if name == _SKIP_SHARDS:
        return Notice(Code.PART_SKIPPED, f"{cause}, so a shard may have been left out. {advice}.")
    return Notice(Code.MORE_PAGES, f"{cause}, so the result may be cut short. {advice}.")
