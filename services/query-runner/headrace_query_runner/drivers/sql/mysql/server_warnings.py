"""Turns MySQL's warnings into notices. Some are harmless, but others mean that a value is wrong."""

from collections.abc import Sequence
from typing import Any

from headrace_shared.core.notices import Code, Notice

# Any other number may mean that a value is wrong.
_CODES = {
    # Cut by group_concat_max_len or max_allowed_packet
    **dict.fromkeys((1260, 1301), Code.VALUE_CUT),
    # Stopped by a limit on rows examined or on recursion
    1931: Code.MORE_PAGES,
    # Division by zero and an undefined logarithm, for which null is the correct result
    **dict.fromkeys((1365, 3020), Code.SERVER_NOTE),
    # Deprecated syntax, and aliases of character sets
    **dict.fromkeys((1287, 1681, 3005, 3719, 3720, 3778), Code.SERVER_NOTE),
    # Indexes and optimizer hints that were not used
    **dict.fromkeys((1064, 1739, 3126, 3127, 3128, 3170), Code.SERVER_NOTE),
}
_MAX_WARNING_COUNT = 65_535
_UNLISTED = (
    "The database gave more warnings than it lists, so one of a misread value may be among them. "
    "Remove their cause, as `x / nullif(y, 0)` does for a division by zero."
)


def notices_of(listed: Sequence[tuple[Any, ...]], count: int) -> list[Notice]:
    """`listed` is the result of `show warnings`, and `count` is the server's own count."""
    first_of_each = {number: text for level, number, text in listed[::-1] if level != "Note"}
    notices = [
        Notice(_CODES.get(number, Code.SERVER_WARNING), f"The database warned: {text}")
        for number, text in reversed(first_of_each.items())
    ]
    are_harmless = all(notice.code is Code.SERVER_NOTE for notice in notices)
    if are_harmless and (count > len(listed) or count == _MAX_WARNING_COUNT):
        notices.append(Notice(Code.SERVER_WARNING, _UNLISTED))
    return notices
