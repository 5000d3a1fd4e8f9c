"""A world for each kind of input."""

import asyncio
from contextlib import suppress

from headrace_ingest_writer.inputs import posted
from headrace_ingest_writer.inputs.kafka import gaps, restores
from headrace_ingest_writer.inputs.kafka.position_store import PositionStore
from headrace_ingest_writer.inputs.kafka.reader import TopicReader
from headrace_ingest_writer.inputs.source.poller import SourcePoller
from headrace_ingest_writer.outbox import waiting
from headrace_shared.core.errors import Conflict, Unavailable
from tests.ingest_writer.mock_source import MockRunner
from tests.ingest_writer.simulation.mock_kafka import (
    PARTITIONS,
    MockBroker,
    MockCluster,
    MockMember,
)
from tests.ingest_writer.simulation.virtual_time import now
from tests.ingest_writer.simulation.world import World, keep_running

SETTLE_SECONDS = 10


class PostedMessages(World):
    input = {"type": "http"}

    def task(self, process, sender):
        return posted.PostedInput(
            sender, self.decoder, 0.1, posted.INPUT_PARTITION, asyncio.Event()
        )

    async def tick(self):
        async with self.state_store.write() as transaction:
            ids = self.new_ids(self.chance.randint(1, 2))
            await waiting.add(transaction, [b'{"id":%d}' % each for each in ids], now())

    async def check(self):
        assert await self.rows_unaccounted_for() == set()


class Topic(World):
    input = {"type": "kafka", "connection": "bus", "topic": "orders"}

    def __init__(self, seed):
        super().__init__(seed)
        self.broker = MockBroker()
        member, (sender, _) = MockMember(self.broker, None), self.sender()
        self.admin = PositionStore(sender, self.pipeline.input, MockCluster(self.broker), member)
        self.gaps_before_loss = {}
        """For each row that Kafka lost, how many gaps had been skipped by then."""
        self.lost_unseen = set()
        """Rows cut from a log's end before any reader could know of them."""

    async def work(self, url, process, sender):
        cluster, member = MockCluster(self.broker, process), MockMember(self.broker, process)
        await keep_running(
            TopicReader(sender, self.decoder, self.pipeline.input, 0.1, cluster, member)
        )

    async def tick(self):
        for row_id in self.new_ids(self.chance.randint(0, 3)):
            self.chance.choice(self.broker.logs).append(row_id)
        async with self.state_store.read() as transaction:
            positions = await self.admin.read(transaction)
        if not positions:
            return
        partition, lost = self.chance.choice(PARTITIONS), []
        log, position = self.broker.logs[partition], positions[partition]
        offset = min(max(position.offset + self.chance.randint(-6, 6), log.start), len(log.records))
        if self.faults.strikes("topic made anew", 0.001):
            lost = [row for each in PARTITIONS for row in self._unread(each, positions[each])]
            self.broker.make_topic()
        elif self.faults.strikes("retention", 0.003):
            lost = [row for row in self._unread(partition, position) if row.offset < offset]
            log.start = offset
        elif self.faults.strikes("log truncated", 0.004):
            self.lost_unseen.update(record.id for record in log.records[offset:])
            log.truncate(offset)
        for record in lost:
            self.gaps_before_loss.setdefault(record.id, transaction.totals.gaps_skipped)

    def _unread(self, partition, position):
        log = self.broker.logs[partition]
        is_sound = position.topic_id == self.broker.topic_id and not position.gap
        is_sound = is_sound and not log.fault_at(position.offset, position.epoch)
        return log.records[position.offset if is_sound else log.start :]

    async def tend(self):
        self.faults.seen["takeover"] += self.broker.rebalance()
        if self.chance.random() < 0.9 and self.faults.are_on:
            return
        async with self.state_store.read() as transaction:
            positions = await self.admin.read(transaction)
        assert not restores.blocking_error(positions)
        if gaps.blocking_error(positions) or (
            await MockCluster(self.broker).log_ranges()
        ).is_other_topic(positions):
            with suppress(Conflict):
                await self.admin.skip_gap(announce=lambda: asyncio.sleep(0))

    async def check(self):
        """A row may be missing only if Kafka has lost it, and an admin has since accepted that."""
        missing = await self.rows_unaccounted_for() - self.lost_unseen
        skipped = self.state_store.last_seen.gaps_skipped
        assert {
            row for row in missing if self.gaps_before_loss.get(row, skipped) >= skipped
        } == set()


class IncrementalSource(World):
    """Two shops behind a view with a limit. Rows share values, commit late, and change."""

    input = {
        "type": "source",
        "mode": "incremental",
        "every_seconds": 1,
        "cursor": {
            "column": "n",
            "parameter": "after",
            "key": ["id"],
            "settle_seconds": SETTLE_SECONDS,
        },
        "source": {
            "connection": "shops",
            "collection": {"hosts": ["oslo", "rome"]},
            "query": "select * from sales_after({{ after }})",
            "parameters": {"after": {"type": "integer", "default": -1}},
        },
    }

    def __init__(self, seed):
        super().__init__(seed)
        self.runner = MockRunner(now)
        self.runner.hosts, self.runner.start = {"oslo": [], "rome": []}, -1
        self.runner.inclusive = bool(seed % 2)
        limit = self.chance.randint(20, 60)
        self.runner.cut = lambda rows: sorted(rows, key=lambda row: row["n"])[:limit]

    def task(self, process, sender):
        return SourcePoller(sender, self.pipeline.input, "postgres", _Peers(self.runner, process))

    async def tick(self):
        for row_id in self.new_ids(self.chance.randint(0, 1)):
            rows = self.chance.choice(list(self.runner.hosts.values()))
            if rows and self.faults.strikes("row changed", 0.03):
                self.chance.choice(rows[-10:])["note"] = f"changed for {row_id}"
            is_late = self.faults.strikes("late commit", 0.15)
            seconds = self.chance.uniform(0, SETTLE_SECONDS / 2) * is_late
            row = {"n": row_id // 3, "id": row_id, "note": ""}
            asyncio.get_running_loop().call_later(seconds, rows.append, row)

    async def check(self):
        assert await self.rows_unaccounted_for() == set()


class _Peers:
    def __init__(self, runner, process):
        self._runner, self._process = runner, process

    async def call(self, *route, body):
        runner, faults = self._runner, self._process.faults
        runner.away = {host for host in runner.hosts if faults.strikes("host away", 0.02)}
        reply = await runner.call(*route, body=body)
        await self._process.step("after a run")
        if faults.strikes("run lost", 0.02):
            raise Unavailable("The query runner broke off before it answered.")
        return reply
