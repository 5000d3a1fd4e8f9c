"""A comparison by checksums, from top to bottom: describe, scan, fetch what differs."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from headrace_query_runner.checks.checksums.buckets import FetchPlan, PerBucket, plan_fetch
from headrace_query_runner.checks.checksums.engines import ENGINES
from headrace_query_runner.checks.checksums.engines.base import Hash, HashFunction
from headrace_query_runner.checks.checksums.layout import common_types
from headrace_query_runner.checks.checksums.side import Side
from headrace_query_runner.checks.checksums.statements import CannotChecksum, RowLayout
from headrace_query_runner.checks.tally import Tables, Tally
from headrace_query_runner.fetch.budget import FetchBudget
from headrace_query_runner.runs.live import LiveRun
from headrace_query_runner.runs.source_runs import require_rows_or_outage
from headrace_shared.core.background import all_of
from headrace_shared.models.checks.compare import Compare
from headrace_shared.models.internal.resolved import ResolvedCheck, ResolvedJoin
from headrace_shared.models.sources.source import MOST_ROWS

_BYTES_PER_VALUE = 16
_STEPS = ("combine", "normalise", "filters", "summarise")


def why_no_pushdown(check: ResolvedCheck) -> CannotChecksum | None:
    """None if each source's rows are exactly what its databases return, and they have checksums."""
    for name, resolved in check.sources.items():
        if isinstance(resolved, ResolvedJoin):
            return CannotChecksum(f"the source '{name}' is a join")
        if step := next((each for each in _STEPS if getattr(resolved.source, each)), None):
            return CannotChecksum(
                f"the source '{name}' has `{step}`, which its database does not run"
            )
        for connection in (resolved.connection, *resolved.member_connections.values()):
            if (kind := connection.settings.type) not in ENGINES:
                return CannotChecksum(
                    f"the source '{name}' is on {kind}, and they need one of {', '.join(ENGINES)}"
                )
    return None


@dataclass
class ChecksumComparison:
    sides: Mapping[str, Side]
    tally: Tally
    run: LiveRun
    bytes_per_round: int
    _budgets: list[FetchBudget] = field(default_factory=list)

    async def execute(self) -> None:
        """Raises `RunFailed` or `StepFailed`."""
        self.run.update_progress(stage="checksumming")

        # 1. Learn every host's columns, and agree on how all will write a row.
        await all_of(side.describe() for side in self.sides.values())
        compare = await self.tally.settle_columns(self._children, await self._fetch([]))
        layout = await self._layout(compare)
        for number, side in enumerate(self.sides.values()):
            side.use(layout, number)

        # 2. Scan every side for its checksums, and one of them for repeated keys.
        plan = await self._scan(layout, compare)
        self.tally.count_matched(plan.matched)

        # 3. Compare the rows of the buckets that differ, as many at a time as memory allows.
        rounds = plan.rounds or [[]]
        for buckets in rounds:
            await self.tally.add(self._children, await self._fetch(buckets), share=1 / len(rounds))
        self._release_rows()

    @property
    def _children(self) -> dict[str, LiveRun]:
        return {name: side.run for name, side in self.sides.items()}

    async def _layout(self, compare: Compare) -> RowLayout:
        columns = [[side.columns[host] for host in side.answering] for side in self.sides.values()]
        function: HashFunction = "postgres" if await self._can_use_postgres_hash() else "sha256"
        return RowLayout(
            keys=[key.lower() for key in compare.keys],
            types=common_types(compare, columns),
            hashing=Hash(function, seed=secrets.randbits(62)),
        )

    async def _can_use_postgres_hash(self) -> bool:
        sides = self.sides.values()
        if not all(host.engine.hash_probe for side in sides for host in side.answering):
            return False
        return len(set().union(*await all_of(side.probe_hashes() for side in sides))) == 1

    async def _scan(self, layout: RowLayout, compare: Compare) -> FetchPlan:
        def cost(side: Side) -> tuple[bool, int]:
            slowest = max((host.engine.cost for host in side.answering), default=0)
            return not side.keeps_each_key_on_one_host(layout.keys), slowest

        cheapest = min(self.sides.values(), key=cost)
        repeats: PerBucket | None = None

        async def scan(side: Side) -> None:
            nonlocal repeats
            await side.scan()
            if side is cheapest:
                repeats = await side.count_repeats(layout.keys)

        await all_of(map(scan, self.sides.values()))
        return plan_fetch(
            [side.totals for side in self.sides.values()],
            repeats,
            allows_repeats=not compare.expects_one_row_a_key,
            bytes_per_row=_BYTES_PER_VALUE * (len(layout.types) + 1),  # and its bucket and hash
            bytes_per_round=min(self.bytes_per_round, self.run.reservation.available_bytes // 2),
        )

    async def _fetch(self, buckets: Sequence[int]) -> Tables:
        """The rows count against the result memory until the next fetch."""
        self._release_rows()
        self._budgets = [
            FetchBudget(MOST_ROWS, 4 * self.bytes_per_round, self.run.reservation)
            for _ in self.sides
        ]
        sides = zip(self.sides.values(), self._budgets, strict=True)
        tables = await all_of(side.fetch(buckets, budget) for side, budget in sides)
        require_rows_or_outage(self._children)
        return dict(zip(self.sides, tables, strict=True))

    def _release_rows(self) -> None:
        while self._budgets:
            self._budgets.pop().release()
