"""Applies a run's time zone to a search. The server has no session, so each clause gets it."""

import re
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from headrace_query_runner.drivers.values.time_zones import to_aware
from headrace_query_runner.query.zone_names import zone_named
from headrace_shared.core.notices import Code, Notice

_BOUNDS = ("gt", "gte", "lt", "lte", "from", "to")
_HISTOGRAMS = ("date_histogram", "auto_date_histogram")
_MATCHERS = ("term", "terms", "match", "match_phrase")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_DATE_OR_EPOCH = re.compile(r"[0-9]{4}[-/\\]+[0-9]{2}|\bnow\b|\b[0-9]{10,}\b")


def with_time_zone(search: dict[str, Any], zone: str) -> tuple[dict[str, Any], list[Notice]]:
    """A clause with its own zone keeps it. A clause that cannot take one gives a notice."""
    zoning = _ZoneRewriter(zone)
    return zoning.applied(search), zoning.notices


class _ZoneRewriter:
    def __init__(self, zone: str) -> None:
        self._zone = zone
        self.notices: list[Notice] = []

    def applied(self, node: Any, *, is_matched: bool = False) -> Any:
        if isinstance(node, list | tuple):
            return [self.applied(item, is_matched=is_matched) for item in node]
        if isinstance(node, dict):
            return {key: self._member(key, item, is_matched) for key, item in node.items()}
        if isinstance(node, datetime):
            return to_aware(node, zone_named(self._zone))
        if isinstance(node, date) and is_matched:
            self._warn("`term` and `match` take a date as a day in UTC", "Use `range`")
        return node

    def _member(self, key: str, item: Any, is_matched: bool) -> Any:
        match key, item:
            case "range", dict() if len(item) == 1 and _bounds(*item.values()):
                return {field: self._clause(own, _bounds(own)) for field, own in item.items()}
            case "date_range", {"ranges": list(ranges)}:
                return self._clause(item, [each for own in ranges for each in _bounds(own)])
            case "query_string", {"query": str(text)}:
                return self._clause(item, _DATE_OR_EPOCH.findall(text))
            case _, {"field": str()} | {"script": _} if key in _HISTOGRAMS:
                return {"time_zone": self._zone} | item
        return self.applied(item, is_matched=is_matched or key in _MATCHERS)

    def _clause(self, clause: Mapping[str, Any], bounds: Iterable[object]) -> Mapping[str, Any]:
        """The server would shift an epoch number by the zone's offset too."""
        takes_epochs = "epoch" in str(clause.get("format", "epoch"))
        are_numbers = {takes_epochs and _is_number(bound) for bound in bounds}
        if "time_zone" in clause or False not in are_numbers:
            return clause
        if True in are_numbers:
            self._warn("A clause with both numbers and dates was read in UTC", "Use only dates")
            return clause
        return {**clause, "time_zone": self._zone}

    def _warn(self, cause: str, advice: str) -> None:
        text = f"{cause}, and not in {self._zone}. {advice}, or run with the `time_zone` UTC."
        if (notice := Notice(Code.TIME_ZONES_DIFFER, text)) not in self.notices:
            self.notices.append(notice)


def _bounds(clause: object) -> list[object]:
    if not isinstance(clause, dict):
        return []
    return [clause[key] for key in _BOUNDS if clause.get(key) is not None]


def _is_number(bound: object) -> bool:
    return isinstance(bound, int | float | Decimal) or bool(_NUMBER.fullmatch(str(bound)))
