"""How hosts compare text, and how the merge can compare it in the same way.

A collation's name says little: `en_US.UTF-8` sorts by code point on Alpine, and ignores punctuation
on Debian. So a host is asked to rank some sample texts, and its answer is matched to known orders.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import pyarrow as pa
import pyarrow.compute as pc

from headrace_query_runner.fetch.combine.engines import CannotCombine
from headrace_shared.core.notices import name_hosts


class Collation(Enum):
    """One of MySQL's is a string instead: its name."""

    CODE_POINT = auto()
    UUID = auto()
    """It sorts by code point, but a literal may spell the same value in another way."""
    ENGLISH = auto()
    """Unicode's default order, which German, French, Dutch and others share."""
    ENGLISH_WITHOUT_PUNCTUATION = auto()
    UNKNOWN_ORDER = auto()
    """Texts are equal only if they are identical."""
    UNKNOWN = auto()


# In Unicode's default order. Each stands where some language's order would move it.
_ALPHABET = """
    10 9 a A á aa áa àb âc åd äe æg ãf ah b c ça cb ch ci cs ct d ða db dz e éa èb êc ëd ee f g
    gy gz h i ía ìb îc ïd ie ij ik j k l lj lk ll lm ly lz m n ña nb ng nh nj nk ny nz o óa òb
    ôc öd õe øf og p q r rh rr rs s sa ß st sz t th ti ty tz u úa ùb ûc üd ue v vb wa x y ýa ÿb
    yc z zs zt þ
"""
_WORDS = _ALPHABET.split()
_PUNCTUATION = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~"
# If punctuation counts, these stand in order. If it is ignored, the numbers reverse them.
_PUNCTUATED = [f"0{mark}{99 - n}" for n, mark in enumerate(_PUNCTUATION)]
SAMPLES = [*_PUNCTUATED, *_WORDS, "a "]
EQUALITY_SAMPLES = ["a", "A", "á", "a "]

_ORDERS = {
    Collation.CODE_POINT: sorted([*_PUNCTUATED, *_WORDS]),
    Collation.ENGLISH: [*_PUNCTUATED, *_WORDS],
    Collation.ENGLISH_WITHOUT_PUNCTUATION: [*_PUNCTUATED[::-1], *_WORDS],
}
_PUNCTUATION_PATTERN = r"[ -#%-/:-@\[-`{-~]"  # `$` is a symbol, which no order ignores
_UNSAMPLED = r"[^ -~À-ÖØ-öø-ÿ]"
_EXACT_IN_MYSQL = {"utf8mb4_nopad_bin", "utf8mb4_0900_bin"}
_BY_CODE_POINT = 'Sort in `summarise`, or by code point: in PostgreSQL, `x::text collate "C"`.'


@dataclass(frozen=True)
class TextRule:
    """How the merge compares a column. In `sort_key`, `{}` stands for the column."""

    sort_key: str | None = None
    uses_weights: bool = False
    """MySQL's own sort keys, which came with the rows, decide equality and order."""
    is_exact: bool = True
    """Whether a value is equal only to the identical text."""


@dataclass(frozen=True)
class TextColumn:
    sql: str
    """For messages."""
    values: pa.ChunkedArray
    collations: Mapping[str, Collation | str]
    """Of each host that has a value in it."""
    reference: set[Collation | str]
    """Those of the hosts whose engine the query was written for."""


def collation_from_ranks(samples: Sequence[str], ranks: Sequence[int]) -> Collation:
    if len(set(ranks)) < len(samples):
        return Collation.UNKNOWN
    ranked = [text for _, text in sorted(zip(ranks, samples, strict=True))]
    if samples is not SAMPLES:
        return Collation.UNKNOWN_ORDER
    ranked.remove("a ")  # it is there only to show whether spaces at the end count
    return next((name for name in _ORDERS if _ORDERS[name] == ranked), Collation.UNKNOWN_ORDER)


