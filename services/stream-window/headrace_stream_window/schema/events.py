"""Turns a stream's messages into events: decodes them, infers columns, and parses into those."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from headrace_shared.kafka.batches import Headers
from headrace_shared.kafka.formats.decoder import Decoded, MessageDecoder
from headrace_shared.models.streams.columns import KeyPath, StreamColumn
from headrace_stream_window.schema.inference import InferredSchema, SchemaInferrer
from headrace_stream_window.schema.parsing import Parsed, Parser

EVENTS_OBSERVED = 10  # each second, so that a later inference has recent data

_REGISTRY_HEADER_BYTES = 5  # a zero, then the schema's id


@dataclass
class Events:
    arrays: dict[str, pa.Array]
    """The stream's columns, and the built-in columns that come from a message's contents."""
    is_row: npt.NDArray[np.bool_]
    """For each message, whether it has a row in `arrays`."""
    malformed: int = 0
    mistyped: int = 0
    mistyped_columns: frozenset[str] = frozenset()
    mixed_columns: frozenset[str] = frozenset()
    ignored_paths: frozenset[KeyPath] = frozenset()


class EventReader:
    """With neither frozen nor inferred columns, the first `read` that has an event infers them."""

    def __init__(
        self,
        frozen: list[StreamColumn] | None,
        inferred: InferredSchema | None,
        max_columns: int,
        decoder: MessageDecoder | None = None,
    ) -> None:
        self.inferred = inferred
        self.decoder = decoder
        self.saw_registry_framing = False
        self._max_columns = max_columns
        self.set_frozen_columns(frozen)

    @property
    def columns(self) -> list[StreamColumn] | None:
        return self.inferred.columns if self._frozen is None and self.inferred else self._frozen

    @property
    def ignored_fields(self) -> list[str]:
        return self._parser.ignored_fields

    def set_frozen_columns(self, frozen: list[StreamColumn] | None) -> None:
        """With None, uses the inferred columns, or infers them from the next events."""
        self._frozen = frozen
        self._parse_with(Parser(self.columns or []))
        self._inferrer = SchemaInferrer(self._max_columns, self.inferred)
        self._infers_next = self.columns is None

    def decode_with(self, decoder: MessageDecoder | None) -> None:
        """Closes the previous decoder. With None, every message is read as JSON."""
        if self.decoder:
            self.decoder.close()
        self.decoder = decoder

    def infer(self) -> None:
        """Infers columns from the events seen so far or, if there are none, from the next."""
        if self._inferrer.has_events:
            self.inferred = self._inferrer.inferred()
            self.set_frozen_columns(None)
        else:
            self._infers_next = True

    def read(
        self, values: Sequence[bytes], keys: Sequence[bytes | None], headers: Sequence[Headers]
    ) -> Events:
        """May wait for the registry, so call it in a thread. Leave out tombstones."""
        if not values:
            return self.no_events
        decoder = self.decoder
        decoded = decoder.decode(values, keys, headers) if decoder else Decoded(values, keys)
        parsed = self._parse(decoded.values)
        is_row, keys = np.ones(len(values), bool), decoded.keys
        if parsed.malformed:
            is_row[parsed.malformed] = False
            keys = list(compress(keys, is_row.tolist()))
        return Events(
            self._arrays(parsed, keys),
            is_row,
            malformed=len(parsed.malformed),
            mistyped=parsed.mistyped.total(),
            mistyped_columns=frozenset(parsed.mistyped_columns),
            # If an admin chose the type `text`, numbers in that column are expected.
            mixed_columns=frozenset(parsed.mixed_columns if self._frozen is None else ()),
            ignored_paths=self._parser.ignored_paths if keys else frozenset(),
        )

    def _parse_with(self, parser: Parser) -> None:
        self._parser = parser
        self.no_events = Events(self._arrays(parser.parse([]), []), np.empty(0, bool))

    def _arrays(self, parsed: Parsed, keys: Sequence[bytes | None]) -> dict[str, pa.Array]:
        names = (column.name for column in self.columns or [])
        return dict(zip(names, parsed.arrays, strict=True)) | {"_key": _key_texts(keys)}

    def _parse(self, messages: Sequence[bytes]) -> Parsed:
        if self._infers_next:
            self._inferrer.observe(messages)
            self.infer()
        parsed = self._parser.parse(messages)
        if self._frozen is None:
            if self._type_first_values(parsed):
                parsed = self._parser.parse(messages)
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
            self._parse_with(self._parser.with_columns(self.inferred.columns))
        return bool(first_values)

    def _observe(self, messages: Sequence[bytes], parsed: Parsed) -> None:
        """Misfits are oversampled, so each sample is weighted by the messages it represents."""
        fitting = [each for each in messages[-EVENTS_OBSERVED:] if each not in parsed.misfits]
        self._inferrer.observe(parsed.misfits, parsed.misfit_count)
        self._inferrer.observe(fitting, len(messages) - parsed.misfit_count)


def _key_texts(keys: Sequence[bytes | None]) -> pa.Array:
    try:
        return pa.array(keys, pa.binary()).cast(pa.string())
    except pa.ArrowInvalid:
        return pa.array(
            [key and key.decode(errors="backslashreplace") for key in keys], pa.string()
        )
