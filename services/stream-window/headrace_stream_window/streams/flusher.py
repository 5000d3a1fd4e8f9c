"""A flush samples, parses and stores the messages fetched since the last one, and counts them."""

from dataclasses import replace
from itertools import compress

import numpy as np
import pyarrow as pa

from headrace_shared.core.settings import MB
from headrace_shared.models.streams.columns import leaves
from headrace_shared.models.streams.stream import SampleBy
from headrace_shared.rows import arrow_type
from headrace_shared.sandbox import Segment, SharedStore
from headrace_stream_window.schema.decoding import DecodingBudget
from headrace_stream_window.schema.events import EventReader, Events
from headrace_stream_window.schema.retyping import retyped
from headrace_stream_window.settings import StreamWindowSettings
from headrace_stream_window.streams.memory import MemoryShare
from headrace_stream_window.topic.reader import Fetched
from headrace_stream_window.window.presampling import Presampler, RecordMetadata, message_bytes
from headrace_stream_window.window.ranks import Array, level_for
from headrace_stream_window.window.sampling import Sampler
from headrace_stream_window.window.seconds import Counts, Second
from headrace_stream_window.window.sizing import Budget
from headrace_stream_window.window.weights import SAMPLING

MESSAGE_BYTES = 150  # the Python objects and metadata of a message that is waiting to be parsed
CELL_BYTES = 8
DECODING_HEADROOM = 1.25  # messages that decode to more than was reserved may have to be skipped
LEAST_ROOM_SECONDS = 0.25  # or a fill's sliver of a second could raise the window's N by chance

_INSTANT = arrow_type("timestamptz")
_LAST_TIMESTAMP_MS = 253_402_300_799_999  # the year 9999


