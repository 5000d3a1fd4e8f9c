"""A running stream's window and unsaved minutes, and how flushes and edits change them. No I/O."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from headrace_shared.core.notices import Code, Notice
from headrace_shared.core.settings import MB
from headrace_shared.kafka.formats.debezium.hint import envelope_hint
from headrace_shared.kafka.formats.decoder import MessageDecoder
from headrace_shared.models.connections.kafka import KafkaConnection
from headrace_shared.models.results import Failure
from headrace_shared.models.streams.encoding import Encoding
from headrace_shared.models.streams.stream import Stream
from headrace_stream_window.fill.examples import Examples, examples_budget
from headrace_stream_window.fill.timeline import PastSecond
from headrace_stream_window.rollups.minute import Minute
from headrace_stream_window.rollups.plan import plans_for
from headrace_stream_window.rollups.steps import KEPT_MINUTES
from headrace_stream_window.schema.additions import Proposal
from headrace_stream_window.schema.events import EventReader
from headrace_stream_window.schema.inference import InferredSchema
from headrace_stream_window.schema.retyping import only_untyped_fields_changed
from headrace_stream_window.settings import StreamWindowSettings
from headrace_stream_window.streams.decoding_status import DecodingStatus
from headrace_stream_window.streams.flusher import Flusher, PastFlusher
from headrace_stream_window.streams.memory import MemoryShare
from headrace_stream_window.streams.snapshot import Snapshot
from headrace_stream_window.topic.reader import Fetched
from headrace_stream_window.window.buffer import WindowBuffer
from headrace_stream_window.window.seconds import Counts, Second
from headrace_stream_window.window.sizing import Budget

ROWS_FRACTION = 3 / 4  # of a stream's memory; the rest is for summaries and partly used blocks


class StreamState:
    """Call its methods from one thread at a time. `snapshot` may be read from any."""

    def __init__(
        self,
        stream: Stream,
        inferred: InferredSchema | None,
        share: MemoryShare,
        settings: StreamWindowSettings,
    ) -> None:
        self._stream = stream
        self._share = share
        self._settings = settings
        self._max_lag_seconds = int(settings.stream_max_lag_seconds)
        self._reader = EventReader(stream.columns, inferred, settings.stream_max_columns)
        self._flusher = Flusher(self._reader, share, settings)
        self._past_flusher = PastFlusher(self._reader, share, settings)
        self._filled_events = 0
        self._fill_refusal: str | None = None
        self._columns = self._reader.columns
        self._plans = plans_for(stream.rollups, self._columns)
        self._buffer = WindowBuffer()
        self._minutes: list[Minute] = []
        self._counts = Counts()
        self._read_at: float | None = None
        self._flushed_at = 0.0
        self._covered_until: int | None = None
        self._failure: Failure | None = None
        self._decoding = DecodingStatus()
        self._was_short_of_memory = False
        self._publish()

    def flush(self, fetched: Fetched, now: float) -> None:
        elapsed = 0 if self._read_at is None else max(int(now) - int(self._read_at), 0)
        seconds = max(min(elapsed, self._max_lag_seconds), 1)
        second = self._flush_with(self._flusher, fetched, seconds, now)
        if fetched.has_break:
            self._fill_refusal = "the topic was recreated or truncated"
        if fetched.fetches or not fetched.failure:
            self._read_at = now
        self._flushed_at, self._failure = now, fetched.failure
        second = replace(second, covered_seconds=self._advance_coverage(fetched, now))
        self._counts = Counts.total(self._counts, second.counts)
        self._decoding = self._decoding.after(second)
        self._buffer.add(second)
        self._add_to_minute(second)
        self._trim(now)
        self._publish()

    def fill(self, seconds: Iterable[PastSecond], decoder: MessageDecoder) -> None:
        """Adds events from before the wake to the window alone. `decoder` has their schemas."""
        with self._decoding_with(decoder):
            for past in seconds:
                self._add_past(past)
        self._trim(self._flushed_at)
        self._publish()

    def infer_from(self, examples: Examples, decoder: MessageDecoder) -> None:
        """Only if there are no columns yet. The examples are not stored or counted."""
        if self._reader.columns is None:
            with self._decoding_with(decoder):
                self._reader.read(*examples, examples_budget())
            self._reset_if_columns_changed()
            self._publish()

    def add_minutes(self, minutes: list[Minute], matches_after: int) -> None:
        """Closed minutes, with which the rollups match the window after that second."""
        self._minutes = minutes + self._minutes
        self._buffer.matches_rollups_after = matches_after
        self._publish()

    def edit(self, stream: Stream, now: float) -> None:
        before, self._stream = self._stream, stream
        if stream.on_wake != "fill":
            self._fill_refusal = "`on_wake` was changed"
        if stream.columns != before.columns:
            self._reader.set_frozen_columns(stream.columns)
        self._reset_if_columns_changed()
        if stream.rollups != before.rollups:
            self._plans = plans_for(stream.rollups, self._columns)
            if self._open_minute:
                self._open_minute.add_plans(self._plans)
        self._trim(now)
        self._publish()

    def connect(self, connection: KafkaConnection) -> None:
        """Call it before the first flush that has messages, and after each edit."""
        decoder = self._reader.decoder
        encoding = Encoding(format=self._stream.format, envelope=self._stream.envelope)
        if not decoder or (decoder.connection, decoder.encoding) != (connection, encoding):
            self._reader.decode_with(MessageDecoder(connection, encoding, self._stream.topic))
            self._decoding = DecodingStatus()

    def disconnect(self) -> None:
        self._reader.decode_with(None)

    def infer(self) -> Proposal:
        proposal = self._reader.infer()
        self._reset_if_columns_changed()
        self._publish()
        return proposal

    def close(self) -> None:
        for minute in self._minutes:
            minute.is_closed = True

    @property
    def _open_minute(self) -> Minute | None:
        return self._minutes[-1] if self._minutes and not self._minutes[-1].is_closed else None

    @property
    def _budget(self) -> Budget:
        fair_bytes = int(self._share.window.fair_limit() * ROWS_FRACTION)
        nbytes = min(self._settings.stream_window_mb * MB, fair_bytes)
        return Budget(self._stream.row_budget, nbytes, self._stream.max_events_per_second)

    @contextmanager
    def _decoding_with(self, decoder: MessageDecoder) -> Iterator[None]:
        live_decoder, self._reader.decoder = self._reader.decoder, decoder
        try:
            yield
        finally:
            self._reader.decoder = live_decoder

    def _flush_with(self, flusher: Flusher, fetched: Fetched, seconds: float, at: float) -> Second:
        inferred, budget = self._reader.inferred, self._budget
        with self._share.decompressed.released_on_exit():
            second = flusher.flush(fetched, budget, self._stream.sample_by, seconds=seconds, now=at)
        if budget.nbytes < self._settings.stream_window_mb * MB:
            self._was_short_of_memory |= flusher.is_sampling_for_size
        if inferred and inferred is not self._reader.inferred:
            self._keep_rows_if_possible(inferred)
        self._reset_if_columns_changed()
        return second

    def _add_past(self, past: PastSecond) -> None:
        second = Second(past.at, 0)
        if has_messages := bool(past.fetched.fetches or past.fetched.skipped):
            second = self._flush_with(self._past_flusher, past.fetched, past.fraction, past.at)
        if self._fill_refusal:
            return
        if has_messages or past.covered_seconds:
            second = replace(second, is_filled=True, filled_minute=past.minute)
            self._buffer.add_past(replace(second, covered_seconds=past.covered_seconds))
        self._buffer.reach_back_to(past.complete_after)
        self._counts = Counts.total(self._counts, second.counts)
        self._decoding = self._decoding.with_past(second)
        self._filled_events += second.counts.events

    def _trim(self, now: float) -> None:
        self._buffer.trim(self._budget, now)
        limit = self._share.window.fair_limit()
        summary_bytes = self._fit_minutes(limit // 2)
        room = limit - min(summary_bytes, limit // 2)
        if self._buffer.memory_bytes > room:
            self._buffer.shrink_to(room)
            self._was_short_of_memory = True
        # The minutes and the window share the newest rows, so count only the larger of the two.
        row_bytes = sum(minute.row_bytes for minute in self._minutes)
        self._share.window.held_bytes = max(self._buffer.memory_bytes, row_bytes) + summary_bytes

    def _fit_minutes(self, limit: int) -> int:
        """Returns the size of the summaries. Closed minutes pile up while the database is down."""
        if sum(minute.row_bytes for minute in self._minutes) > limit:
            self.close()
            for minute in self._minutes:
                minute.partials()  # releases its rows
        summary_bytes = sum(minute.summary_bytes for minute in self._minutes)
        for minute in self._minutes[:-2]:  # the last two may be being saved right now
            if summary_bytes > limit and minute.summary_bytes:
                summary_bytes -= minute.summary_bytes
                minute.drop_summaries()
                self._was_short_of_memory = True
        return summary_bytes

    def _advance_coverage(self, fetched: Fetched, now: float) -> int:
        """Returns the number of seconds that this flush covers."""
        if fetched.failure:
            return 0
        if self._covered_until is None:
            # Messages from earlier in this second were not read.
            self._covered_until = self._buffer.complete_after = math.ceil(now)
            self._buffer.matches_rollups_after, self._past_flusher.woke_at = math.ceil(now), now
        elapsed = max(int(now) - self._covered_until, 0)
        self._covered_until += elapsed
        # Messages older than the lag limit were skipped, so their time is not covered.
        return 0 if fetched.has_break else min(elapsed, self._max_lag_seconds)

    def _keep_rows_if_possible(self, before: InferredSchema) -> None:
        """The window keeps its rows when a field that was always null gets a type."""
        after, has_changed = self._reader.inferred, self._reader.columns != self._columns
        if has_changed and after and only_untyped_fields_changed(before, after):
            self._buffer.rewrite(self._flusher.retyped)
            self._replan()

    def _reset_if_columns_changed(self) -> None:
        if self._reader.columns == self._columns:
            return
        if self._columns is not None or self._counts.kept:
            # Old rows would look like events that really had no value for the new columns.
            after = self._buffer.complete_after
            self._buffer = WindowBuffer(after and max(after, int(self._flushed_at)))
            if after or self._counts.kept:
                self._fill_refusal = "an edit or an inference emptied the window"
            self.close()
        self._replan()

    def _replan(self) -> None:
        self._columns = self._reader.columns
        self._plans = plans_for(self._stream.rollups, self._columns)
        if self._open_minute:
            self._open_minute.rewrite(self._plans, self._flusher.retyped)

    def _add_to_minute(self, second: Second) -> None:
        number, seconds_in = divmod(int(second.at), 60)
        minutes = [minute for minute in self._minutes if not minute.is_stored][-KEPT_MINUTES:]
        is_open = bool(minutes) and not minutes[-1].is_closed
        # A flush early in a minute may also cover the last seconds of the previous one.
        if earlier := max(second.covered_seconds - seconds_in - 1, 0):
            second = replace(second, covered_seconds=second.covered_seconds - earlier)
            if is_open and minutes[-1].number == number - 1:
                minutes[-1].add(Second(second.at, earlier))
            else:
                minutes.insert(0, Minute.of(number - 1, self._plans, [Second(second.at, earlier)]))
        if not is_open or minutes[-1].number != number:
            self.close()
            minutes.append(Minute(number, self._plans))
        minutes[-1].add(second)
        self._minutes = minutes

    def _publish(self) -> None:
        self.snapshot = Snapshot(
            columns=self._columns,
            inferred=self._reader.inferred,
            is_frozen=self._stream.columns is not None,
            empty_rows=self._flusher.empty_rows,
            plans=self._plans,
            buffer=self._buffer.copy(),
            minutes=tuple(self._minutes),
            counts=self._counts,
            read_at=self._read_at,
            covered_until=self._covered_until,
            max_lag_seconds=self._settings.stream_max_lag_seconds,
            failure=self._failure,
            decoding=self._decoding,
            ignored_fields=self._reader.ignored_fields,
            notices=list(self._notices()),
            fills=self._stream.on_wake == "fill",
            fill_goal=max(
                int(self._flushed_at) - self._buffer.length_seconds, self._buffer.dropped_until
            ),
            fill_refusal=self._fill_refusal,
            filled_events=self._filled_events,
        )

    def _notices(self) -> Iterator[Notice]:
        if self._columns is not None:
            for plan in self._plans.values():
                yield from plan.notices
        yield from self._decoding.notices()
        if not self._stream.columns and (hint := envelope_hint(self._stream, self._columns or [])):
            yield Notice(Code.STREAM_NOTE, hint)
        flushers = self._flusher, self._past_flusher
        if any(each.saw_oversized for each in flushers):
            yield Notice(
                Code.EVENTS_SKIPPED,
                f"Messages over {self._settings.stream_max_message_kb:,} KB were skipped. "
                "To read them, raise HEADRACE_STREAM_MAX_MESSAGE_KB.",
            )
        if self._was_short_of_memory or any(each.was_short_of_memory for each in flushers):
            yield Notice(
                Code.STREAM_NOTE,
                "The stream was sampled, or its window shortened, to fit its share of memory. "
                "To keep more, add a replica or raise HEADRACE_STREAM_MEMORY_MB.",
            )