def collation_in_mysql(name: str) -> Collation | str:
    return Collation.CODE_POINT if name in _EXACT_IN_MYSQL else name


def text_rule(column: TextColumn, *, is_ordered: bool, hosts_sorted: bool) -> TextRule:
    """`hosts_sorted`: each host chose its rows by this order. Raises `CannotCombine`."""
    used = set(column.collations.values())
    if Collation.UNKNOWN in used:
        unknown = (host for host, each in column.collations.items() if each is Collation.UNKNOWN)
        raise CannotCombine(
            f"the collation of {column.sql}",
            f"On {name_hosts(unknown)}, different values of it can be equal. Cast it to text, "
            "and use `lower` or a collation that compares exactly.",
        )
    if used == column.reference and len(used) == 1 and isinstance(next(iter(used)), str):
        if is_ordered and _has(column.values, r"[\x00-\x1f]"):  # these sort before the padding
            raise CannotCombine(f"the order of {column.sql}", "It holds control characters.")
        return TextRule(uses_weights=True, is_exact=False)
    is_exact = not any(isinstance(each, str) for each in column.reference)
    if not is_exact:
        _require_no_variants(column)
    if not is_ordered:
        return TextRule(is_exact=is_exact and Collation.UUID not in used)
    orders = column.reference | used if hosts_sorted else column.reference
    if len(orders) != 1 or not is_exact:
        raise CannotCombine(
            f"the order of {column.sql}",
            "The members' collations sort it differently. Give it one collation on all of them, "
            "or group by it and sort in `summarise`.",
        )
    return TextRule(_sort_key(column, next(iter(orders))), is_exact=Collation.UUID not in used)


def _sort_key(column: TextColumn, collation: Collation | str) -> str:
    if collation in (Collation.CODE_POINT, Collation.UUID):
        return "{}"
    if collation is Collation.UNKNOWN_ORDER:
        cause = "Its type or its collation has an order that Headrace cannot reproduce."
    elif _has(column.values, _UNSAMPLED):
        cause = "It holds characters outside Latin-1, whose order differs between systems."
    elif collation is Collation.ENGLISH:
        return "icu_sort_key({}, 'en')"
    elif _punctuation_decides(column.values):
        cause = (
            "Some of its values differ only in punctuation, whose order differs between systems."
        )
    else:
        pattern = _PUNCTUATION_PATTERN.replace("{", "{{")
        return f"icu_sort_key(regexp_replace({{}}, '{pattern}', '', 'g'), 'en')"
    raise CannotCombine(f"the order of {column.sql}", f"{cause} {_BY_CODE_POINT}")


def _punctuation_decides(values: pa.ChunkedArray) -> bool:
    """Whether two values have the same letters, and differ in more than their case."""
    distinct = pc.unique(pc.utf8_lower(values)).drop_null()
    bare = pc.replace_substring_regex(distinct, _PUNCTUATION_PATTERN, "")
    letters = pc.replace_substring_regex(pc.utf8_normalize(bare, "NFD"), r"\p{Mn}", "")
    is_punctuated = pc.not_equal(distinct, bare)
    groups = pa.table({"letters": letters, "is_punctuated": is_punctuated}).group_by("letters")
    counts = groups.aggregate([("is_punctuated", "any"), ("letters", "count")])
    ties = pc.and_(counts["is_punctuated_any"], pc.greater(counts["letters_count"], 1))
    return bool(pc.any(ties).as_py())


def _require_no_variants(column: TextColumn) -> None:
    """Without MySQL's keys for every value, only plain, clearly different ones are safe."""
    distinct = pc.unique(column.values).drop_null()
    folded = pc.ascii_lower(pc.ascii_rtrim(distinct, " "))
    if _has(column.values, "[^ -~]") or len(pc.unique(folded)) < len(distinct):
        raise CannotCombine(
            f"the collation of {column.sql}",
            "Some members ignore case and accents in it, and others compare it differently. Give "
            "it one collation on all of them.",
        )


def _has(values: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(values, pattern)).as_py())
