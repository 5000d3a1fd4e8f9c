"""Which rows below a header are data, and not units, repeated headers, totals or notes."""

import re
from collections.abc import Collection, Sequence
from functools import reduce

import pyarrow.compute as pc

from headrace_query_runner.files.inference.patterns import quoted
from headrace_query_runner.files.layout.cells import (
    ROWS_COMPARED,
    Row,
    Rows,
    are_values,
    count_filled,
    indexes_where,
    is_figure,
    kind_of,
)
from headrace_query_runner.files.layout.totals import (
    Totals,
    find_totals,
    is_subtotal,
    is_totals_label,
)
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.connections.files import GridConnection

_MEASURE = (
    r"(?:[kmcdµμnMGh]?(?:g|m|l|L|s|W|Wh|V|A|Pa|Hz|J|N|B|bar|mol)[23²³]?|t|h|K|°[CF]?|[%‰$€£¥]"
    r"|(?i:pcs?|pieces|stk|st|stück|units?|einheit|each|ea|count|qty|min|sec|hrs?|hours|days?|years?"
    r"|yr|lbs?|oz|ft|in|mi|mph|kph|rpm|ppm|psi|ha|deg ?[cf]?|percent|kr|tonnes|litres|liters|metres"
    r"|meters|[kmt]?(?:usd|eur|gbp|chf|nok|sek|dkk|jpy|cny|inr|cad|aud|pln)))\.?"
)
_UNIT = re.compile(
    rf"{_MEASURE}(?:[/ ·]{_MEASURE})*|[(\[][^\d\W][^)\]]{{0,20}}[)\]]|[(\[]{_MEASURE}[)\]]"
    r"|(?i:(?:yyyy|dd|mm|hh)[-/.:][-/.: dhmsy]+)"
)
_NOTE = re.compile(
    r"(?:sources?|notes?|quelle|hinweis|stand|kilde|nb|remarks?|disclaimer) ?:|[*†©]|# "
    r"|(?:exported|generated|printed|downloaded|prepared|last updated)"
    r"(?:$|:| \d| (?:on|by|at|from)\b)"
    r"|end of (?:report|file|data|list)\b|copyright \W*\d"
    r"|\(?\d+ (?:rows?|records?)\b",
    re.IGNORECASE,
)
_MAX_NOTES = 30


def data_rows(
    header: Row,
    body: Rows,
    declared_totals: Collection[int],
    uncalculated: Collection[int],
    options: GridConnection,
    notices: list[Notice],
) -> Rows:
    body = body[options.unit_rows or 0 : max(0, len(body) - (options.footer_rows or 0))]
    if options.unit_rows is None and _starts_with_units(body):
        notices.append(_left_out(body, [0], "units", "Set `unit_rows` to 1, or to 0 to keep it."))
        body = body[1:]
    if repeats := _repeated_headers(header, body):
        notices.append(_left_out(body, repeats, "repeats of the header"))
        body = body.without(repeats)
    if len(body) < 2:
        return body

    end = len(body) - (_count_possible_notes(body) if options.footer_rows is None else 0)
    # `footer_rows: 0` says that the last rows are data.
    keeps_totals = options.footer_rows == 0 if options.keep_totals is None else options.keep_totals
    totals = Totals() if keeps_totals else find_totals(body[:end], declared_totals, uncalculated)
    if options.keep_totals is False:
        totals = Totals(sorted({*totals.certain, *totals.possible, *totals.labelled}))
    _report_totals(body, totals, options, notices)
    follows_total = end - 1 in totals.certain
    is_set_apart = end < len(body) and body.follows_a_gap(end)
    if follows_total and (is_set_apart or not is_subtotal(body.row(end - 1))):
        first_note = end
    else:
        first_note = _first_note(body, end, follows_total, notices)
    if notes := range(first_note, len(body)):
        advice = "Set `footer_rows` to confirm or correct it."
        notices.append(_left_out(body, notes, "notes", advice))
    return body[:first_note].without(totals.certain)


def _starts_with_units(body: Rows) -> bool:
    head = body[:ROWS_COMPARED].as_lists()
    if len(head) < 2:
        return False
    columns = [
        (first, cells) for first, *cells in zip(*head, strict=True) if kind_of(first) != "none"
    ]
    return all(_UNIT.fullmatch(first) for first, _ in columns) and any(
        are_values(cells) for _, cells in columns
    )


