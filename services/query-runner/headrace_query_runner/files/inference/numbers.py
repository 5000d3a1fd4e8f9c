"""A column of text as numbers, under each decimal mark that all its values fit."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from headrace_query_runner.files.inference.column import Readings, fitting
from headrace_query_runner.files.inference.distinct import in_blocks
from headrace_query_runner.files.inference.patterns import all_match, any_contains, longest, matches
from headrace_shared.rows import DECIMAL_DIGITS, arrow_type

MARKS = (".", ",")
_LOOKS_LIKE_NUMBER = r"[-+\x{2212}]?[.,]?\d[\d.,'\x{2019}\x{a0}\x{202f}]*(?:e[-+]?\d+)?"

_SPACERS = r"'\x{2019}\x{a0}\x{202f}"
_NOT_FINITE = r"[-+]?(?:nan|inf|infinity)"
# Postcodes, telephone numbers, product codes such as 12E3, and IP addresses.
_IDENTIFIER = r"^(?:-?0\d|\+\d{7,}$|\d+e\d+$)"
_IP_ADDRESS = r"[12]\d\d(?:\.[012]\d\d){3}|\d\d?(?:\.[012]\d\d){3}"
_SPACED_INTEGER = r"-?\d{1,3}(?: \d{3})+"
_CURRENCY = r"[ \x{a0}]?\p{Sc}[ \x{a0}]?"
_UNBRACKETED = rf"(?:{_LOOKS_LIKE_NUMBER}|-?[\d ]+[.,]\d+|{_SPACED_INTEGER})"
NUMBER = rf"{_UNBRACKETED}-?|\({_UNBRACKETED}\)"
_FLOAT_DIGITS = 17
# More places than this are a float's noise, not a price or a measurement.
_MAX_DECIMAL_PLACES = 12


def number_readings(values: pa.Array, marks: Sequence[str], *, declared: bool = False) -> Readings:
    """Keyed by decimal mark, or by "" where that makes no difference. Empty if they are text.

    In a column that is `declared` to hold numbers, 00501 is 501 and $3.50 is 3.50.
    """
    if _are_plain_integers(values):
        return fitting({"": _integers(values, declared)})
    if declared:
        values = _without_currency(values)
    if not all_match(values, f"{NUMBER}|{_NOT_FINITE}"):
        return {}
    # As accountants and SAP write a negative number.
    if any(pc.ends_with(values, sign).true_count for sign in "-)"):
        if not declared and all_match(values, r"\(\d+\)"):
            return {}
        values = pc.replace_substring_regex(values, r"^\((.*)\)$|^(.*)-$", r"-\1\2")
    if not declared and _are_identifiers(values):
        return {}
    if pc.starts_with(values, "+").true_count or pc.string_is_ascii(values).false_count:
        values = pc.ascii_ltrim(pc.replace_substring(values, "\u2212", "-"), "+")
    if all_match(values, r"-?\d+"):
        return fitting({"": _integers(values, declared)})
    if not any_contains(values, "[.,]"):
        return fitting({"": _with_mark(values, ".", declared)})
    return fitting({mark: _with_mark(values, mark, declared) for mark in marks})


def rough_floats(values: pa.Array, mark: str) -> pa.Array:
    """Parses each value alone, to add up a column that has no type yet. Text gives null."""
    values = pc.replace_substring_regex(values, _CURRENCY, "")
    values = pc.if_else(matches(values, NUMBER), values, None)
    values = pc.replace_substring_regex(values, r"^\((.*)\)$|^(.*)-$|^\x{2212}", r"-\1\2")
    plain = pc.replace_substring_regex(values, rf"[^-\deE{mark}]", "")
    plain = pc.replace_substring(plain, mark, ".")
    return pc.if_else(matches(plain, r"-?\d*\.?\d+(?:e-?\d+)?"), plain, None).cast(pa.float64())


def have_one_length(values: pa.Array) -> bool:
    return bool(pc.count_distinct(pc.binary_length(values)).as_py() == 1)


def _are_plain_integers(values: pa.Array) -> bool:
    """A shortcut for ids, which often are most of a file's distinct values."""
    if len(values) == 0 or pc.ascii_is_decimal(values).false_count:
        return False
    return not pc.and_not(pc.starts_with(values, "0"), pc.equal(values, "0")).true_count


