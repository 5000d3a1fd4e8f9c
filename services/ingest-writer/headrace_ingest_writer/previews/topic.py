"""Reads a topic's latest messages for a preview. It joins no consumer group."""

from collections.abc import Mapping
from contextlib import closing

from headrace_ingest_writer.delivery.decoding import InputDecoder
from headrace_ingest_writer.inputs.kafka.cluster import Cluster
from headrace_ingest_writer.messages import KafkaMessage
from headrace_ingest_writer.previews.samples import Samples
from headrace_shared.kafka.fetch import Fetcher
from headrace_shared.kafka.latest import LatestMessages
from headrace_shared.kafka.topic_log import TopicLog
from headrace_shared.models.internal.resolved import ResolvedConnection
from headrace_shared.models.pipelines import KafkaInput, Pipeline


async def latest_messages(
    pipeline: Pipeline,
    connections: Mapping[str, ResolvedConnection],
    limit: int,
    max_message_bytes: int,
) -> Samples:
    """Oldest first. Raises `KafkaFailure` or `PipelineError`."""
    given = pipeline.input
    assert isinstance(given, KafkaInput)
    with closing(Cluster(connections[given.connection], given.topic)) as cluster:
        log = TopicLog(Fetcher(cluster.brokers, given.topic), max_message_bytes)
        await log.open()
        latest = LatestMessages(log, limit)
        await latest.read()
    messages = [
        KafkaMessage(m.value, m.key, m.headers, m.partition, m.offset, m.timestamp_ms)
        for m in latest.messages
    ]
    with closing(InputDecoder(pipeline, connections)) as decoder:
        decoded = await decoder.decode(messages)
    index_at = {(each.partition, each.offset): index for index, each in enumerate(messages)}
    indexes = [index_at[each.partition, each.offset] for each in decoded.details]
    losses = log.warnings(latest.losses)
    return Samples(messages, decoded, indexes, complete=not losses, warnings=losses)
