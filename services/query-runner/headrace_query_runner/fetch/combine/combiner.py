"""One run's `combine`: the SQL for each kind of member, and the merge of what they return."""

import asyncio
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from headrace_query_runner.fetch.combine.engines import CannotCombine, engine_of
from headrace_query_runner.fetch.combine.expressions import too_many_digits
from headrace_query_runner.fetch.combine.follow_ups import FollowUps
from headrace_query_runner.fetch.combine.host_sql import HostSql
from headrace_query_runner.fetch.combine.merge_sql import Merge, MergeSql
from headrace_query_runner.fetch.combine.partial_rows import HostPartials, PartialRows, partial_rows
from headrace_query_runner.fetch.combine.plan import Plan
from headrace_query_runner.fetch.combine.planner import plan_query
from headrace_query_runner.fetch.failures import RunFailed
from headrace_query_runner.fetch.fanout import HostResult, Target
from headrace_query_runner.fetch.host_results import require_an_answer
from headrace_query_runner.query.dialects import DUCKDB
from headrace_query_runner.query.placeholders import bind_sql
from headrace_query_runner.query.statements import Value
from headrace_shared.core.errors import Invalid
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.sources.source import Source
from headrace_shared.rows import distinct_names
from headrace_shared.sandbox import Sandbox, SandboxError

_OVERFLOW = re.compile(r"Out of Range Error|Conversion Error.*DECIMAL|Needed scale", re.DOTALL)


@dataclass(frozen=True)
class MergeLimits:
    max_rows: int
    max_bytes: int
    timeout_seconds: float


class Combiner:
    def __init__(
        self,
        source: Source,
        own_type: str,
        member_types: Collection[str],
        values: Mapping[str, Value],
    ) -> None:
        """`own_type` is that of the source's connection, whose rules decide. Raises `Invalid`."""
        self._hosts: dict[str, HostSql] = {}
        self._queries: dict[str, str] = {}
        field = "query"
        try:
            own_query = source.queries.get(own_type, source.query)
            self._plan = plan_query(own_query, engine_of(own_type), values)
            for kind in dict.fromkeys([own_type, *member_types]):
                has_own = kind != own_type and kind in source.queries
                field = f"queries.{kind}" if has_own else "query"
                plan = self._variant(source.queries[kind], kind, values) if has_own else self._plan
                self._hosts[kind] = HostSql(plan, engine_of(kind), kind, values)
                self._queries[kind] = self._hosts[kind].query(self._plan.order)
        except CannotCombine as refusal:
            raise Invalid.at(field, refusal.detail, code=refusal.code) from None
        foreign = next((kind for kind, host in self._hosts.items() if host.is_translated), None)
        self._follow_ups = {
            kind: FollowUps(host, foreign if host.plan is self._plan else None)
            for kind, host in self._hosts.items()
        }

    def query(self, connection_type: str) -> str:
        return self._queries[connection_type]

    def follow_ups(self, connection_type: str, tables: Sequence[pa.Table]) -> dict[str, str]:
        return self._follow_ups[connection_type].queries(tables)

    async def merge(
        self,
        targets: Sequence[Target],
        results: Sequence[HostResult],
        notices: Sequence[Notice],
        values: Mapping[str, Value],
        time_zone: str,
        sandbox: Sandbox,
        limits: MergeLimits,
        on_sql: Callable[[str], None],
    ) -> tuple[pa.Table, list[Notice]]:
        """Raises `RunFailed`. `on_sql` gets the merge's SQL before it runs."""
        require_an_answer(results, notices)
        self._require_every_row(notices)
        try:
            rows, merge = await asyncio.to_thread(self._prepare, targets, results, notices, values)
        except CannotCombine as refusal:
            raise RunFailed(refusal.code, refusal.detail) from None
        statement = bind_sql(merge.sql, values, DUCKDB)
        on_sql(statement.query)
        try:
            merged = await sandbox.query(
                statement.query,
                parameters=statement.arguments,
                tables={"partials": rows.table},
                time_zone=time_zone,
                **vars(limits),
            )
        except SandboxError as error:
            if _OVERFLOW.match(error.detail):
                raise RunFailed(CannotCombine.code, too_many_digits().detail) from None
            raise RunFailed(error.code, f"In the merge: {error.detail}") from None
        names = dict(zip(merged.table.column_names, distinct_names(merge.names), strict=True))
        own = [_renamed(notice, names) for notice in merged.notices]
        if merged.truncated:
            cause = "The answer has more rows than `max_rows` or the result memory allows."
            own.append(Notice(Code.MORE_ROWS, cause))
        return merged.table.rename_columns(list(names.values())), [*rows.notices, *own]

    def _variant(self, sql: object, kind: str, values: Mapping[str, Value]) -> Plan:
        plan = plan_query(sql, engine_of(kind), values)
        if plan.shape() != self._plan.shape():
            raise CannotCombine(
                "two queries of different shapes",
                "This one may differ from `query` in its tables, conditions, keys and the arguments "
                "of its aggregates. The aggregates, and all that is computed from them, must match.",
            )
        return plan

    def _require_every_row(self, notices: Sequence[Notice]) -> None:
        """Only plain rows in no order are still right when some are missing."""
        cuts = [each.text for each in notices if each.code.effect == "truncated"]
        if cuts and (self._plan.is_grouped or self._plan.order or self._plan.offset):
            cause = "Not all of the hosts' groups were fetched, so the answer would be wrong."
            raise RunFailed(Code.INPUT_TRUNCATED.value, " ".join([cause, *dict.fromkeys(cuts)]))

    def _prepare(
        self,
        targets: Sequence[Target],
        results: Sequence[HostResult],
        notices: Sequence[Notice],
        values: Mapping[str, Value],
    ) -> tuple[PartialRows, Merge]:
        hosts = []
        for target, result in zip(targets, results, strict=True):
            if result.outcome.error:
                continue
            kind, answers = target.connection.type, result.rows.follow_ups
            self._follow_ups[kind].check(answers)
            collations = {
                name: self._follow_ups[kind].collation(self._plan.partials[name], answer)
                for name, answer in answers.items()
                if name in self._plan.partials
            }
            engine = self._hosts[kind].engine
            hosts.append(HostPartials(target.label, engine, result.rows.tables, collations))
        rows = partial_rows(self._plan, hosts, list(notices))
        return rows, MergeSql(self._plan, rows, values).build()


def _renamed(notice: Notice, names: Mapping[str, str]) -> Notice:
    name = names.get(notice.column or "")
    return Notice(notice.code, notice.text.replace(f"'{notice.column}'", f"'{name}'"), name)
