"""MongoDB's date operators work in UTC unless each is told a zone."""

from typing import Any

# These take a date alone, or an object with the date and a zone.
_PARTS = {
    *("$year", "$month", "$week", "$dayOfYear", "$dayOfMonth", "$dayOfWeek", "$hour", "$minute"),
    *("$isoWeek", "$isoWeekYear", "$isoDayOfWeek"),
}
_WITH_OPTIONS = {
    *("$dateTrunc", "$dateAdd", "$dateSubtract", "$dateDiff", "$dateToParts", "$dateFromParts"),
    *("$dateToString", "$dateFromString"),
}


def with_time_zone(node: Any, zone: str) -> Any:
    """Adds `timezone` to each date operator that has none."""
    if isinstance(node, list):
        return [with_time_zone(item, zone) for item in node]
    if not isinstance(node, dict) or "$literal" in node:
        return node
    return {key: _argument(key, with_time_zone(item, zone), zone) for key, item in node.items()}


def _argument(operator: str, given: Any, zone: str) -> Any:
    if operator in _PARTS and not (isinstance(given, dict) and "date" in given):
        given = {"date": given[0] if isinstance(given, list) and len(given) == 1 else given}
    elif operator not in _PARTS and operator not in _WITH_OPTIONS:
        return given
    if not isinstance(given, dict) or "timezone" in given:
        return given
    if operator == "$dateToString" and _says_utc(str(given.get("format", "Z"))):
        return given
    # Text with its own offset is an error when `timezone` is set, so fall back to no zone.
    fallback = {"onError": {operator: given}} if operator == "$dateFromString" else {}
    if fallback and _says_utc(str(given.get("format", ""))):
        return given
    return given | {"timezone": zone} | fallback


def _says_utc(date_format: str) -> bool:
    return date_format.endswith("Z") and not date_format.endswith("%Z")
