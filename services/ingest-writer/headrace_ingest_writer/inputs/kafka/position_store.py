"""A pipeline's stored positions in its topic, and the admin's actions that change them."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial

import msgspec

from headrace_ingest_writer.delivery.sender import BatchSender
from headrace_ingest_writer.inputs import posted
from headrace_ingest_writer.inputs.kafka import gaps, positions, restores, seeks
from headrace_ingest_writer.inputs.kafka.cluster import Cluster
from headrace_ingest_writer.inputs.kafka.group import GroupMember
from headrace_ingest_writer.inputs.kafka.positions import LogRanges, PartitionPosition, Positions
from headrace_ingest_writer.models import ResumeFrom, SeekResult, SeekTarget
from headrace_ingest_writer.outbox import batches
from headrace_ingest_writer.outbox.restored import set_aside_batches
from headrace_ingest_writer.state.store import Claim, Transaction
from headrace_shared.core.errors import Conflict
from headrace_shared.models.pipelines import KafkaInput

Announce = Callable[[], Awaitable[None]]
"""Called once there is something to change, before it is changed."""


class PositionStore:
    def __init__(
        self, sender: BatchSender, settings: KafkaInput, cluster: Cluster, member: GroupMember
    ) -> None:
        self._state_store = sender.state_store
        self._clock = sender.clock
        self._topic = settings.topic
        self._starts_at_end = settings.start == "latest"
        self._cluster = cluster
        self._member = member

    def input_partitions(self, partitions: Iterable[int]) -> list[str]:
        return [f"{positions.input_partition_prefix(self._topic)}{each}" for each in partitions]

    async def read(self, transaction: Transaction) -> dict[int, PartitionPosition]:
        return positions.from_stored(self._topic, await transaction.positions())

    async def move(
        self, transaction: Transaction, changes: Mapping[int, PartitionPosition | None]
    ) -> None:
        stored = map(msgspec.to_builtins, changes.values())
        await transaction.save_positions(
            dict(zip(self.input_partitions(changes), stored, strict=True))
        )

    async def lag(self, known: Positions) -> int | None:
        """None if a partition is unavailable, or a position is past its end or in another topic."""
        log_ranges = await self._cluster.log_ranges()
        new = positions.initial_positions(known, log_ranges, at_end=self._starts_at_end)
        known = {**known, **new}
        if log_ranges.is_other_topic(known) or log_ranges.unavailable:
            return None
        offsets = log_ranges.offsets
        lags = [offsets[p].stop - max(at.offset, offsets[p].start) for p, at in known.items()]
        return sum(lags) if min(lags, default=0) >= 0 else None

    async def add_new_partitions(self) -> None:
        log_ranges, at_end = await self._cluster.log_ranges(), self._starts_at_end
        if at_end and not await self._known():
            # Commits mean a database restored from before the first start. The end has moved since.
            at_end = not await self._member.commits(sorted(log_ranges.partitions))
        async with self._state_store.write() as transaction:
            known = await self.read(transaction)
            new = positions.initial_positions(known, log_ranges, at_end=at_end)
            await self.move(transaction, new)

    async def check_for_restore(self) -> dict[int, PartitionPosition]:
        """Stops every partition if the database is behind the group. Returns all positions."""
        commits = await self._member.commits(sorted(await self._known()))
        async with self._state_store.write() as transaction:
            known = await self.read(transaction)
            in_use = await batches.input_partitions_in_use(transaction)
            has_batches = not in_use.isdisjoint(self.input_partitions(known))
            if stopped := restores.detect_restore(known, commits, has_batches=has_batches):
                await self._move_and_claim(transaction, stopped)
        return known | stopped

    async def skip_gap(self, announce: Announce) -> int | None:
        """Returns the number of messages skipped, if known."""
        before = await self._known_unless_restored()
        moved, sizes = gaps.skip_gaps(before, await self._cluster.log_ranges())
        if moved:
            await announce()
        async with self._state_store.write() as transaction:
            now = await self.read(transaction)
            # A position that has moved meanwhile was in no gap, and must not be moved back.
            if not moved or any(now.get(each) != before.get(each) for each in moved):
                raise Conflict("This pipeline has no gap to skip.", code="no_gap")
            await self._reposition(transaction, moved, sizes)
        return gaps.total(sizes)

    async def plan_seek(self, target: SeekTarget) -> SeekResult:
        seek = await self._look_up(target)
        return seek.plan(await self._known()).result

    async def seek(self, target: SeekTarget, announce: Announce) -> SeekResult:
        """Batches in the outbox stay, and are sent before anything from the new positions."""
        seek = await self._look_up(target)
        await announce()
        async with self._state_store.write() as transaction:
            # Read again, as a reader that is still stopping may have stored another batch.
            _refuse_if_restored(known := await self.read(transaction))
            plan = seek.plan(known)
            await self._reposition(transaction, plan.changes, plan.gap_sizes)
        return plan.result

    async def resolve_restore(self, choice: ResumeFrom, announce: Announce) -> int:
        """Returns how many messages are set aside as in doubt, now or once they are read."""
        log_ranges = await self._cluster.log_ranges()
        if was_stopped := restores.blocking_error(await self.check_for_restore()):
            await announce()
        async with self._state_store.write() as transaction:
            known = await self.read(transaction)
            if not (was_stopped and restores.blocking_error(known)):
                raise Conflict(
                    "There is no restore to resolve: this pipeline has not stopped with the "
                    "error `restored`.",
                    code="not_restored",
                )
            return await self._resume(transaction, choice, log_ranges)

    async def plan_release(self, choice: ResumeFrom) -> Callable[[Transaction], Awaitable[int]]:
        """Asks Kafka about a held pipeline. The result does what `resolve_restore` does."""
        if await self._member.members():  # a held pipeline has not joined
            raise Conflict(
                "The Headrace that the backup is from still reads this topic, and both would write "
                "its rows. Stop it first. If it has just crashed, try again in a few seconds.",
                code="original_running",
            )
        saved = await self._known()
        commits = await self._member.commits(sorted(saved)) if saved else {}
        if choice == "consumer_group" and restores.is_lost_from_group(saved, commits):
            raise Conflict(
                "The consumer group does not show how far this pipeline had read. It may have been "
                "reset, deleted or expired. Choose `set_aside` or `saved`.",
                code="group_lost",
            )
        await self.add_new_partitions()
        await self.check_for_restore()
        return partial(self._resume, choice=choice, ends=await self._cluster.log_ranges())

    async def _look_up(self, target: SeekTarget) -> seeks.Seek:
        commits = await self._member.commits(sorted((await self._cluster.log_ranges()).partitions))
        if commits and not await self._known():  # restored from before the first start
            await self.add_new_partitions()
        before = await self._known_unless_restored()
        log_ranges = await self._cluster.log_ranges()
        edges = log_ranges.first_positions(at_end=target == "end")  # raises unless all answered
        offsets = {partition: position.offset for partition, position in edges.items()}
        if not isinstance(target, str):
            offsets = await self._cluster.offsets_at(seeks.kafka_time_ms(target), log_ranges)
        return seeks.Seek(target, offsets, log_ranges, before, commits, self._starts_at_end)

    async def _reposition(
        self,
        transaction: Transaction,
        changes: Mapping[int, PartitionPosition | None],
        gap_sizes: Sequence[int | None],
    ) -> None:
        await self._move_and_claim(transaction, changes)
        # No reader will be assigned a partition that is gone, so another task sends its batches.
        gone = self.input_partitions(each for each, at in changes.items() if at is None)
        await batches.reassign(transaction, gone, posted.INPUT_PARTITION)
        transaction.totals.gaps_skipped += len(gap_sizes)
        transaction.totals.gaps_of_unknown_size += gap_sizes.count(None)
        transaction.totals.rows_passed_over += sum(filter(None, gap_sizes))

    async def _resume(self, transaction: Transaction, choice: ResumeFrom, ends: LogRanges) -> int:
        changes = restores.resolved(await self.read(transaction), choice)
        if choice == "set_aside":
            changes = restores.in_doubt_to_the_end(changes, ends)
        claim = await self._move_and_claim(transaction, changes)
        in_doubt = sum(at.in_doubt_end - at.offset for at in changes.values())
        if choice != "saved":
            in_doubt += await set_aside_batches(transaction, claim, self._clock())
        return in_doubt

    async def _move_and_claim(
        self, transaction: Transaction, changes: Mapping[int, PartitionPosition | None]
    ) -> Claim:
        """The new claim stops whichever replica is reading these partitions."""
        await self.move(transaction, changes)
        return await transaction.claim(self.input_partitions(changes))

    async def _known_unless_restored(self) -> dict[int, PartitionPosition]:
        _refuse_if_restored(known := await self.check_for_restore())
        return known

    async def _known(self) -> dict[int, PartitionPosition]:
        async with self._state_store.read() as transaction:
            return await self.read(transaction)


def _refuse_if_restored(known: Positions) -> None:
    if restored := restores.blocking_error(known):
        raise Conflict(restored.failure.detail, code=restored.failure.code)
