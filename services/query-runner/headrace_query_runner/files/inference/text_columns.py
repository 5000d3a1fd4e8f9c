"""Warnings for a column that stays text although it looks like numbers or dates."""

import re
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from headrace_query_runner.files.inference.column import Column, Origin, first_mismatch
from headrace_query_runner.files.inference.dates import LOOKS_LIKE_DATE, date_readings
from headrace_query_runner.files.inference.distinct import in_blocks
from headrace_query_runner.files.inference.numbers import (
    MARKS,
    NUMBER,
    have_one_length,
    number_readings,
)
from headrace_query_runner.files.inference.patterns import (
    all_match,
    any_contains,
    matches,
    quoted,
    share_matching,
)
from headrace_shared.core.notices import Code
from headrace_shared.models.connections.files import UntypedFileConnection

ColumnWarning = tuple[Code, str]
"""The text continues a sentence that starts with the column's name."""

_UNIT = r"[ \x{a0}]?[\p{Sc}%]| [a-z]{1,3}"
_AMOUNT = rf"[-(]?(?:\p{{Sc}} ?|(?:USD|EUR|GBP|CHF|kr\.?) )?(?:{NUMBER})(?:{_UNIT})?\)?"
_QUANTITY = (
    rf"[-(<>~]?(?:\p{{L}}{{0,3}}\p{{Sc}} ?|(?:USD|EUR|GBP|CHF|NOK|SEK|DKK|JPY|kr\.?) ?)?"
    rf"(?:{NUMBER})(?::\d\d)*(?: ?[\p{{L}}\p{{Sc}}%°][\p{{L}}\p{{Sc}}/²³.]*)?\)?"
)
_DURATION = r"PT-?[\d.]+S"
_CODE = r"[a-z]*[-/]?\d+[-/]?[a-z]*\d*"  # 14b, C536379
_DOTTED_IDS = r"\d+|\d+(?:\.\d+){2,}"  # long numbers, versions and IP addresses
_NAMES_AN_ID = re.compile(
    r"(?:^|[\W_])(?i:ids?|code|key|no|number|sku|zip)\W*$|[a-z](?:Id|ID|Code)s?\W*$"
)
_SAMPLE_SIZE = 1000
_MAJORITY = 0.5
_MIN_QUANTITY_SHARE = 0.1  # of the distinct values. Fewer are names, such as the film 1917.
_DATES_TRIED = 10
_ANY_CENTURY = 2000


