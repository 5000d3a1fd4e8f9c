"""Gives each column the type that all its values fit. An ambiguous column stays text."""

from decimal import Decimal
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from headrace_query_runner.files.inference.column import (
    Column,
    Origin,
    Readings,
    TypedColumn,
    first_mismatch,
    fitting,
)
from headrace_query_runner.files.inference.conventions import Conventions, are_codes, sort_as_text
from headrace_query_runner.files.inference.dates import date_readings
from headrace_query_runner.files.inference.distinct import distinct_values
from headrace_query_runner.files.inference.numbers import MARKS, number_readings
from headrace_query_runner.files.inference.patterns import (
    NO_VALUE,
    all_match,
    any_contains,
    matches,
    quoted,
)
from headrace_query_runner.files.inference.text_columns import missing_century, text_warning
from headrace_shared.core.notices import Code, Notice, Warn, warn_about
from headrace_shared.models.connections.files import UntypedFileConnection
from headrace_shared.models.results import NUMBERS, CellType
from headrace_shared.rows import arrow_type, as_text, type_name
from headrace_shared.sandbox import UnreadableFile

_BOOLEANS = {"true": True, "false": False}
_DECLARED_BOOLEANS = _BOOLEANS | {"yes": True, "no": False, "1": True, "0": False}
_MAX_SPELLINGS_LISTED = 5


class ColumnReader:
    """Reads one file's columns. `examine` all before any `read`: one can disambiguate another."""

    def __init__(
        self, options: UntypedFileConnection, notices: list[Notice], *, usual_mark: str | None
    ) -> None:
        self._options = options
        self._notices = notices
        self._usual_mark = usual_mark
        self._marks = [options.decimal_mark] if options.decimal_mark else MARKS
        self._conventions = Conventions(usual_mark)

    def examine(self, name: str, text: pa.ChunkedArray, origin: Origin) -> Column | TypedColumn:
        declared = self._options.column_types.get(name)
        text = with_null_for(self._options.null_values, text)
        distinct, positions, no_values = _encoded(text, declared)
        if len(distinct) == len(text):
            text = pa.chunked_array([distinct])  # the same values, so one copy is enough
        if declared:
            readings = self._declared_readings(distinct, declared)
            if not readings:
                raise self._mismatch_error(name, distinct, declared)
        else:
            readings = self._inferred_readings(distinct, origin)
        first, *others = [*readings.values()] or [None]
        if others and all(first.equals(other) for other in others):
            readings = {"": first}
        column = Column(name, origin, text, distinct, positions, no_values, readings)
        self._conventions.learn_from(column)
        if self._conventions.depends_on_others(column):
            return column
        return self._typed(column)

    def read(self, column: Column | TypedColumn) -> pa.ChunkedArray:
        typed = self._typed(column) if isinstance(column, Column) else column
        self._notices += typed.notices
        return typed.values

    def _typed(self, column: Column) -> TypedColumn:
        notices: list[Notice] = []
        values = self._values(column, warn_about(column.name, notices))
        return TypedColumn(column.name, values, notices)

    def _values(self, column: Column, warn: Warn) -> pa.ChunkedArray:
        declared = self._options.column_types.get(column.name)
        if declared == "text":
            return column.text
        if not column.readings:
            if warning := text_warning(column, self._options):
                warn(*warning)
            return column.text
        convention = self._conventions.of(column)
        if convention is None:
            self._report_ambiguity(column, warn)
            return column.text
        values = column.readings[convention]
        if not declared and type_name(values.type) in NUMBERS and are_codes(column, values):
            warn(
                Code.FILE_LAYOUT if sort_as_text(column.distinct, values) else Code.OWN_ORDER,
                "is text, because as numbers its values would lose a difference, as 1.10 and 1.1 "
                "do. Set `column_types` to text or decimal",
            )
            return column.text
        if convention in MARKS and not self._options.decimal_mark:
            self._report_unusual_numbers(column, convention, warn)
        if column.no_values:
            spellings = ", ".join(map(quoted, column.no_values[:_MAX_SPELLINGS_LISTED]))
            warn(Code.READ_AS_NULL, f"has null for {spellings}. Set `null_values` to confirm it")
        if len(values) == len(column.positions):
            return pa.chunked_array([values])  # each row has its own value
        return values.take(column.positions)

    def _date_readings(self, values: pa.Array) -> Readings:
        return date_readings(values, self._options.date_order, self._options.century_start)

    def _inferred_readings(self, values: pa.Array, origin: Origin) -> Readings:
        if len(values) == 0:
            return {}
        if origin is Origin.JSON_STRINGS:
            return self._date_readings(values)
        return (
            _boolean_readings(values, _BOOLEANS)
            or number_readings(values, self._marks)
            or self._date_readings(values)
        )

    def _declared_readings(self, values: pa.Array, kind: CellType) -> Readings:
        if kind == "text" or len(values) == 0:
            return {"": values if len(values) else pa.array([], arrow_type(kind))}
        if kind == "boolean":
            return _boolean_readings(values, _DECLARED_BOOLEANS)
        if kind in NUMBERS:
            readings = number_readings(values, self._marks, declared=True)
        else:
            readings = self._date_readings(values)
        return fitting({convention: _as_type(read, kind) for convention, read in readings.items()})

    def _mismatch_error(self, name: str, values: pa.Array, kind: CellType) -> UnreadableFile:
        if kind not in NUMBERS and (problem := missing_century(values, self._options)):
            return UnreadableFile(f"In column '{name}', {problem}.")
        mismatch = first_mismatch(values, partial(self._declared_readings, kind=kind))
        return UnreadableFile(
            f"Column '{name}' is set to {kind}, but holds {mismatch}. Correct the file or "
            "`column_types`, or list the value in `null_values`."
        )

    def _report_ambiguity(self, column: Column, warn: Warn) -> None:
        one, *others = column.readings.values()
        if "." in column.readings:
            option, differs = "decimal_mark", matches(column.distinct, ".*[.,].*")
        else:
            other = next(each for each in others if not each.equals(one))
            option, differs = "date_order", pc.not_equal(one, other)
        example = quoted(column.distinct.filter(differs)[0].as_py())
        choices = " or ".join(f'"{each}"' for each in column.readings)
        problem = f"{example} can be read in two ways. Set `{option}` to {choices}"
        if column.name in self._options.column_types:
            raise UnreadableFile(f"In column '{column.name}', {problem}.")
        warn(Code.TWO_READINGS, f"is kept as text, because {problem}")

    def _report_unusual_numbers(self, column: Column, mark: str, warn: Warn) -> None:
        """1,2 and 101,102,103 could be lists, so reading them as numbers is never silent."""
        numbers = column.readings[mark]
        only_grouped = pa.types.is_integer(numbers.type) and any_contains(
            column.distinct, r"(?:[.,]\d{3}){2}"
        )
        if only_grouped or (mark == "," and self._usual_mark == "."):
            index = pc.index(pc.match_substring_regex(column.distinct, "[.,]"), True).as_py()
            is_declared = column.name in self._options.column_types
            is_ambiguous = not is_declared and self._conventions.may_be_lists(column)
            warn(
                Code.TWO_READINGS if is_ambiguous else Code.FILE_LAYOUT,
                f"has numbers: {quoted(column.distinct[index].as_py())} was read as "
                f"'{numbers[index]}'. Set `decimal_mark` to confirm it, or `column_types` for text",
            )


