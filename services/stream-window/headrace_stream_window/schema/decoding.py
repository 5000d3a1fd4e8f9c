"""Decodes messages a few at a time, as their JSON may be many times larger than they are."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from operator import is_not, length_hint

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from headrace_shared.kafka.batches import Headers
from headrace_shared.kafka.formats.decoder import Decoded, MessageDecoder
from headrace_shared.models.streams.columns import StreamColumn

CHUNK_BYTES = 64 * 1024
ARROW_CHUNK_MESSAGES = 1024
JSON_OVERHEAD_BYTES = 50  # the Python object that holds one message's JSON


@dataclass
class DecodingBudget:
    """Limits the JSON that one batch is decoded to, and records what did not fit."""

    max_message_bytes: int
    reserve: Callable[[int], int]
    """Takes the bytes wanted for the batch's JSON so far, and returns the bytes granted."""
    oversized: list[int] = field(default_factory=list)
    no_memory: list[int] = field(default_factory=list)
    wanted_bytes: int = 0
    """The size of the JSON, including that of the messages in `no_memory`."""
    _held_bytes: int = 0

    def expect(self, examples: Sequence[bytes], count: int) -> None:
        """Estimates `wanted_bytes` for `count` messages that were read with no JSON."""
        self.wanted_bytes = count * (sum(map(len, examples)) // len(examples) + JSON_OVERHEAD_BYTES)

    def left_out(self, sizes: list[int], first: int) -> list[int]:
        """Takes the sizes of the messages from position `first`, and reserves those that fit."""
        wanted = self._held_bytes + sum(sizes) + len(sizes) * JSON_OVERHEAD_BYTES
        granted = self.reserve(wanted)
        if granted >= wanted and max(sizes) <= self.max_message_bytes:
            self.wanted_bytes += wanted - self._held_bytes
            self._held_bytes = wanted
            return []
        left_out = []
        for position, size in enumerate(sizes, first):
            nbytes = size and size + JSON_OVERHEAD_BYTES
            if size > self.max_message_bytes:
                self.oversized.append(position)
                left_out.append(position)
                continue
            self.wanted_bytes += nbytes
            if size and self._held_bytes + nbytes > granted:
                self.no_memory.append(position)
                left_out.append(position)
            else:
                self._held_bytes += nbytes
        return left_out


def decode_within(
    budget: DecodingBudget | None,
    decoder: MessageDecoder,
    values: Sequence[bytes],
    keys: Sequence[bytes | None],
    headers: Sequence[Headers],
) -> Decoded:
    """A message that does not fit `budget` is left empty, and is listed there."""
    if budget is None:
        return decoder.decode(values, keys, headers)
    texts, key_texts = list[bytes](), list[bytes | None]()
    whole = Decoded(texts, key_texts)
    for chunk in _chunks(values, keys):
        part = decoder.decode(values[chunk], keys[chunk], headers[chunk])
        texts += part.values
        key_texts += part.keys
        _add_findings(whole, part, chunk.start)
        sizes = _new_bytes(values[chunk], part.values) + _new_bytes(keys[chunk], part.keys)
        if sizes.any():
            for position in budget.left_out(sizes.tolist(), chunk.start):
                texts[position], key_texts[position] = b"", None
    return whole


def arrays_within(
    budget: DecodingBudget,
    decoder: MessageDecoder,
    values: Sequence[bytes],
    keys: Sequence[bytes | None],
    headers: Sequence[Headers],
    columns: list[StreamColumn],
) -> list[pa.Array] | None:
    """An array for each column. None unless every message can skip JSON, and they all fit."""
    chunks, nbytes = [], 0
    for first in range(0, len(values), ARROW_CHUNK_MESSAGES):
        chunk = slice(first, first + ARROW_CHUNK_MESSAGES)
        arrays = decoder.decode_to_arrow(values[chunk], keys[chunk], headers[chunk], columns)
        nbytes += sum(array.get_total_buffer_size() for array in arrays or ())
        if not arrays or budget.reserve(nbytes) < nbytes:
            return None
        chunks.append(arrays)
    return list(map(pa.concat_arrays, zip(*chunks, strict=True)))


def _chunks(values: Sequence[bytes], keys: Sequence[bytes | None]) -> Iterator[slice]:
    sizes = _sizes(values) + _sizes(keys) + JSON_OVERHEAD_BYTES
    starts = np.flatnonzero(np.diff((np.cumsum(sizes) - sizes) // CHUNK_BYTES, prepend=-1))
    return (slice(*bounds) for bounds in pairwise([*starts.tolist(), len(values)]))


def _sizes(parts: Sequence[bytes | None]) -> npt.NDArray[np.int64]:
    return np.fromiter(map(length_hint, parts), np.int64, len(parts))  # 0 for None


def _new_bytes(
    given: Sequence[bytes | None], decoded: Sequence[bytes | None]
) -> npt.NDArray[np.int64]:
    """What was passed on unchanged takes no more memory."""
    if decoded == given:
        return np.zeros(len(given), np.int64)
    return np.where(np.fromiter(map(is_not, given, decoded), bool, len(given)), _sizes(decoded), 0)


def _add_findings(whole: Decoded, part: Decoded, first: int) -> None:
    for schema, positions in part.schemas.items():
        whole.schemas.setdefault(schema, []).extend([first + each for each in positions])
    whole.problems |= {first + each: problem for each, problem in part.problems.items()}
    whole.unchanged |= {first + each: fields for each, fields in part.unchanged.items()}
    whole.doubtful |= {first + each: fields for each, fields in part.doubtful.items()}
    whole.waiting += [first + each for each in part.waiting]
    whole.outage = part.outage or whole.outage
