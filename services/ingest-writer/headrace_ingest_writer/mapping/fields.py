"""Finding fields in messages, by key or by dotted path, without reading their values."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec import Raw

from headrace_shared.kafka.decoding import NULL, ObjectDecoder

Cells = list[Raw]
"""One field of each message, as JSON text. A field that is absent is null."""


class Fields:
    def __init__(self, paths: Collection[str], *, refuse_others: bool = False) -> None:
        self._paths = paths
        inner_paths = defaultdict(set)
        for path in paths:
            head, dot, rest = path.partition(".")
            if dot:
                inner_paths[head].add(rest)
        self._inner = {head: Fields(rests) for head, rests in inner_paths.items()}
        self._keys = {*paths, *inner_paths}
        types = dict.fromkeys(self._keys, Raw)
        self._decoder = ObjectDecoder(types, refuse_other_keys=refuse_others)

    def find(
        self, messages: Sequence[bytes | Raw]
    ) -> tuple[dict[str, Cells], dict[int, Exception]]:
        """Each path's cells, and by position the messages that are not acceptable objects."""
        objects, errors = self._decoder.decode(messages)
        cells = {key: self._decoder.values(objects, key) for key in self._keys}
        found = {path: cells[path] for path in self._paths}
        for head, inner in self._inner.items():
            for rest, nested in inner.find(cells[head])[0].items():
                path = f"{head}.{rest}"
                found[path] = _literal_first(cells[path], nested)
        return found, errors


def _literal_first(literal: Cells, nested: Cells) -> Cells:
    """A key that itself contains dots wins over the path, even when it holds null."""
    return [deep if flat is NULL else flat for flat, deep in zip(literal, nested, strict=True)]
