"""A flush samples, parses and stores the messages fetched since the last one, and counts them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pyarrow as pa

from headrace_shared.core.settings import MB
from headrace_shared.models.streams.columns import StreamColumn, leaves
from headrace_shared.models.streams.stream import SampleBy
from headrace_shared.rows import arrow_type
from headrace_shared.sandbox import Segment, SharedStore
from headrace_stream_window.schema.inference import InferredSchema, SchemaInferrer
from headrace_stream_window.schema.parsing import Parsed, Parser
from headrace_stream_window.schema.retyping import retyped
from headrace_stream_window.settings import StreamWindowSettings
from headrace_stream_window.streams.memory import MemoryShare
from headrace_stream_window.topic.reader import Fetched
from headrace_stream_window.window.presampling import Presampler, RecordMetadata
from headrace_stream_window.window.ranks import Array, level_for
from headrace_stream_window.window.sampling import Sampler
from headrace_stream_window.window.seconds import Counts, Second
from headrace_stream_window.window.sizing import Budget
from headrace_stream_window.window.weights import SAMPLING

EVENTS_OBSERVED = 10  # each second, so that a later inference has recent data
MESSAGE_BYTES = 150  # the Python objects and metadata of a message that is waiting to be parsed
CELL_BYTES = 8

_INSTANT = arrow_type("timestamptz")
_LAST_TIMESTAMP_MS = 253_402_300_799_999  # the year 9999
_REGISTRY_HEADER_BYTES = 5  # a zero, then the schema's id


class Flusher:
    def __init__(
        self,
        frozen: list[StreamColumn] | None,
        inferred: InferredSchema | None,
        share: MemoryShare,
        settings: StreamWindowSettings,
    ) -> None:
        self.inferred = inferred
        self.saw_registry_framing = False
        self.saw_oversized = False
        self.was_short_of_memory = False
        self.is_sampling_for_size = False
        self._share = share
        self._max_columns = settings.stream_max_columns
        self._max_message_bytes = settings.stream_max_message_kb * 1024
        self._sampler = Sampler()
        self._store, self._block_bytes = SharedStore(MB), MB
        self._stored_per_raw_byte = 1.0
        self.set_frozen_columns(frozen)

    @property
    def columns(self) -> list[StreamColumn] | None:
        return self.inferred.columns if self._frozen is None and self.inferred else self._frozen

    def set_frozen_columns(self, frozen: list[StreamColumn] | None) -> None:
        """With None, uses the inferred columns, or infers them from the next events."""
        self._frozen = frozen
        self._parse_with(Parser(self.columns or []))
        self._inferrer = SchemaInferrer(self._max_columns, self.inferred)
        self._infers_next = self.columns is None

    def infer(self) -> None:
        """Infers columns from the events seen so far or, if there are none, from the next."""
        if self._inferrer.has_events:
            self.inferred = self._inferrer.inferred()
            self.set_frozen_columns(None)
        else:
            self._infers_next = True

    def retyped(self, second: Second) -> Second:
        """Converts to the current columns, which may differ only in fields that were all null."""
        if second.segment is None:
            return second
        rows = retyped(second.segment.read(), self.empty_rows.schema)
        return replace(second, segment=self._stored(rows))

    def flush(
        self, fetched: Fetched, budget: Budget, sample_by: SampleBy, *, seconds: int, now: float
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
            self._overhead_bytes,
        )
        for fetch in fetched.fetches:
            batch.add(fetch)
        raw_bytes_each = batch.nbytes / max(len(batch.values), 1)
        ceiling = budget.ceiling(self._stored_per_raw_byte * raw_bytes_each)
        overload = max(rate / ceiling, batch.overload)
        selection = self._sampler.choose(batch, overload, ceiling * seconds, now)
        self.is_sampling_for_size = ceiling < min(rate, budget.ceiling(1))
        self.was_short_of_memory |= batch.no_memory > 0 or batch.level > level_for(rate / ceiling)

        metadata, survives = batch.metadata().only(selection.survives), selection.survives.tolist()
        messages = list(compress(batch.values, survives))
        keys = list(compress(batch.keys, survives))
        parsed = self._parse(messages)
        sampling = selection.sampling.packed
        is_row = np.ones(len(messages), bool)
        if parsed.malformed:
            is_row[parsed.malformed] = False
            metadata, sampling = metadata.only(is_row), sampling[is_row]
            keys = list(compress(keys, is_row.tolist()))

        segment = None
        if keys:
            rows = _rows(self.columns or [], parsed, keys, metadata, sampling, now)
            self._stored_per_raw_byte = rows.nbytes / sum(map(len, messages))
            segment = self._stored(rows)
        self.saw_oversized |= batch.oversized > 0
        return Second(
            at=now,
            covered_seconds=0,
            counts=_counts(fetched, batch, parsed, len(keys)),
            level=selection.level,
            sample_by=sample_by,
            ranked_by=batch.ranked_by,
            thinned_keys=selection.thinned_keys,
            margin_level=selection.margin_level,
            segment=segment,
            by_level=selection.sampling.tally(is_row) if messages else None,
            mistyped_columns=frozenset(parsed.mistyped_columns),
            # If an admin chose the type `text`, numbers in that column are expected.
            mixed_columns=frozenset(parsed.mixed_columns if self._frozen is None else ()),
            ignored_paths=self.parser.ignored_paths if keys else frozenset(),
            has_break=fetched.has_break,
        )

    def _stored(self, rows: pa.Table | pa.RecordBatch) -> Segment:
        """A block is only freed whole, so keep blocks small relative to the window."""
        block_bytes = min(2 ** (self._share.window.held_bytes // (16 * MB)).bit_length(), 16) * MB
        if block_bytes != self._block_bytes:
            self._store, self._block_bytes = SharedStore(block_bytes), block_bytes
        return self._store.append(rows)

    def _parse_with(self, parser: Parser) -> None:
        self.parser = parser
        self._overhead_bytes = MESSAGE_BYTES + CELL_BYTES * len(list(leaves(self.columns or [])))
        self.empty_rows = _rows(
            self.columns or [], parser.parse([]), [], RecordMetadata(), np.empty(0), 0
        )

    def _parse(self, messages: list[bytes]) -> Parsed:
        if not messages:
            return Parsed()
        if self._infers_next:
            self._inferrer.observe(messages)
            self.infer()
        parsed = self.parser.parse(messages)
        if self._frozen is None:
            if self._type_first_values(parsed):
                parsed = self.parser.parse(messages)
            self._observe(messages, parsed)
        self.saw_registry_framing |= any(
            messages[position][:1] == b"\0" and len(messages[position]) >= _REGISTRY_HEADER_BYTES
            for position in parsed.malformed
        )
        return parsed

    def _type_first_values(self, parsed: Parsed) -> bool:
        """Gives a type to each always-null field that now has a value. Returns whether any did."""
        first_values = {
            path: values.storage.drop_null().to_pylist()
            for path in sorted(self.inferred.untyped if self.inferred else ())
            if (values := parsed.by_path[path]).null_count < len(values)
        }
        if first_values:
            # Use a fresh inferrer: other changes of type wait until an admin asks for them.
            inferrer = SchemaInferrer(self._max_columns, self.inferred)
            inferrer.observe_fields(first_values)
            self._inferrer.observe_fields(first_values)
            self.inferred = inferrer.inferred()
            self._parse_with(self.parser.with_columns(self.inferred.columns))
        return bool(first_values)

    def _observe(self, messages: list[bytes], parsed: Parsed) -> None:
        """Misfits are oversampled, so each sample is weighted by the messages it represents."""
        fitting = [each for each in messages[-EVENTS_OBSERVED:] if each not in parsed.misfits]
        self._inferrer.observe(parsed.misfits, parsed.misfit_count)
        self._inferrer.observe(fitting, len(messages) - parsed.misfit_count)


def _counts(fetched: Fetched, batch: Presampler, parsed: Parsed, kept: int) -> Counts:
    return Counts(
        received=batch.received,
        kept=kept,
        sampled_away=batch.received - batch.tombstones - kept - len(parsed.malformed),
        malformed=len(parsed.malformed),
        tombstones=batch.tombstones,
        skipped=fetched.skipped + batch.oversized + batch.unreadable + batch.no_memory,
        mistyped=parsed.mistyped.total(),
    )


def _rows(
    columns: Sequence[StreamColumn],
    parsed: Parsed,
    keys: list[bytes | None],
    metadata: RecordMetadata,
    sampling: Array,
    now: float,
) -> pa.RecordBatch:
    timestamps_ms = metadata.timestamps_ms
    is_unknown = (timestamps_ms < 0) | (timestamps_ms > _LAST_TIMESTAMP_MS)
    return pa.record_batch(
        {column.name: array for column, array in zip(columns, parsed.arrays, strict=True)}
        | {
            "_key": _key_texts(keys),
            "_received_at": pa.array(np.full(len(keys), int(now * 1e6)), _INSTANT),
            "_timestamp": pa.array(timestamps_ms * 1000, _INSTANT, mask=is_unknown),
            "_partition": pa.array(metadata.partitions, pa.int64()),
            "_offset": pa.array(metadata.offsets),
            SAMPLING: pa.array(sampling, pa.int64()),
        }
    )


def _key_texts(keys: list[bytes | None]) -> pa.Array:
    try:
        return pa.array(keys, pa.binary()).cast(pa.string())
    except pa.ArrowInvalid:
        return pa.array(
            [key and key.decode(errors="backslashreplace") for key in keys], pa.string()
        )
