"""Prometheus' query API. Each sample is a row: its labels, `timestamp` and `value`."""

import asyncio
import json
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, timedelta
from typing import Any, Self
from urllib.parse import urlencode

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, model_validator

from headrace_query_runner.drivers.base import (
    BACKSTOP_SECONDS,
    DriverMetadata,
    HostError,
    Query,
    RowSink,
    Values,
)
from headrace_query_runner.drivers.documents.queries import (
    Filler,
    notices_of,
    parsed,
    query_of,
    text_of,
)
from headrace_query_runner.drivers.documents.rows import MAX_COLUMNS, with_unknown_columns
from headrace_query_runner.drivers.http.driver import WebDriver, WebSession
from headrace_query_runner.drivers.http.replies import Request
from headrace_query_runner.drivers.network import failures
from headrace_query_runner.drivers.values.time_zones import to_aware
from headrace_query_runner.query.zone_names import is_utc, zone_named
from headrace_shared.core.errors import Invalid
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.base import Model, ShortText
from headrace_shared.models.connections.web import PrometheusConnection
from headrace_shared.models.results import Column, TableSchema
from headrace_shared.models.sources.parameters import PLACEHOLDER
from headrace_shared.models.sources.source import MAX_SQL_LENGTH
from headrace_shared.rows import arrow_type, distinct_names
from headrace_shared.sql.binding.statements import Statement
from headrace_shared.sql.scanner import Syntax, quoted

_PROMQL = Syntax(
    string="|".join([*(quoted(mark, backslash_escapes=True) for mark in "\"'"), "`[^`]*+`?"]),
    name="(?!)",
    line_comment="#[^\r\n]*",
    block_comment_start="(?!)",
)
_REGEX_SIGN = re.compile(r"[\\.+*?()|\[\]{}^$]")
_MATCHES_NOTHING = r"[^\s\S]"
_CALENDAR_FUNCTION = re.compile(r"\b(hour|minute|month|year|day_of_\w+|days_in_month)\s*\(")
_DROPPED_SAMPLES = re.compile("ignored histogram|incompatible sample types")
_AGO = re.compile(r"now(?:-([0-9]{1,6})([smhd]))?")
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_FORM = {"content-type": "application/x-www-form-urlencoded"}
_SAMPLE = [Column(name="timestamp", type="timestamptz"), Column(name="value", type="float")]


class PrometheusQuery(Model):
    promql: str = Field(min_length=1, max_length=MAX_SQL_LENGTH)
    """A parameter stands where a string or a number would: `up{job={{ job }}}`."""
    start: ShortText | None = None
    """Makes it a range query. ISO 8601, `now-6h`, or a parameter."""
    end: ShortText = "now"
    """The range's end, or the one instant."""
    step_seconds: int | str | None = None
    """The time between a range's samples."""
    columns: list[ShortText] | None = Field(None, min_length=1, max_length=MAX_COLUMNS)
    """Labels, `timestamp` and `value`. By default, every label that the result has, then those."""

    @model_validator(mode="after")
    def _is_a_whole_range(self) -> Self:
        if (self.start is None) != (self.step_seconds is None):
            raise ValueError("A range needs both `start` and `step_seconds`")
        return self


