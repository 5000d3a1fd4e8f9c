"""Which of the rows that share a cursor's value have not been sent. No I/O."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

Key = tuple[str, ...]
"""The columns that identify a row. Empty for all of them."""


class Sent(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """The rows of one value that were sent."""

    digests: list[int]
    """In ascending order."""
    key: Key = ()
    """What the digests are of."""
    some_left: bool = False
    """A reading lacked some of them."""


@dataclass(frozen=True, slots=True)
class Recognised:
    sent: Sent
    """What to remember once the rows are stored."""
    new: Sequence[int] = ()
    """By their positions among the rows, as is `unclear`."""
    unclear: Sequence[int] = ()
    """Each is new, or is a row that was sent and has changed."""


def for_upsert(sent: Sent, digests: list[int]) -> Recognised:
    """The table tells rows apart itself, so whatever differs is sent."""
    return Recognised(Sent(sorted(digests)), _compare(sent.digests, digests)[0])


def for_append(sent: Sent, digests: list[int], key: Key, as_sent: list[int]) -> Recognised:
    """`digests` are of the columns in `key`, and `as_sent` of those in `sent.key`."""
    unknown, gone = _compare(sent.digests, as_sent)
    same_key = sent.key == key
    if not gone or (key and same_key):
        return Recognised(Sent(sorted(digests + gone), key), new=unknown)
    if not unknown:  # one that left may come back
        return Recognised(Sent(sorted(digests + gone * same_key), key, some_left=True))
    have_changed = len(unknown) == len(gone) and not sent.some_left
    return Recognised(Sent(sorted(digests), key), unclear=() if have_changed else unknown)


def _compare(known: list[int], seen: list[int]) -> tuple[list[int], list[int]]:
    """The positions of those that are not known, and the known ones that were not seen."""
    left, unknown = Counter(known), []
    for position, digest in enumerate(seen):
        if left[digest]:
            left[digest] -= 1
        else:
            unknown.append(position)
    return unknown, list(left.elements())
