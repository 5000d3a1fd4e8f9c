"""One run's `combine`: the SQL for each kind of member, and the merge of what they return."""

import asyncio
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from headrace_query_runner.fetch.combine.engines import CannotCombine, engine_of
from headrace_query_runner.fetch.combine.hosts.follow_ups import FollowUps
from headrace_query_runner.fetch.combine.hosts.host_sql import HostSql
from headrace_query_runner.fetch.combine.hosts.type_assumptions import assumptions_of
from headrace_query_runner.fetch.combine.merge.arithmetic import too_many_digits
from headrace_query_runner.fetch.combine.merge.merge_sql import MergeSql
from headrace_query_runner.fetch.combine.merge.partial_rows import (
    HostPartials,
    PartialRows,
    partial_rows,
)
from headrace_query_runner.fetch.combine.planning.plan import Plan
from headrace_query_runner.fetch.combine.planning.planner import plan_query
from headrace_query_runner.fetch.failures import RunFailed
from headrace_query_runner.fetch.fanout import HostResult, Target
from headrace_query_runner.fetch.host_results import require_an_answer
from headrace_shared.core.errors import Invalid
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.sources.source import Source
from headrace_shared.rows import distinct_names
from headrace_shared.sandbox import Sandbox, SandboxError
from headrace_shared.sql.binding.dialects import DUCKDB
from headrace_shared.sql.binding.placeholders import SqlStatement, bind_sql
from headrace_shared.sql.binding.statements import Value

_OVERFLOW = re.compile(r"Out of Range Error|Conversion Error.*DECIMAL|Needed scale", re.DOTALL)


@dataclass(frozen=True)
class Merge:
    statement: SqlStatement
    names: list[str]
    rows: PartialRows
    time_zone: str

    async def run(
        self, sandbox: Sandbox, source: Source, max_bytes: int
    ) -> tuple[pa.Table, list[Notice]]:
        """Raises `RunFailed`."""
        try:
            merged = await sandbox.query(
                self.statement.query,
                parameters=self.statement.arguments,
                tables={"partials": self.rows.table},
                time_zone=self.time_zone,
                timeout_seconds=source.timeout_seconds,
                max_bytes=max_bytes,
            )
        except SandboxError as error:
            if _OVERFLOW.match(error.detail):
                raise RunFailed(CannotCombine.code, too_many_digits().detail) from None
            raise RunFailed(error.code, f"In the merge: {error.detail}") from None
        names = dict(zip(merged.table.column_names, distinct_names(self.names), strict=True))
        notices = [*self.rows.notices, *(_renamed(notice, names) for notice in merged.notices)]
        if merged.truncated:
            notices.append(Notice(Code.MORE_ROWS, "The answer does not fit in the result memory."))
        return merged.table.rename_columns(list(names.values())), notices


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
        foreign = next((kind for kind, host in self._hosts.items() if host.is_translated), "")
        sharing = {kind: host for kind, host in self._hosts.items() if host.plan is self._plan}
        has_sqlite = any(host.engine.family == "sqlite" for host in sharing.values())
        assumed = [
            assumption
            for tree in (self._plan.row_level_trees() if foreign else ())
            for assumption in assumptions_of(tree, values, has_sqlite=has_sqlite)
        ]
        self._follow_ups = {
            kind: FollowUps(host, assumed if kind in sharing else [], foreign)
            for kind, host in self._hosts.items()
        }

    def query(self, connection_type: str) -> str:
        return self._queries[connection_type]

    def follow_ups(self, connection_type: str, tables: Sequence[pa.Table]) -> dict[str, str]:
        return self._follow_ups[connection_type].queries(tables)

    async def merge_of(
        self,
        targets: Sequence[Target],
        results: Sequence[HostResult],
        notices: Sequence[Notice],
        values: Mapping[str, Value],
        time_zone: str | None,
    ) -> Merge:
        """`time_zone` is None if the hosts share none. Raises `RunFailed`."""
        require_an_answer(results, notices)
        self._require_every_row(notices)

        def prepare() -> Merge:
            answered = (
                each for each in zip(targets, results, strict=True) if not each[1].outcome.error
            )
            hosts = [self._partials(target, result) for target, result in answered]
            rows = partial_rows(self._plan, hosts, list(notices))
            sql, names = MergeSql(self._plan, rows, values, knows_zone=bool(time_zone)).build()
            return Merge(bind_sql(sql, values, DUCKDB), names, rows, time_zone or "UTC")

        try:
            return await asyncio.to_thread(prepare)
        except CannotCombine as refusal:
            raise RunFailed(refusal.code, refusal.detail) from None

    def _variant(self, sql: object, kind: str, values: Mapping[str, Value]) -> Plan:
        plan = plan_query(sql, engine_of(kind), values)
        if plan.shape() != self._plan.shape():
            raise CannotCombine(
                "two queries of different shapes",
                "This one may differ from `query` in its tables, conditions, keys and the "
                "arguments of its aggregates. All that is computed from those must match.",
            )
        return plan

    def _require_every_row(self, notices: Sequence[Notice]) -> None:
        """Only plain rows in no order are still right when some are missing."""
        cuts = [each.text for each in notices if each.code.effect == "truncated"]
        if cuts and (self._plan.is_grouped or self._plan.order or self._plan.offset):
            cause = "Not all of the hosts' groups were fetched, so the answer would be wrong."
            raise RunFailed(Code.INPUT_TRUNCATED.value, " ".join([cause, *dict.fromkeys(cuts)]))

    def _partials(self, target: Target, result: HostResult) -> HostPartials:
        kind, answers = target.connection.type, result.rows.follow_ups
        self._follow_ups[kind].check(answers)
        collations = {
            name: self._follow_ups[kind].collation(self._plan.partials[name], answer)
            for name, answer in answers.items()
            if name in self._plan.partials
        }
        return HostPartials(target.label, self._hosts[kind].engine, result.rows.tables, collations)


def _renamed(notice: Notice, names: Mapping[str, str]) -> Notice:
    name = names.get(notice.column or "")
    return Notice(notice.code, notice.text.replace(f"'{notice.column}'", f"'{name}'"), name)