def check_declared_columns(options: UntypedFileConnection, names: list[str]) -> None:
    for name in options.column_types.keys() - set(names):
        raise UnreadableFile(
            f"`column_types` names '{name}', which the file does not have. Its columns are: "
            f"{', '.join(names)}."
        )


def with_null_for(markers: list[str], text: pa.ChunkedArray) -> pa.ChunkedArray:
    if not markers:
        return text
    is_marker = pc.is_in(text, pa.array(markers, pa.string()))
    return pc.if_else(is_marker, None, text) if pc.any(is_marker).as_py() else text


def _encoded(
    text: pa.ChunkedArray, declared: CellType | None
) -> tuple[pa.Array, pa.ChunkedArray, list[str]]:
    """The distinct values, each row's position among them, and the spellings of "no value"."""
    distinct, positions = distinct_values(with_null_for([""], text))
    is_absent = matches(distinct, NO_VALUE)
    if is_absent.true_count and (declared == "float" or any_contains(distinct, "^[-+]?inf")):
        is_absent = pc.and_not(is_absent, matches(distinct, "nan"))  # NaN is a valid float
    if not is_absent.true_count:
        return distinct, positions, []
    is_present = pc.invert(is_absent)
    counts = pc.cumulative_sum(is_present.cast(pa.int32()), start=-1)
    positions = pc.if_else(is_present, counts, None).take(positions)
    return distinct.filter(is_present), positions, distinct.filter(is_absent).to_pylist()


def _boolean_readings(values: pa.Array, spellings: dict[str, bool]) -> Readings:
    if not all_match(values, "|".join(spellings)):
        return {}
    known = pc.index_in(pc.utf8_lower(values), pa.array(spellings))
    return {} if known.null_count else {"": pa.array(spellings.values()).take(known)}


def _as_type(values: pa.Array, kind: CellType) -> pa.Array | None:
    """None if the conversion would change a value. 12.0 is an integer, and 12.5 is not."""
    found = type_name(values.type)
    if found == kind:
        return values
    try:
        if kind == "float" or (found, kind) == ("float", "decimal"):
            text = as_text(values)  # through text, so that 0.1 stays 0.1
            return text.cast(pa.float64()) if kind == "float" else _decimals_of(text)
        if kind in NUMBERS or (found, kind) == ("date", "timestamp"):
            return values.cast(arrow_type(kind))
        if (found, kind) == ("timestamp", "date"):
            dates = values.cast(pa.date32())
            return dates if dates.cast(values.type).equals(values) else None
    except pa.ArrowInvalid:
        pass
    return None


def _decimals_of(text: pa.Array) -> pa.Array | None:
    numbers = [Decimal(number) for number in text.to_pylist()]
    if not all(number.is_finite() for number in numbers):
        return None
    exact = pa.array(numbers)
    return exact.cast(arrow_type("decimal", exact.type.scale))
