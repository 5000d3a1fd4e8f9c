"""Masks a run's record: for storage, for non-admins, for viewers and for scoped tokens."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from headrace_query_runner.fetch.hidden_fields import HiddenFields
from headrace_shared.models.results import Failure
from headrace_shared.models.runs import RunRecord, SentRequest
from headrace_shared.models.viewers import (
    DETAILS_WITHHELD,
    failure_for_viewers,
    warnings_for_viewers,
)

# Errors in which a server or a step quotes the value that it failed on.
CODES_ABOUT_DATA = frozenset({"query_failed", "cast_failed", "unmapped_value", "unreadable_file"})
LEFT_OUT = "…"
# Shown to a viewer unchanged. A new field of the record is withheld until it is listed here.
FIELDS_FOR_VIEWERS = (
    "id",
    "source",
    "check",
    "definition_version",
    "author",
    "status",
    "complete",
    "incomplete_reasons",
    "started_at",
    "duration_ms",
    "warning_codes",
    "columns",
    "row_count",
    "rows_excluded",
    "hosts_omitted",
    "steps",
    "window",
    "comparison",
    "source_runs",
    "members_run",
    "retry_of",
)

# A value may hold quotes of its own, so only the last quote in the text is sure to end it.
_QUOTATION = re.compile(
    r"""(?P<name> \b(?:column|relation|table|function|named)\ (?:'[^']*'|"[^"]*") )
    | (?<!\w) (?P<quote>["']) (?: .*(?P=quote)(?!\w) | .* )""",
    re.DOTALL | re.IGNORECASE | re.VERBOSE,
)
_NUMBER = re.compile(r"(?<![\w\[])\d(?:[\w.:-]*\w)?")  # but not the 2 of `normalise[2]`
_WORD = re.compile(r"\w+")


def without_row_values(record: RunRecord) -> RunRecord:
    """Leaves out each quotation, and each number in an error, that is not from the query."""
    if not (record.warnings or _has_errors(record)):
        return record
    in_query = _query_words(record.request)

    def mask(failure: Failure) -> Failure:
        if failure.code not in CODES_ABOUT_DATA:
            return failure
        detail = _NUMBER.sub(
            lambda number: number[0] if _words(number[0]) <= in_query else LEFT_OUT,
            _without_quotations(failure.detail, in_query),
        )
        return Failure(code=failure.code, detail=detail)

    warnings = [_without_quotations(warning, in_query) for warning in record.warnings]
    return _with_errors(record, mask).model_copy(update={"warnings": warnings})


def without_connection_fields(record: RunRecord) -> RunRecord:
    connection = record.request.connection
    if connection is None:
        return record
    connections = [connection, *record.request.member_connections]
    shown = list(map(_name_and_type, connections))
    request = record.request.model_copy(
        update={"connection": shown[0], "member_connections": shown[1:]}
    )
    record = record.model_copy(update={"request": request})
    if not _has_errors(record):
        return record
    hidden = HiddenFields(connections, (each.host for each in record.hosts))
    in_query = _query_words(record.request)

    @cache
    def mask(failure: Failure) -> Failure:
        return hidden.in_failure(failure, in_query if failure.code in CODES_ABOUT_DATA else set())

    return _with_errors(record, mask)


def for_viewers(record: RunRecord) -> RunRecord:
    """Removes all that could come from a row or a variable, except the result's columns."""
    warnings = warnings_for_viewers(record.warning_codes)
    # A record that an earlier release stored has warnings and no codes.
    if record.warnings and (record.incomplete_reasons or not warnings):
        warnings.append(DETAILS_WITHHELD)
    shown = RunRecord(
        **{name: getattr(record, name) for name in FIELDS_FOR_VIEWERS},
        error=record.error,
        warnings=warnings,
        hosts=record.hosts,
        request=_request_for_viewers(record.request),
    )
    return _with_errors(shown, failure_for_viewers)


def for_scoped_tokens(record: RunRecord) -> RunRecord:
    """As for a viewer, and without the query and the hosts, which the rows need not show."""
    return for_viewers(record.model_copy(update={"hosts": [], "request": SentRequest()}))


def _request_for_viewers(request: SentRequest) -> SentRequest:
    values = {name: each for name, each in request.values.items() if not name.startswith("vars.")}
    # Some drivers write values into the query, and `bound` does not say whose each value is.
    has_variables = len(values) < len(request.values)
    return SentRequest(
        connection=request.connection and _name_and_type(request.connection),
        member_connections=list(map(_name_and_type, request.member_connections)),
        query=None if has_variables else request.query,
        queries={} if has_variables else request.queries,
        merge=None if has_variables else request.merge,
        bound=[] if has_variables else request.bound,
        values=values,
        time_zone=request.time_zone,
        only_hosts=request.only_hosts,
    )


def _name_and_type(connection: dict[str, Any]) -> dict[str, Any]:
    return {field: connection[field] for field in ("name", "type")}


def _without_quotations(text: str, in_query: set[str]) -> str:
    def kept(found: re.Match[str]) -> str:
        words = _words(found[0])
        return found[0] if found["name"] or (words and words <= in_query) else LEFT_OUT

    return _QUOTATION.sub(kept, text)


def _has_errors(record: RunRecord) -> bool:
    return bool(record.error) or any(host.error for host in record.hosts)


def _query_words(request: SentRequest) -> set[str]:
    return _words(" ".join(map(str, (request.query, *request.queries.values()))))


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def _with_errors(record: RunRecord, rewrite: Callable[[Failure], Failure | None]) -> RunRecord:
    hosts = [
        host.model_copy(update={"error": rewrite(host.error)}) if host.error else host
        for host in record.hosts
    ]
    error = record.error and rewrite(record.error)
    return record.model_copy(update={"error": error, "hosts": hosts})