def _repeated_headers(header: Row, body: Rows) -> list[int]:
    """Concatenated files have them."""
    named = [(name, cells) for name, cells in zip(header, body.cells.columns, strict=True) if name]
    if len(named) < 2 or pc.index(named[0][1], named[0][0]).as_py() < 0:
        return []
    return indexes_where(reduce(pc.and_, (pc.equal(cells, name) for name, cells in named)))


def _count_possible_notes(body: Rows) -> int:
    tail = body[1:][-_MAX_NOTES:].as_lists()
    width = max(map(count_filled, body[:ROWS_COMPARED].as_lists()))
    count = 0
    for row in reversed(tail):
        first, *others = filter(None, row)
        is_alone = not others and kind_of(first) == "text" and not is_totals_label(first)
        is_short = len(others) + 1 < width or ":" in first
        reads_as_note = is_short and _NOTE.match(first) and not any(map(is_figure, others))
        if width < 2 or not (is_alone or reads_as_note):
            break
        count += 1
    return count


def _first_note(body: Rows, start: int, follows_total: bool, notices: list[Notice]) -> int:
    """The index of the first note among the rows from `start` on, or `len(body)` if none is."""
    if start == len(body):
        return start
    above = body[:start][-ROWS_COMPARED:]
    columns = list(zip(*above.as_lists(), strict=True))
    has_gaps = any(map(above.follows_a_gap, range(len(above))))
    is_set_apart = body.follows_a_gap(start) and not has_gaps
    suspects = [start] if is_set_apart or follows_total else []
    for index in range(start, len(body)):
        row = body.row(index)
        position, text = next((at, cell) for at, cell in enumerate(row) if cell)
        is_misplaced = " " in text and are_values(columns[position])
        # A sign such as * may also start a name.
        reads_as_note = _NOTE.match(text) and (" " in text or text[0].isalpha())
        if not (reads_as_note or is_misplaced):
            continue
        if is_set_apart:
            return start
        # The words are not proof: "Exported" may be a data row whose number is missing.
        lacks_delimiters = any(
            cell is None and None not in cells for cell, cells in zip(row, columns, strict=True)
        )
        if (reads_as_note and ":" in text) or (" " in text and lacks_delimiters):
            return index
        if " " in text or not _fits(row, columns):
            suspects.append(index)
    if suspects:
        text = (
            f"{_described(body, suspects)} is kept as data, but may be a note. Set `footer_rows` "
            f"to {len(body) - suspects[0]} to leave it out, or to 0 to keep it."
        )
        notices.append(Notice(Code.TWO_LAYOUTS, text))
    return len(body)


def _fits(row: Row, columns: Sequence[Row]) -> bool:
    """Whether each cell is of a kind that occurs in its column."""
    pairs = zip(row, columns, strict=True)
    return all(kind_of(cell) in map(kind_of, cells) for cell, cells in pairs if cell)


def _report_totals(
    body: Rows, totals: Totals, options: GridConnection, notices: list[Notice]
) -> None:
    if totals.certain and options.keep_totals is None:
        advice = "Set `keep_totals` to false to confirm it, or to true to keep such rows."
        notices.append(_left_out(body, totals.certain, "totals", advice))
    if totals.possible:
        text = (
            f"{_described(body, totals.possible)} may be a totals row, and is kept as data, so a "
            "sum may count twice. Set `keep_totals` to true or false, or set `footer_rows`."
        )
        notices.append(Notice(Code.TWO_LAYOUTS, text))


def _left_out(body: Rows, indexes: Sequence[int], what: str, advice: str = "") -> Notice:
    verb = "was" if len(indexes) == 1 else f"and {len(indexes) - 1:,} more were"
    text = f"{_described(body, indexes)} {verb} left out as {what}. {advice}"
    return Notice(Code.ROWS_LEFT_OUT, text.rstrip())


def _described(body: Rows, indexes: Sequence[int]) -> str:
    return f"Row {body.number(indexes[0])} ({quoted(next(filter(None, body.row(indexes[0]))))})"