class PrometheusSession(WebSession[PrometheusConnection]):
    async def fetch(self, statement: Statement, sink: RowSink, timeout_seconds: float) -> None:
        query = query_of(statement, PrometheusQuery)
        form = {"query": query.promql, "timeout": f"{timeout_seconds + BACKSTOP_SECONDS:.3f}"}
        if query.start:
            form |= {"start": query.start, "end": query.end, "step": str(query.step_seconds)}
        else:
            form["time"] = query.end
        answer = await self._request("query_range" if query.start else "query", form)
        sink.notify(*notices_of(statement))
        for field in "warnings", "infos":
            for message in map(str, answer.get(field) or ()):
                text = f"Prometheus said: {self.redactor.text(message)}"
                sink.notify(Notice(_code_of(message, is_info=field == "infos"), text))
        rows = await asyncio.to_thread(_samples, answer["data"], sink.rows_wanted)
        if query.columns:
            rows = _chosen(rows, query.columns, sink)
        sink.add(rows if rows.num_rows or query.columns else with_unknown_columns(rows))

    async def ping(self) -> None:
        await self._request("query", {"query": "1"})

    async def tables(self) -> list[TableSchema]:
        names = (await self._request("label/__name__/values"))["data"]
        return [TableSchema(name=name, columns=_SAMPLE) for name in names]

    async def _request(self, path: str, form: Mapping[str, str] | None = None) -> Any:
        url = self.client.url(f"api/v1/{path}")
        posted = form and Request("POST", url, _FORM, urlencode(form).encode())
        reply = await self.client.send(posted or Request("GET", url))
        if not (reply.head.is_success or reply.body.startswith(b'{"status":"error"')):
            raise self.failure(reply)
        match answer := await reply.json():
            case {"status": "success", "data": _}:
                return answer
            case {"status": "error", "error": str(reason)}:
                code = "query_timeout" if answer.get("errorType") == "timeout" else "query_failed"
                raise HostError(code, f"Prometheus said: {self.redactor.text(reason)}")
        raise failures.wrong_protocol("Prometheus")


class PrometheusDriver(WebDriver[PrometheusConnection]):
    metadata = DriverMetadata(
        "Prometheus",
        "not_relational",
        "server",
        limits=("Native histograms must be made numbers first, as by `histogram_quantile`.",),
    )
    query_model = PrometheusQuery
    session_class = PrometheusSession

    def prepare(self, connection: PrometheusConnection, query: Query, values: Values) -> Statement:
        given = parsed(PrometheusQuery, {"promql": query} if isinstance(query, str) else query)
        filler, now, zone = Filler(values), datetime.now(UTC), connection.named_time_zone
        return filler.statement(
            given,
            list(_calendar_notices(given.promql, zone)),
            promql=_with_literals(given.promql, filler),
            start=given.start
            and _timestamp(filler.whole(given.start, "start"), "start", now, zone),
            end=_timestamp(filler.whole(given.end, "end"), "end", now, zone),
            step_seconds=filler.count(given.step_seconds, "step_seconds"),
        )


def _code_of(message: str, *, is_info: bool) -> Code:
    if is_info or message.startswith("PromQL info"):
        return Code.SERVER_WARNING if _DROPPED_SAMPLES.search(message) else Code.SERVER_NOTE
    # Any other warning is from storage, as when a remote store gave no answer.
    return Code.SERVER_WARNING if message.startswith("PromQL") else Code.PART_SKIPPED


def _calendar_notices(promql: str, zone: str | None) -> Iterator[Notice]:
    code = " ".join(text for kind, text in _PROMQL.scan(promql) if kind == "code")
    if zone and not is_utc(zone) and (found := _CALENDAR_FUNCTION.search(code)):
        cause = f"PromQL's {found[1]}() works in UTC, not in {zone}."
        yield Notice(Code.TIME_ZONES_DIFFER, f"{cause} Run it with the `time_zone` UTC.")


def _with_literals(promql: str, filler: Filler) -> str:
    """PromQL has no bound values, so each becomes one literal."""
    parts, last_code, open_braces = [], "", 0
    for kind, text in _PROMQL.scan(promql):
        if is_quoted := kind == "string" and bool(PLACEHOLDER.search(text)):
            kind, text = "code", text[1:-1]
            if not PLACEHOLDER.fullmatch(text):
                advice = "Let it be the whole string. After `=~`, a list matches any of its values."
                raise Invalid.at("query.promql", f"A parameter is not part of a string. {advice}")
        if kind != "code":
            parts.append(text)
            continue
        for position, piece in enumerate(PLACEHOLDER.split(text)):
            if position % 2:
                piece = _literal(
                    piece,
                    filler.value(piece, "promql"),
                    is_pattern=last_code.endswith(("=~", "!~")),
                    is_text=is_quoted or open_braces > 0,  # a label's value is always text
                )
            else:
                open_braces += piece.count("{") - piece.count("}")
            parts.append(piece)
            last_code = piece.rstrip() or last_code
    return "".join(parts)