class Flusher:
    def __init__(
        self, reader: EventReader, share: MemoryShare, settings: StreamWindowSettings
    ) -> None:
        self.reader = reader
        self.saw_oversized = False
        self.was_short_of_memory = False
        self.is_sampling_for_size = False
        self._share = share
        self._max_message_bytes = settings.stream_max_message_kb * 1024
        self._sampler = Sampler()
        self._store, self._block_bytes = SharedStore(MB), MB
        self._stored_per_raw_byte = 1.0
        self._decoded_per_raw_byte = 0.0

    @property
    def empty_rows(self) -> pa.RecordBatch:
        return _rows(self.reader.no_events, RecordMetadata(), np.empty(0), np.empty(0, np.int64))

    def retyped(self, second: Second) -> Second:
        """Converts to the current columns, which may differ only in fields that were all null."""
        if second.segment is None:
            return second
        rows = retyped(second.segment.read(), self.empty_rows.schema)
        return replace(second, segment=self._stored(rows))

    def flush(
        self, fetched: Fetched, budget: Budget, sample_by: SampleBy, *, seconds: float, now: float
    ) -> Second:
        """`seconds` is how long `fetched` took to arrive on the topic."""
        rate = fetched.count / seconds
        self._sampler.key_counts.move_to(now)
        batch = Presampler(
            level_for(rate / budget.ceiling(1)),
            sample_by,
            self._sampler.key_counts,
            self._max_message_bytes,
            self._share.decompressed.reserve,
            MESSAGE_BYTES + CELL_BYTES * len(list(leaves(self.reader.columns or []))),
            self._decoded_per_raw_byte * DECODING_HEADROOM,
        )
        for fetch in fetched.fetches:
            batch.add(fetch)
        raw_bytes_each = batch.nbytes / max(len(batch.values), 1) + 1  # a message may be empty
        ceiling = budget.ceiling(self._stored_per_raw_byte * raw_bytes_each)
        overload = max(rate / ceiling, batch.overload)
        room = ceiling * max(seconds, LEAST_ROOM_SECONDS)
        selection = self._sampler.choose(batch, overload, room, now)
        self.is_sampling_for_size = ceiling < min(rate, budget.ceiling(1))
        self.was_short_of_memory |= batch.no_memory > 0 or batch.level > level_for(rate / ceiling)

        metadata = batch.metadata().only(selection.survives)
        events, raw_bytes = self._read(batch, selection.survives)
        sampling = selection.sampling.packed
        is_row, kept = events.is_row, int(np.count_nonzero(events.is_row))
        if kept < len(is_row):
            metadata, sampling = metadata.only(is_row), sampling[is_row]

        segment = None
        if kept:
            rows = _rows(events, metadata, sampling, self._received_us(metadata, now))
            self._stored_per_raw_byte = rows.nbytes / (raw_bytes + len(is_row))
            segment = self._stored(rows)
        self.saw_oversized |= batch.oversized > 0
        return Second(
            at=now,
            covered_seconds=0,
            counts=_counts(fetched, batch, events, kept),
            level=selection.level,
            sample_by=sample_by,
            ranked_by=batch.ranked_by,
            thinned_keys=selection.thinned_keys,
            margin_level=selection.margin_level,
            segment=segment,
            by_level=selection.sampling.tally(is_row) if len(is_row) else None,
            mistyped_columns=events.mistyped_columns,
            doubtful_columns=events.doubtful_columns,
            mixed_columns=events.mixed_columns,
            ignored_paths=events.ignored_paths,
            undecoded=events.skipped,
            outage=events.outage,
            problem=events.problem,
            has_break=fetched.has_break,
        )

    def _received_us(self, metadata: RecordMetadata, now: float) -> Array:
        return np.full(len(metadata.offsets), int(now * 1e6))

    def _read(self, batch: Presampler, survives: Array) -> tuple[Events, int]:
        """Decodes and parses only the sample. Also returns its size before decoding."""
        values, keys, headers, raw_bytes = batch.values, batch.keys, batch.headers, batch.nbytes
        if not survives.all():
            is_kept = survives.tolist()
            values, keys = list(compress(values, is_kept)), list(compress(keys, is_kept))
            headers = list(compress(headers, is_kept))
            raw_bytes = message_bytes(values, headers)
        held = batch.held_bytes
        budget = DecodingBudget(
            self._max_message_bytes, lambda nbytes: batch.reserve(held + nbytes) - held
        )
        events = self.reader.read(values, keys, headers, budget)
        # An empty sample resets the estimate, in case the estimate is why nothing fitted.
        self._decoded_per_raw_byte = budget.wanted_bytes / max(raw_bytes, len(values), 1)
        self.saw_oversized |= bool(budget.oversized)
        self.was_short_of_memory |= bool(budget.no_memory)
        return events, raw_bytes

    def _stored(self, rows: pa.Table | pa.RecordBatch) -> Segment:
        """A block is only freed whole, so keep blocks small relative to the window."""
        block_bytes = min(2 ** (self._share.window.held_bytes // (16 * MB)).bit_length(), 16) * MB
        if block_bytes != self._block_bytes:
            self._store, self._block_bytes = SharedStore(block_bytes), block_bytes
        return self._store.append(rows)


class PastFlusher(Flusher):
    """For a fill. It samples and stores apart from live events, and stamps by Kafka's time."""

    woke_at = 0.0

    def _received_us(self, metadata: RecordMetadata, now: float) -> Array:
        latest_us = int(min(now, self.woke_at) * 1e6)
        return np.asarray(np.minimum(metadata.timestamps_ms, latest_us // 1000) * 1000)


def _counts(fetched: Fetched, batch: Presampler, events: Events, kept: int) -> Counts:
    received = batch.received - events.skipped
    skipped = batch.oversized + batch.unreadable + batch.no_memory + events.skipped
    return Counts(
        received=received,
        kept=kept,
        sampled_away=received - batch.tombstones - kept - events.malformed,
        malformed=events.malformed,
        tombstones=batch.tombstones,
        skipped=fetched.skipped + skipped,
        mistyped=events.mistyped,
    )


def _rows(
    events: Events, metadata: RecordMetadata, sampling: Array, received_us: Array
) -> pa.RecordBatch:
    timestamps_ms = metadata.timestamps_ms
    is_unknown = (timestamps_ms < 0) | (timestamps_ms > _LAST_TIMESTAMP_MS)
    return pa.record_batch(
        events.arrays
        | {
            "_received_at": pa.array(received_us, _INSTANT),
            "_timestamp": pa.array(timestamps_ms * 1000, _INSTANT, mask=is_unknown),
            "_partition": pa.array(metadata.partitions, pa.int64()),
            "_offset": pa.array(metadata.offsets),
            SAMPLING: pa.array(sampling, pa.int64()),
        }
    )
