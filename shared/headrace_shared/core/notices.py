"""Every notice that a result can carry, and its effect on `complete`.

A reply's `warnings` and `incomplete_reasons` both come from its notices, so they cannot disagree.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Literal, Self, TypeAlias

IncompleteReason = Literal[
    "hosts_missing",
    "truncated",
    "sampled",
    "skipped",
    "mistyped",
    "unwatched",
    "malformed",
    "values_lost",
    "ambiguous",
]
Effect: TypeAlias = Literal["note", "failure"] | IncompleteReason
"""`note`: the result is still right. `failure`: the run fails. Otherwise, why it is incomplete."""


class Code(StrEnum):
    """The manual's table of notices is generated from this one.

    A user with only `view` gets the meaning in place of a notice's text, so write a full sentence.
    """

    effect: Effect
    meaning: str

    def __new__(cls, code: str, effect: Effect = "note", meaning: str = "") -> Self:
        member = str.__new__(cls, code)
        member._value_, member.effect, member.meaning = code, effect, meaning
        return member

    # Missing rows
    HOST_MISSING = auto(), "hosts_missing", "A host did not answer, or a check skipped it."
    MEMBERS_UNLISTED = auto(), "hosts_missing", "The query that lists the members is not complete."
    MEMBERS_UNREACHABLE = auto(), "hosts_missing", "An outage left the members unknown."
    MORE_ROWS = auto(), "truncated", "Reading stopped at `max_rows` or at a memory cap."
    MORE_PAGES = auto(), "truncated", "The server has more rows, pages or buckets than it sent."
    INPUT_TRUNCATED = auto(), "failure", "`summarise` or a join would have read only some rows."
    PART_SKIPPED = auto(), "skipped", "Some of a server's shards, nodes or keys were not read."
    SHARD_REPEATED = auto(), "failure", "Two hosts returned the same shard of a cluster."
    NO_ROWS = auto(), "note", "There were no rows to read or to compare."
    TOO_FEW_ROWS = auto(), "note", "A check's source gave fewer rows than `min_rows`."

    # Comparisons
    DIFFERENCES_OMITTED = auto(), "truncated", "Only some of a check's rows fit. Counts are exact."
    ROWS_NOT_FETCHED = auto(), "truncated", "A check compared this source without fetching it."
    CHANGED_WHILE_READ = auto(), "ambiguous", "A source's rows changed between its two scans."
    SNAPSHOT_NOT_HELD = auto(), "note", "Some hosts of a large fleet were scanned in two snapshots."

    # Values
    VALUES_LOST = auto(), "values_lost", "Some values did not fit, and became null or changed."
    VALUE_CUT = auto(), "values_lost", "The server truncated a value at one of its own limits."
    SERVER_WARNING = auto(), "values_lost", "The database warned that it misread or lost a value."
    SERVER_NOTE = auto(), "note", "The server sent a message that does not affect the rows."
    ESTIMATED = auto(), "sampled", "A figure is an estimate."
    NULLED_AS_ASKED = auto(), "note", "A step set values to null, as the source asks it to."
    DECIMAL_DIVIDED = auto(), "note", "Dividing decimals gave a float or a rounded decimal."
    NEEDS_COMBINE = auto(), "note", "`summarise` reuses per-host figures where `combine` is needed."
    TWO_READINGS = auto(), "ambiguous", "A column's values can be interpreted in several ways."
    TIME_ZONES_DIFFER = auto(), "ambiguous", "Hosts, or parts of a query, use different time zones."

    # Columns
    COLUMN_RENAMED = auto(), "note", "A column was renamed, or is spelled differently."
    COLUMN_WIDENED = auto(), "note", "A column was given a wider type to hold all of its values."
    COLUMN_NOT_FOUND = auto(), "note", "A column named in `columns` is in no row, so it is null."
    COLUMNS_UNKNOWN = auto(), "note", "The columns are unknown, because there are no rows."
    SECRET_COLUMN = auto(), "note", "A member query's column was left out, as it may hold a secret."
    COLUMN_ABSENT = auto(), "note", "Some hosts lack a column, so it is null in their rows."
    ABSENT_COLUMN_READ = auto(), "values_lost", "The result uses a column that some hosts lack."
    KEPT_AS_TEXT = auto(), "note", "A column is text or json, as no other type fits all its values."
    FINE_TIMES = auto(), "note", "A column is text, to keep precision finer than a microsecond."
    OWN_ORDER = auto(), "note", "A text column, such as an enum, has its own sort order."
    COMPARED_AS_TEXT = auto(), "ambiguous", "Non-text values were sorted or compared as text."
    NUMBERS_AS_TEXT = auto(), "note", "A numeric column is text, as no number type can hold it."
    NUMBERS_COMPARED_AS_TEXT = auto(), "failure", "SQL would have compared numbers as text."

    # Files
    FILE_LAYOUT = auto(), "note", "Headrace detected a file's sheet, header, encoding or format."
    ROWS_LEFT_OUT = auto(), "note", "Rows that are not data, such as a totals row, were left out."
    READ_AS_NULL = auto(), "note", "A common placeholder, such as `n/a`, was read as null."
    TWO_LAYOUTS = auto(), "ambiguous", "A file's header, table or encoding is ambiguous."
    ROWS_MALFORMED = auto(), "malformed", "Some rows of a file or an external table are unreadable."

    # A check's history
    HISTORY_RESTARTED = auto(), "note", "The check's history began again: every difference is new."
    HISTORY_FULL = auto(), "note", "There were too many differences to remember them all."
    HISTORY_UNAVAILABLE = auto(), "note", "The check's history could not be read or stored."

    # Streams
    EVENTS_SAMPLED = auto(), "sampled", "The window or the rollup kept only some of the events."
    EVENTS_SKIPPED = auto(), "skipped", "Messages were skipped, or the topic cannot be read."
    EVENTS_MALFORMED = auto(), "malformed", "Messages could not be decoded."
    VALUES_MISTYPED = auto(), "mistyped", "Values that do not fit their column's type are null."
    TIME_UNWATCHED = auto(), "unwatched", "The stream was not consuming for part of the period."
    STREAM_NOTE = auto(), "note", "The stream has a warning that does not affect the result."


WHEN_READ = {Code.COLUMN_ABSENT: Code.ABSENT_COLUMN_READ}
"""The code that replaces a column's note once something is computed from the column."""
WHEN_COMPARED = {
    Code.KEPT_AS_TEXT: Code.COMPARED_AS_TEXT,
    Code.FINE_TIMES: Code.COMPARED_AS_TEXT,
    Code.NUMBERS_AS_TEXT: Code.NUMBERS_COMPARED_AS_TEXT,
}
"""The code that replaces it once the column is sorted or compared as text."""
WHEN_ORDERED = WHEN_COMPARED | {Code.OWN_ORDER: Code.COMPARED_AS_TEXT}