def _literal(name: str, value: object, *, is_pattern: bool, is_text: bool) -> str:
    if value is None or (isinstance(value, tuple) and not is_pattern):
        advice = "PromQL has no null, and takes a list only after `=~` or `!~`."
        raise Invalid.at("query.promql", f"'{name}' needs one value. {advice}")
    if is_pattern:
        items = value if isinstance(value, tuple) else (value,)
        choices = [_REGEX_SIGN.sub(r"\\\g<0>", text_of(x)) for x in items if x is not None]
        value = "|".join(choices) if choices else _MATCHES_NOTHING
    if is_text or isinstance(value, str | bool | date):
        return json.dumps(text_of(value), ensure_ascii=False)
    number = text_of(value).replace("inf", "Inf").replace("nan", "NaN")
    return f"({number})" if number.startswith("-") else number


def _timestamp(given: object, field: str, now: datetime, zone: str | None) -> str:
    try:
        if isinstance(given, str) and (ago := _AGO.fullmatch(given)):
            given = now - timedelta(seconds=int(ago[1] or 0) * _UNIT_SECONDS[ago[2] or "s"])
        elif isinstance(given, str):
            given = datetime.fromisoformat(given)
    except (ValueError, OverflowError):
        given = None
    if not isinstance(given, date):
        advice = "Give an ISO 8601 date or time, `now`, or one such as `now-6h` (s, m, h or d)."
        raise Invalid.at(f"query.{field}", advice)
    return text_of(to_aware(given, zone_named(zone)))


def _chosen(rows: pa.Table, names: list[str], sink: RowSink) -> pa.Table:
    unknown = [name for name in names if name not in rows.column_names]
    for name in unknown if rows.num_rows else ():
        sink.notify(Notice(Code.COLUMN_NOT_FOUND, f"No series has {name}. Check `columns`.", name))
    nulls = pa.nulls(rows.num_rows, pa.string())
    columns = [nulls if name in unknown else rows[name] for name in names]
    return pa.table(columns, names=distinct_names(names))


def _samples(data: Mapping[str, Any], max_rows: int) -> pa.Table:
    is_bare = data["resultType"] in ("scalar", "string")
    all_series = [{"metric": {}, "value": data["result"]}] if is_bare else data["result"]
    owners: list[int] = []
    samples: list[list[Any]] = []
    for position, series in enumerate(all_series):
        if series.keys() & {"histogram", "histograms"}:
            advice = "Make numbers of them, as with histogram_quantile() or histogram_count()."
            raise HostError("query_failed", f"The result has native histograms. {advice}")
        own = series["values"] if "values" in series else [series["value"]]
        samples += own[: max_rows - len(samples)]
        owners += [position] * (len(samples) - len(owners))
    labels = sorted({label for series in all_series for label in series["metric"]})
    rows = pa.array(owners, pa.int32())
    columns = [
        pa.array([series["metric"].get(label) for series in all_series], pa.string()).take(rows)
        for label in labels
    ]
    milliseconds = pa.array([round(seconds * 1000) for seconds, _ in samples], pa.int64())
    values = pa.array([value for _, value in samples], pa.string())
    columns += [
        pc.multiply(milliseconds, 1000).cast(arrow_type("timestamptz")),
        values if data["resultType"] == "string" else values.cast(pa.float64()),
    ]
    own_names = [column.name for column in _SAMPLE]
    return pa.table(columns, names=[*distinct_names(labels, reserved=own_names), *own_names])
