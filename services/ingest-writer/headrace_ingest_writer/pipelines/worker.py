"""One version of a pipeline at work in this replica."""

import asyncio
from typing import Protocol

import structlog

from headrace_ingest_writer.delivery.destination import Destination
from headrace_ingest_writer.delivery.sender import BatchSender
from headrace_ingest_writer.errors import LONGEST_BACKOFF_SECONDS, NeedsAction, TaskStatus
from headrace_ingest_writer.inputs import posted
from headrace_ingest_writer.inputs.kafka.cluster import Cluster
from headrace_ingest_writer.inputs.kafka.group import GroupMember
from headrace_ingest_writer.inputs.kafka.positions import input_partition_prefix
from headrace_ingest_writer.inputs.kafka.reader import TopicReader
from headrace_ingest_writer.inputs.source import poller
from headrace_ingest_writer.settings import IngestWriterSettings
from headrace_ingest_writer.state.store import ClaimLost, PipelineDeleted, StateStore
from headrace_shared.clients.peers import Peers
from headrace_shared.core.background import running
from headrace_shared.models.internal.resolved import Definition
from headrace_shared.models.pipelines import KafkaInput, Pipeline, SourceInput
from headrace_shared.models.sources.source import Source
from headrace_shared.state.database import Database
from headrace_shared.state.leases import Leases

RECLAIM_SECONDS = 0.5

log = structlog.get_logger()


class InputTask(Protocol):
    sender: BatchSender

    async def run(self) -> None:
        """Ends only by raising, and starts each time from what the ledger holds."""


class Worker:
    """Every replica reads its share of a topic. The other jobs run where the lease is held."""

    def __init__(
        self,
        definition: Definition[Pipeline],
        database: Database,
        leases: Leases,
        peers: Peers,
        settings: IngestWriterSettings,
    ) -> None:
        self.definition = definition
        self.pipeline = pipeline = definition.document
        self._leases = leases
        self._peers = peers
        self._settings = settings
        self.state_store = StateStore(database, definition.id)
        self.output_connection = definition.connections[pipeline.output.connection]
        self.destination = Destination(pipeline, self.output_connection)
        self.messages_arrived = asyncio.Event()
        self.reader = self._topic_reader()
        self._leased_jobs: list[InputTask] = []

    def conditions(self) -> list[TaskStatus]:
        jobs = [self.reader, *self._leased_jobs] if self.reader else self._leased_jobs
        return [] if self.pipeline.paused else [job.sender.health.condition() for job in jobs]

    async def run(self) -> None:
        """Until it is cancelled. A request to Tidepool that is under way gets time to end."""
        loops = []
        if not self.pipeline.paused:
            leased = self._leases.run_whenever_held(self.definition.id, self._run_leased_jobs)
            loops = [leased, *([_keep_at(self.reader)] if self.reader else [])]
        async with running(*loops):
            await asyncio.Future()

    async def close(self) -> None:
        if self.reader:
            await self.reader.close()
        await self.destination.tidepool.close()

    async def _run_leased_jobs(self) -> None:
        """The lease says who should work. What keeps two from it is each job's claim."""
        self._leased_jobs = self._jobs_for_one_replica()
        try:
            async with running(*map(_keep_at, self._leased_jobs)):
                await asyncio.Future()
        finally:
            self._leased_jobs = []

    def _jobs_for_one_replica(self) -> list[InputTask]:
        given, jobs, input_lanes = self.pipeline.input, list[InputTask](), posted.INPUT_PARTITION
        if isinstance(given, KafkaInput):
            input_lanes = input_partition_prefix(given.topic)
        elif isinstance(given, SourceInput):
            assert isinstance(given.source, Source)
            dialect = self.definition.connections[given.source.connection].settings.type
            jobs.append(poller.SourcePoller(self._new_sender(), given, dialect, self._peers))
            input_lanes = poller.INPUT_PARTITION
        seconds, arrived = self.pipeline.buffer.seconds, self.messages_arrived
        return [*jobs, posted.PostedInput(self._new_sender(), seconds, input_lanes, arrived)]

    def _topic_reader(self) -> TopicReader | None:
        given, definition = self.pipeline.input, self.definition
        if not isinstance(given, KafkaInput):
            return None
        cluster = Cluster(definition.connections[given.connection], given.topic)
        member = GroupMember(cluster, f"headrace.{definition.name}.{definition.id}", self._settings)
        return TopicReader(self._new_sender(), given, self.pipeline.buffer.seconds, cluster, member)

    def _new_sender(self) -> BatchSender:
        name = self.definition.name
        return BatchSender(name, self.pipeline, self.state_store, self.destination, self._settings)


async def _keep_at(job: InputTask) -> None:
    while True:
        try:
            await job.sender.health.retry(job.run)
        except (ClaimLost, PipelineDeleted):
            await asyncio.sleep(RECLAIM_SECONDS)
        except Exception:
            log.exception("pipeline_job_failed", pipeline=job.sender.name)
            detail = "The ingest writer met an error of its own, which is in its log."
            job.sender.health.set_error(NeedsAction("internal_error", detail))
            await asyncio.sleep(LONGEST_BACKOFF_SECONDS)