@dataclass(frozen=True)
class Notice:
    code: Code
    text: str
    """The cause and, unless it is a note, how to fix it. Empty if it needs no warning."""
    column: str | None = None
    """The column it concerns. The notice is dropped if nothing reads or returns that column."""


Warn: TypeAlias = Callable[[Code, str], None]
"""Takes the end of a sentence that starts with a column's name."""


def warn_about(column: str, notices: list[Notice]) -> Warn:
    def warn(code: Code, predicate: str) -> None:
        notice = Notice(code, predicate and f"Column '{column}' {predicate}.", column)
        if notice not in notices:
            notices.append(notice)

    return warn


def warnings_of(notices: Iterable[Notice]) -> list[str]:
    return list(dict.fromkeys(notice.text for notice in notices if notice.text))


def warning_codes_of(notices: Iterable[Notice]) -> list[str]:
    return list(dict.fromkeys(notice.code.value for notice in notices if notice.text))


def reasons_of(notices: Iterable[Notice]) -> list[IncompleteReason]:
    effects = dict.fromkeys(notice.code.effect for notice in notices)
    return [effect for effect in effects if effect != "note" and effect != "failure"]


def first_failure(notices: Iterable[Notice]) -> Notice | None:
    return next((notice for notice in notices if notice.code.effect == "failure"), None)


def name_hosts(hosts: Iterable[str], at_most: int = 5) -> str:
    """Lists the first few hosts for a message, and counts the rest."""
    distinct = list(dict.fromkeys(hosts))
    more = len(distinct) - at_most
    return ", ".join(distinct[:at_most]) + (f" and {more:,} more" if more > 0 else "")
