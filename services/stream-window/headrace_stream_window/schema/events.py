"""Turns a stream's messages into events: decodes them, infers columns, and parses into those."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from headrace_shared.kafka.batches import Headers
from headrace_shared.kafka.formats.decoder import Decoded, MessageDecoder
from headrace_shared.kafka.headers import headers_json
from headrace_shared.models.results import Failure
from headrace_shared.models.streams.columns import KeyPath, StreamColumn, by_reference, leaves
from headrace_stream_window.schema.additions import Proposal, added_columns, with_additions
from headrace_stream_window.schema.decoding import DecodingBudget, arrays_within, decode_within
from headrace_stream_window.schema.inference import InferredSchema, SchemaInferrer
from headrace_stream_window.schema.parsing import Parsed, Parser

EVENTS_OBSERVED = 10  # each second, so that a later inference has recent data
MAX_PROBLEM_CHARACTERS = 500
MALFORMED_EXAMINED = 100


@dataclass
class Events:
    arrays: dict[str, pa.Array]
    """The stream's columns, and the built-in columns that come from a message's contents."""
    is_row: npt.NDArray[np.bool_]
    """For each message, whether it has a row in `arrays`."""
    malformed: int = 0
    problem: str | None = None
    """Why one of the malformed messages cannot be read, as a clause."""
    skipped: int = 0
    """Messages that may be sound: they came during `outage`, or their JSON did not fit."""
    outage: Failure | None = None
    mistyped: int = 0
    mistyped_columns: frozenset[str] = frozenset()
    doubtful_columns: frozenset[str] = frozenset()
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
        known = self.inferred if frozen is None else None
        self._inferrer = SchemaInferrer(self._max_columns + len(list(leaves(frozen or []))), known)
        self._infers_next = self.columns is None

    def decode_with(self, decoder: MessageDecoder | None) -> None:
        """Closes the previous decoder. With None, every message is read as JSON."""
        if self.decoder:
            self.decoder.close()
        self.decoder = decoder

    def infer(self) -> Proposal:
        """Infers columns from the events seen so far or, if there are none, from the next.

        Frozen columns stay as they are, and the result only proposes additions to them.
        """
        if self._frozen is not None:
            return with_additions(self._frozen, self._inferrer.inferred().columns)
        before = self.columns or []
        if self._inferrer.has_events:
            self.inferred = self._inferrer.inferred()
            self.set_frozen_columns(None)
        else:
            self._infers_next = True
        return Proposal(self.columns or [], added_columns(before, self.columns or []))

    def read(
        self,
        values: Sequence[bytes],
        keys: Sequence[bytes | None],
        headers: Sequence[Headers],
        budget: DecodingBudget | None = None,
    ) -> Events:
        """May wait for the registry, so call it in a thread. Leave out tombstones."""
        if not values:
            return self.no_events
        decoded, decoder = Decoded(values, keys), self.decoder
        if decoder and not decoder.reads_only_json:
            if events := self._read_without_json(decoder, values, keys, headers, budget):
                return events
            decoded = decode_within(budget, decoder, values, keys, headers)
        parsed = self._parse(decoded)
        problems = decoded.problems
        if decoder and decoder.reads_only_json and (some := parsed.malformed[:MALFORMED_EXAMINED]):
            # Plain JSON bypasses the decoder, for speed, but it can tell what setting is missing.
            problems = decoder.decode(
                [values[at] for at in some], [None] * len(some), [headers[at] for at in some]
            ).problems
        is_row, keys = np.ones(len(values), bool), decoded.keys
        if parsed.malformed:  # including those that were not decoded, which are empty
            is_row[parsed.malformed] = False
            keys, headers = list(compress(keys, is_row)), list(compress(headers, is_row))
        skipped = {*decoded.waiting, *(budget.oversized + budget.no_memory if budget else ())}
        malformed = len(parsed.malformed) - len(skipped)
        problem = next(iter(problems.values()), parsed.problem or "the message is empty")
        outage = decoded.outage if decoded.waiting else None
        return Events(
            self._arrays(parsed.arrays, keys, headers),
            is_row,
            malformed=malformed,
            problem=problem[:MAX_PROBLEM_CHARACTERS] if malformed else None,
            skipped=len(skipped),
            outage=Failure(code=outage.code, detail=outage.detail) if outage else None,
            mistyped=parsed.mistyped.total(),
            mistyped_columns=frozenset(parsed.mistyped_columns),
            doubtful_columns=self._columns_of(
                set().union(*decoded.unchanged.values(), *decoded.doubtful.values())
            ),
            # If an admin chose the type `text`, numbers in that column are expected.
            mixed_columns=frozenset(parsed.mixed_columns if self._frozen is None else ()),
            ignored_paths=self._parser.ignored_paths if keys else frozenset(),
        )

    def _read_without_json(
        self,
        decoder: MessageDecoder,
        values: Sequence[bytes],
        keys: Sequence[bytes | None],
        headers: Sequence[Headers],
        budget: DecodingBudget | None,
    ) -> Events | None:
        if not budget or self._infers_next or not self.columns:
            return None
        if not (arrays := arrays_within(budget, decoder, values, keys, headers, self.columns)):
            return None
        last = slice(-EVENTS_OBSERVED, None)
        observed = decoder.decode(values[last], keys[last], headers[last])
        budget.expect(observed.values, len(values))  # one damaged message sends all through JSON
        self._observe_schemas(observed)
        self._inferrer.observe(observed.values, len(values))
        return Events(
            self._arrays(arrays, keys, headers),
            np.ones(len(values), bool),
            ignored_paths=self._parser.ignored_paths,
        )

    def _columns_of(self, fields: set[str]) -> frozenset[str]:
        columns = [each for each in self.columns or [] if fields and each.keys[0] in fields]
        return frozenset(by_reference(columns))

    def _parse_with(self, parser: Parser) -> None:
        self._parser = parser
        self.no_events = Events(self._arrays(parser.parse([]).arrays, [], []), np.empty(0, bool))

    def _arrays(
        self, own: list[pa.Array], keys: Sequence[bytes | None], headers: Sequence[Headers]
    ) -> dict[str, pa.Array]:
        names = (column.name for column in self.columns or [])
        arrays = dict(zip(names, own, strict=True)) | {"_key": _key_texts(keys)}
        if "_headers" not in map(str.lower, arrays):
            arrays["_headers"] = _header_documents(headers)
        return arrays

    def _parse(self, decoded: Decoded) -> Parsed:
        messages = decoded.values
        if self._infers_next:
            self._observe_schemas(decoded)
            self._inferrer.observe(messages)
            self.infer()
        parsed = self._parser.parse(messages, decoded.schemas)
        if self._frozen is None and self._type_first_values(parsed, decoded):
            parsed = self._parser.parse(messages, decoded.schemas)
        self._observe_schemas(decoded)
        self._observe(messages, parsed)
        return parsed

    def _observe_schemas(self, decoded: Decoded) -> None:
        for schema in decoded.schemas:
            self._inferrer.observe_schema(schema.columns)

    def _type_first_values(self, parsed: Parsed, decoded: Decoded) -> bool:
        """Gives a type to each always-null field that now has a value. Returns whether any did."""
        first_values = {
            path: values.storage.drop_null().to_pylist()
            for path in sorted(self.inferred.untyped if self.inferred else ())
            if (values := parsed.by_path[path]).null_count < len(values)
        }
        if first_values:
            # Use a fresh inferrer: other changes of type wait until an admin asks for them.
            inferrer = SchemaInferrer(self._max_columns, self.inferred)
            for schema in decoded.schemas:
                inferrer.observe_schema(schema.columns, only=first_values)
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


def _header_documents(headers: Sequence[Headers]) -> pa.Array:
    if any(headers):
        texts = pa.array(map(headers_json, headers), pa.string(), size=len(headers))
    else:
        texts = pa.repeat("{}", len(headers))
    return texts.cast(pa.json_())


def _key_texts(keys: Sequence[bytes | None]) -> pa.Array:
    try:
        return pa.array(keys, pa.binary()).cast(pa.string())
    except pa.ArrowInvalid:
        return pa.array(
            [key and key.decode(errors="backslashreplace") for key in keys], pa.string()
        )
