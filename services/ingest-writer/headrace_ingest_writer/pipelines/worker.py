"""Runs one version of a pipeline in this replica."""

import asyncio
from contextlib import suppress
from typing import Protocol

import structlog

from headrace_ingest_writer.delivery.decoding import InputDecoder
from headrace_ingest_writer.delivery.destination import Destination
from headrace_ingest_writer.delivery.health import LONGEST_BACKOFF_SECONDS
from headrace_ingest_writer.delivery.sender import BatchSender
from headrace_ingest_writer.errors import NeedsAction
from headrace_ingest_writer.inputs import posted
from headrace_ingest_writer.inputs.kafka.cluster import Cluster
from headrace_ingest_writer.inputs.kafka.group import GroupMember
from headrace_ingest_writer.inputs.kafka.positions import input_partition_prefix
from headrace_ingest_writer.inputs.kafka.reader import TopicReader
from headrace_ingest_writer.inputs.source import cursors, poller
from headrace_ingest_writer.messages import SourceTypes
from headrace_ingest_writer.models import TaskStatus
from headrace_ingest_writer.settings import IngestWriterSettings
from headrace_ingest_writer.state.store import ClaimLost, PipelineDeleted, StateStore
from headrace_ingest_writer.steps.pipeline import Steps
from headrace_shared.clients.peers import Peers
from headrace_shared.core.background import logging_failure, running
from headrace_shared.models.internal.resolved import Definition
from headrace_shared.models.pipelines import KafkaInput, Pipeline, SourceInput
from headrace_shared.sandbox import Sandbox
from headrace_shared.state.database import Database
from headrace_shared.state.leases import Leases

RECLAIM_SECONDS = 0.5
HELD_POLL_SECONDS = 1  # any replica may end the hold

log = structlog.get_logger()


class InputTask(Protocol):
    sender: BatchSender

    async def run(self) -> None:
        """Ends only by raising, and starts each time from the state store."""


class Worker:
    """Every replica reads its share of a topic. Only the lease holder runs the other tasks."""

    def __init__(
        self,
        definition: Definition[Pipeline],
        database: Database,
        leases: Leases,
        peers: Peers,
        sandbox: Sandbox,
        settings: IngestWriterSettings,
    ) -> None:
        self.definition = definition
        self.pipeline = pipeline = definition.document
        self._leases = leases
        self._peers = peers
        self.settings = settings
        self.state_store = StateStore(database, definition.id)
        self.output_connection = definition.connections[pipeline.output.connection]
        self.destination = Destination(pipeline, self.output_connection)
        self.decoder = InputDecoder(pipeline, definition.connections)
        self.steps = Steps(pipeline, sandbox, self._source_types)
        self.messages_arrived = asyncio.Event()
        self.reader = self._topic_reader()
        self._leased_tasks: list[InputTask] = []

    def task_statuses(self) -> list[TaskStatus]:
        tasks = [self.reader, *self._leased_tasks] if self.reader else self._leased_tasks
        return [] if self.pipeline.paused else [task.sender.health.status() for task in tasks]

    async def run(self) -> None:
        """Runs until cancelled, and then gives a write that is under way time to finish."""
        loops = []
        if not self.pipeline.paused:
            await self._wait_while_held()
            leased = self._leases.run_whenever_held(self.definition.id, self._run_leased_tasks)
            loops = [leased, *([_keep_running(self.reader)] if self.reader else [])]
        async with running(*loops):
            await asyncio.Future()

    async def is_held(self) -> bool:
        """Only `headrace restore` starts a hold, so a pipeline that is running never has one."""
        async with self.state_store.read() as transaction:
            return transaction.totals.restored_to is not None

    async def close(self) -> None:
        if self.reader:
            await self.reader.close()
        self.decoder.close()
        await self.destination.sink.close()

    async def _wait_while_held(self) -> None:
        while True:
            with logging_failure("pipeline_task_failed"), suppress(PipelineDeleted):
                if not await self.is_held():
                    return
            await asyncio.sleep(HELD_POLL_SECONDS)

    async def _run_leased_tasks(self) -> None:
        """The lease only assigns the work. Each task's claim is what excludes other replicas."""
        self._leased_tasks = self._tasks_for_one_replica()
        try:
            async with running(*map(_keep_running, self._leased_tasks)):
                await asyncio.Future()
        finally:
            self._leased_tasks = []

    def _tasks_for_one_replica(self) -> list[InputTask]:
        given, tasks, prefix = self.pipeline.input, list[InputTask](), posted.INPUT_PARTITION
        if isinstance(given, KafkaInput):
            prefix = input_partition_prefix(given.topic)
        elif isinstance(given, SourceInput):
            connection = given.cursor_source.connection  # None for a join, which runs in DuckDB
            connections = self.definition.connections
            dialect = connections[connection].settings.type if connection else "duckdb"
            tasks.append(poller.SourcePoller(self._new_sender(), given, dialect, self._peers))
            prefix = cursors.INPUT_PARTITION
        seconds, arrived = self.pipeline.buffer.seconds, self.messages_arrived
        return [
            *tasks,
            posted.PostedInput(self._new_sender(), self.decoder, seconds, prefix, arrived),
        ]

    def _topic_reader(self) -> TopicReader | None:
        given, definition = self.pipeline.input, self.definition
        if not isinstance(given, KafkaInput):
            return None
        cluster = Cluster(definition.connections[given.connection], given.topic)
        member = GroupMember(cluster, f"headrace.{definition.name}.{definition.id}", self.settings)
        seconds = self.pipeline.buffer.seconds
        return TopicReader(self._new_sender(), self.decoder, given, seconds, cluster, member)

    def _new_sender(self) -> BatchSender:
        name = self.definition.name
        return BatchSender(
            name,
            self.pipeline,
            self.state_store,
            self.destination,
            self.settings,
            decoder=self.decoder,
            steps=self.steps,
        )

    async def _source_types(self) -> SourceTypes | None:
        async with self.state_store.read() as transaction:
            return (await poller.saved_position(transaction)).types


async def _keep_running(task: InputTask) -> None:
    while True:
        try:
            await task.sender.health.retry(task.run)
        except (ClaimLost, PipelineDeleted):
            await asyncio.sleep(RECLAIM_SECONDS)
        except Exception:
            log.exception("pipeline_task_failed", pipeline=task.sender.name)
            detail = "The ingest writer had an internal error. See its log."
            task.sender.health.set_error(NeedsAction("internal_error", detail))
            await asyncio.sleep(LONGEST_BACKOFF_SECONDS)