def text_warning(column: Column, options: UntypedFileConnection) -> ColumnWarning | None:
    present = column.positions.drop_null()
    sample = column.distinct.take(present[:: len(present) // _SAMPLE_SIZE + 1])
    if share_matching(sample, LOOKS_LIKE_DATE) >= _MAJORITY and _has_real_dates(sample):
        return _why_not_dates(column.distinct, options)
    are_amounts = share_matching(sample, _AMOUNT) >= _MAJORITY
    if column.origin is Origin.JSON_STRINGS:
        if _NAMES_AN_ID.search(column.name):
            return None
        warning = _why_quoted(column.distinct) if are_amounts else None
        return warning or _why_unordered(column.distinct)
    if column.origin is Origin.SHEET_TEXT and share_matching(sample, _DURATION) >= _MAJORITY:
        return Code.OWN_ORDER, "is text, because it holds durations"
    warning = _why_not_numbers(column.distinct, options) if are_amounts else None
    return warning or _why_unordered(column.distinct)


def missing_century(values: pa.Array, options: UntypedFileConnection) -> str | None:
    """The message for values that would be dates if their years had four digits."""
    readings = date_readings(values, options.date_order, _ANY_CENTURY)
    if options.century_start or not readings or date_readings(values, options.date_order, None):
        return None
    example = first_mismatch(values, partial(date_readings, order=None, century_start=None))
    order = ", and `date_order`" if len(readings) > 1 else ""
    return f"{example} does not give its century. Set `century_start`, such as 1950{order}"


def _why_not_dates(values: pa.Array, options: UntypedFileConnection) -> ColumnWarning:
    may_be_versions = all_match(values, r"\d+\.\d+\.\d{1,3}") and any_contains(values, r"\b\d\.")
    code = Code.OWN_ORDER if may_be_versions else Code.TWO_READINGS
    if problem := missing_century(values, options):
        return code, f"is kept as text, because {problem}"
    century_start = options.century_start or _ANY_CENTURY
    readings_of = partial(date_readings, order=options.date_order, century_start=century_start)
    return code, _because_of("dates", first_mismatch(values, readings_of), "date_order")


def _why_not_numbers(values: pa.Array, options: UntypedFileConnection) -> ColumnWarning | None:
    if any_contains(values, r"^0\d+$|^\+\d{7}") or all_match(values, r"\d+(?:\.\d+){2,}"):
        return None
    if all_match(values, r"-?[1-9]\d*(?:\.\d+)?|-?0(?:\.\d+)?") and any_contains(
        values, r"[\d.]{39}"
    ):
        has_no_order = not have_one_length(values) or any_contains(values, "[-.]")
        warning = "is text, because its numbers have too many digits"
        return (Code.NUMBERS_AS_TEXT, warning) if has_no_order else None
    if all_match(values, _DOTTED_IDS):
        return None
    marks = [options.decimal_mark] if options.decimal_mark else MARKS
    if number_readings(values, marks, declared=True):
        if not any_contains(values, r"[-.,\p{Sc}]"):
            return None
        example = first_mismatch(values, partial(number_readings, marks=marks))
        return Code.OWN_ORDER, f"is text because of {example}. Set `column_types` for numbers"
    mismatch = first_mismatch(values, partial(number_readings, marks=marks, declared=True))
    # Amounts with a unit, and codes, really are text, but sort wrongly as text.
    is_text = not all_match(values, NUMBER) and all_match(values, f"{_AMOUNT}|{_CODE}")
    code = Code.OWN_ORDER if is_text else Code.TWO_READINGS
    return code, _because_of("numbers", mismatch, "decimal_mark")


def _why_quoted(values: pa.Array) -> ColumnWarning | None:
    """Many APIs write amounts as strings, and as text "9.50" is more than "10.00"."""
    sorts_correctly = have_one_length(values) and all_match(values, r"\d+")
    if sorts_correctly or not number_readings(values, MARKS):
        return None
    warning = "is text, because the file has its numbers in quotes. Set `column_types` for numbers"
    return Code.OWN_ORDER, warning


def _why_unordered(values: pa.Array) -> ColumnWarning | None:
    """Numbers in a text column sort correctly only if they all have the same format."""
    sample = values[:: len(values) // _SAMPLE_SIZE + 1]
    if share_matching(sample, _QUANTITY) < _MIN_QUANTITY_SHARE:
        return None
    is_telephone_number = matches(values, r"\+\d{7,}")
    is_number = pc.and_not(matches(values, _QUANTITY), is_telephone_number)
    numbers = values.filter(is_number) if is_number.false_count else values
    shapes = pc.unique(in_blocks(_shapes, numbers))
    if len(numbers) < 2 or (len(shapes) == 1 and not any_contains(shapes, "^-")):
        return None
    example = quoted(numbers[0].as_py())
    return Code.OWN_ORDER, f"is text, so values such as {example} do not sort as numbers"


def _shapes(numbers: pa.Array) -> pa.Array:
    return pc.unique(pc.replace_substring_regex(numbers, r"\d", "9"))


def _because_of(plural: str, mismatch: str, option: str) -> str:
    return (
        f"looks like {plural}, but is kept as text because of {mismatch}. Correct the file, or set "
        f"`null_values`, `{option}` or `column_types`"
    )


def _has_real_dates(sample: pa.ChunkedArray) -> bool:
    """Telephone numbers and bank codes, such as 20-45-77, have a date's shape."""
    tried = pc.unique(sample.filter(matches(sample, LOOKS_LIKE_DATE)))[:_DATES_TRIED]
    days = pc.replace_substring_regex(tried, r"[T ]\d\d?:.*", "")
    real = sum(
        bool(date_readings(days[at : at + 1], None, _ANY_CENTURY)) for at in range(len(days))
    )
    return real * 2 >= len(days)