def _without_currency(values: pa.Array) -> pa.Array:
    """Amounts in two currencies are not one column of numbers, so they keep their signs."""
    signs = pc.extract_regex(values, r"(?P<sign>\p{Sc})").flatten()[0]
    if pc.count_distinct(signs).as_py() != 1:
        return values
    return pc.replace_substring_regex(values, _CURRENCY, "")


def _are_identifiers(values: pa.Array) -> bool:
    if any_contains(values, " ") and all_match(values, r"[\d ]+"):  # 912 345 678, but not 1 200
        return (
            have_one_length(values) or all_match(values, ".{8,}") or any_contains(values, r"^0\d")
        )
    return (
        any_contains(values, _IDENTIFIER)
        or all_match(values, _IP_ADDRESS)
        or all_match(values, _NOT_FINITE)  # Nan is also a name
    )


def _with_mark(values: pa.Array, mark: str, declared: bool) -> pa.Array | None:
    thousands = f"[{',' if mark == '.' else '.'}{_SPACERS} ]"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{thousands}\d{{3}})+)"
    if not all_match(
        values, rf"-?(?:{whole}(?:[{mark}]\d+)?|[{mark}]\d+)(?:e[-+]?\d+)?|{_NOT_FINITE}"
    ):
        return None
    if any_contains(values, thousands):
        values = pc.replace_substring_regex(values, thousands, "")
    plain = values if mark == "." else pc.replace_substring(values, mark, ".")
    if any_contains(plain, "[en]"):
        return _floats(plain)
    if not any_contains(plain, r"\."):
        return _integers(plain, declared)
    return _fractions(plain, declared)


def _integers(plain: pa.Array, declared: bool) -> pa.Array | None:
    try:
        return plain.cast(pa.int64())
    except pa.ArrowInvalid:
        # Past 64 bits, values of one length are ids, and as text they still sort correctly.
        are_ids = not declared and have_one_length(plain) and not any_contains(plain, "-")
        fits = not are_ids and longest(pc.ascii_ltrim(plain, "-")) <= DECIMAL_DIGITS
        return plain.cast(arrow_type("decimal")) if fits else None


def _fractions(plain: pa.Array, declared: bool) -> pa.Array | None:
    places = longest(pc.ascii_ltrim(plain, "-0123456789")) - 1
    if places > _MAX_DECIMAL_PLACES and not declared and (floats := _floats(plain)) is not None:
        return floats
    if pc.max(in_blocks(_whole_digits, plain)).as_py() + places > DECIMAL_DIGITS:
        return None
    return plain.cast(arrow_type("decimal", places))


def _whole_digits(plain: pa.Array) -> pa.Array:
    unsigned = pc.ascii_ltrim(plain, "-")
    point = pc.find_substring(unsigned, ".")
    return pc.if_else(pc.less(point, 0), pc.binary_length(unsigned), point)


def _significant_digits(plain: pa.Array) -> pa.Array:
    mantissas = pc.replace_substring_regex(plain, r"[eE].*|\D", "")
    return pc.binary_length(pc.ascii_trim(mantissas, "0"))


def _floats(plain: pa.Array) -> pa.Array | None:
    """None where a float would drop digits, or overflow."""
    floats = plain.cast(pa.float64())
    digits = in_blocks(_significant_digits, plain).combine_chunks()
    vanished = pc.and_(pc.greater(digits, 0), pc.or_(pc.is_inf(floats), pc.equal(floats, 0)))
    too_long = pc.max(digits).as_py() > _FLOAT_DIGITS or any_contains(plain, r"^-?\d{16,}$")
    return None if too_long or vanished.true_count else floats
