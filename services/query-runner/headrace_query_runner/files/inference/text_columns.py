"""What must be said of a column that stays text although it looks like numbers or dates."""

import re
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from headrace_query_runner.files.inference.column import Column, Origin, first_misfit
from headrace_query_runner.files.inference.dates import LOOKS_LIKE_DATE, date_readings
from headrace_query_runner.files.inference.numbers import (
    MARKS,
    NUMBER,
    have_one_length,
    number_readings,
)
from headrace_query_runner.files.inference.patterns import all_match, any_holds, matches, quoted
from headrace_shared.core.notices import Code
from headrace_shared.models.connections.files import UntypedFileConnection

Remark = tuple[Code, str]
"""Its text ends a sentence that starts with the column's name."""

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
_FEWEST_QUANTITIES = 0.1  # of the distinct values. Fewer are names, such as the film 1917.
_DATES_TRIED = 10
_ANY_CENTURY = 2000


def why_text(column: Column, options: UntypedFileConnection) -> Remark | None:
    present = column.positions.drop_null()
    sample = column.distinct.take(present[:: len(present) // _SAMPLE_SIZE + 1])
    if _mostly(sample, LOOKS_LIKE_DATE) and _has_real_dates(sample):
        return _why_not_dates(column.distinct, options)
    if column.origin is Origin.JSON_STRINGS:
        if _NAMES_AN_ID.search(column.name):
            return None
        remark = _why_quoted(column.distinct) if _mostly(sample, _AMOUNT) else None
        return remark or _why_unordered(column.distinct)
    if column.origin is Origin.SHEET_TEXT and _mostly(sample, _DURATION):
        return Code.OWN_ORDER, "is text, because it holds durations"
    remark = _why_not_numbers(column.distinct, options) if _mostly(sample, _AMOUNT) else None
    return remark or _why_unordered(column.distinct)


def century_doubt(values: pa.Array, options: UntypedFileConnection) -> str | None:
    """Where they would be dates, if only their years had four digits."""
    readings = date_readings(values, options.date_order, _ANY_CENTURY)
    if options.century_start or not readings or date_readings(values, options.date_order, None):
        return None
    example = first_misfit(values, partial(date_readings, order=None, century_start=None))
    order = ", and `date_order`" if len(readings) > 1 else ""
    return f"{example} does not give its century. Set `century_start`, such as 1950{order}"


def _why_not_dates(values: pa.Array, options: UntypedFileConnection) -> Remark:
    may_be_versions = all_match(values, r"\d+\.\d+\.\d{1,3}") and any_holds(values, r"\b\d\.")
    code = Code.OWN_ORDER if may_be_versions else Code.TWO_READINGS
    if doubt := century_doubt(values, options):
        return code, f"is kept as text, because {doubt}"
    century_start = options.century_start or _ANY_CENTURY
    readings_of = partial(date_readings, order=options.date_order, century_start=century_start)
    return code, _because_of("dates", first_misfit(values, readings_of), "date_order")


def _why_not_numbers(values: pa.Array, options: UntypedFileConnection) -> Remark | None:
    if any_holds(values, r"^0\d+$|^\+\d{7}") or all_match(values, r"\d+(?:\.\d+){2,}"):
        return None
    if all_match(values, r"-?[1-9]\d*(?:\.\d+)?|-?0(?:\.\d+)?") and any_holds(values, r"[\d.]{39}"):
        has_no_order = not have_one_length(values) or any_holds(values, "[-.]")
        remark = "is text, because its numbers have too many digits"
        return (Code.NUMBERS_AS_TEXT, remark) if has_no_order else None
    if all_match(values, _DOTTED_IDS):
        return None
    marks = [options.decimal_mark] if options.decimal_mark else MARKS
    if number_readings(values, marks, declared=True):
        if not any_holds(values, r"[-.,\p{Sc}]"):
            return None
        example = first_misfit(values, partial(number_readings, marks=marks))
        return Code.OWN_ORDER, f"is text because of {example}. Set `column_types` for numbers"
    misfit = first_misfit(values, partial(number_readings, marks=marks, declared=True))
    # Amounts with a unit, and codes, are rightly given as text, but do not sort as text.
    is_text = not all_match(values, NUMBER) and all_match(values, f"{_AMOUNT}|{_CODE}")
    code = Code.OWN_ORDER if is_text else Code.TWO_READINGS
    return code, _because_of("numbers", misfit, "decimal_mark")


def _why_quoted(values: pa.Array) -> Remark | None:
    """Many APIs write amounts as strings, and as text "9.50" is more than "10.00"."""
    sorts_rightly = have_one_length(values) and all_match(values, r"\d+")
    if sorts_rightly or not number_readings(values, MARKS):
        return None
    remark = "is text, because the file has its numbers in quotes. Set `column_types` for numbers"
    return Code.OWN_ORDER, remark


def _why_unordered(values: pa.Array) -> Remark | None:
    """Whatever made the column text, its numbers sort rightly only if they have one shape."""
    sample = values[:: len(values) // _SAMPLE_SIZE + 1]
    if (pc.mean(matches(sample, _QUANTITY)).as_py() or 0) < _FEWEST_QUANTITIES:
        return None
    is_telephone_number = matches(values, r"\+\d{7,}")
    numbers = values.filter(pc.and_not(matches(values, _QUANTITY), is_telephone_number))
    shapes = pc.replace_substring_regex(numbers, r"\d", "9")
    if len(numbers) < 2 or (len(pc.unique(shapes)) == 1 and not any_holds(shapes, "^-")):
        return None
    example = quoted(numbers[0].as_py())
    return Code.OWN_ORDER, f"is text, so values such as {example} do not sort as numbers"


def _because_of(plural: str, misfit: str, option: str) -> str:
    return (
        f"looks like {plural}, but is kept as text because of {misfit}. Correct the file, or set "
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


def _mostly(values: pa.ChunkedArray, pattern: str) -> bool:
    return bool((pc.mean(matches(values, pattern)).as_py() or 0) >= 0.5)
