"""Totals rows: those that the file declares, and those whose figures add up other rows."""

import bisect
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from headrace_query_runner.files.layout.cells import Row, Rows, indexes_where, is_figure, kind_of
from headrace_query_runner.files.layout.sums import Evidence, Sums, may_end_in_sums

_Verdict = Literal["total", "maybe", "data"]

_WORD = (
    r"(?:grand |sub[- ]?)?total(?:s|t|e|es|en)?|totaal|totaux|(?:zwischen|gesamt|del)?summ[ae]|sum"
    r"|suma|(?:ins)?gesamt|(?:gesamt)?ergebnis|i alt|yhteensä|razem|celkem|toplam|итого|всего"
    r"|合計|合计|总计|小計|小计|합계"
)
_MENTIONS_TOTAL = rf"(?:^|[^a-z])(?:{_WORD})(?:$|[^a-z])"
_AVERAGE = r"average|mean|durchschnitt|mittelwert"
_SUBTOTAL = re.compile("sub|zwischen|delsum|小計|小计", re.IGNORECASE)
_EVERYTHING = re.compile(r"(?:all|alle|overall|combined)\b", re.IGNORECASE)
# Other words beside it may make a name, as in Total Recall.
_LABEL = re.compile(
    rf"\W*(?:{_WORD}|{_AVERAGE}|overall)"
    r"(?: (?:all|amount|costs?|due|g[eé]n[eé]ral|qty|revenue|sales|sum|(?:for|of|incl|excl)\b.*))?"
    r"(?: ?\(.*\))?[\W\d]*",
    re.IGNORECASE,
)
_LABEL_COLUMNS = 2
_LAST_ROWS = 8
_ENOUGH_ALIKE = 50  # after this many kept rows with one label, the rest get the same verdict


@dataclass(frozen=True)
class Totals:
    """Indexes of rows."""

    certain: list[int] = field(default_factory=list)
    possible: list[int] = field(default_factory=list)
    labelled: list[int] = field(default_factory=list)
    """Labelled as a total, whatever its figures are."""

    def add(self, index: int, verdict: _Verdict, *, is_labelled: bool) -> None:
        if verdict != "data":
            (self.certain if verdict == "total" else self.possible).append(index)
        if is_labelled:
            self.labelled.append(index)


@dataclass(frozen=True)
class _RowContext:
    """A row's position among the others."""

    has_gap: bool
    """It is empty where its neighbour has a name, a date or an id."""
    is_first: bool
    is_closing: bool
    is_repeated: bool
    """Another row has its label."""
    follows_totals: bool


def is_totals_label(cell: str) -> bool:
    return bool(_LABEL.fullmatch(cell))


def is_subtotal(row: Row) -> bool:
    return any(
        _SUBTOTAL.match(cell) if is_totals_label(cell) else _mentions_total(cell)
        for cell in filter(None, row)
    )


def find_totals(body: Rows, declared: Collection[int], uncalculated: Collection[int]) -> Totals:
    """Takes row numbers: those declared as totals, and those with uncalculated formulas."""
    if len(body) < 2:
        return Totals()
    last = len(body) - 1
    known = set(indexes_where(pc.is_in(body.numbers, pa.array(declared, pa.int64()))))
    labels = _labels(body)
    closing = _first_closing_row(len(body), labels, known)
    for index in range(closing, len(body)):
        if body.number(index) in uncalculated and _is_bare(body.row(index)):
            known.add(index)
    candidates = sorted({*known, *labels, *([last] if may_end_in_sums(body) else [])})
    sums, repeats, totals = Sums(body, candidates), Counter(labels.values()), Totals()
    kept: dict[str, list[_Verdict]] = defaultdict(list)
    for index in candidates:
        label = labels.get(index, "")
        is_labelled = is_totals_label(label)
        verdict: _Verdict
        if index in known:
            verdict = "total"
        elif len(kept[label]) >= _ENOUGH_ALIKE and index < last:
            totals.add(index, kept[label][-1], is_labelled=is_labelled)
            continue
        else:
            context = _RowContext(
                has_gap=_has_gap(body.row(index), body.row(index - 1 if index else 1)),
                is_first=index == 0,
                is_closing=index >= closing or index == last,
                is_repeated=repeats[label] > 1,
                follows_totals=bool(totals.certain),
            )
            verdict = _verdict(body, index, label, sums, context)
            kept[label] += [] if verdict == "total" else [verdict]
        totals.add(index, verdict, is_labelled=is_labelled)
        if verdict != "data" or (is_labelled and not _is_average(label)):
            sums.leave_out(index)
    if any(index >= closing for index in totals.certain):
        # The total adds up without the averages beside it, so they are not data either.
        for index in [at for at in totals.possible if at >= closing and _is_average(labels[at])]:
            totals.possible.remove(index)
            bisect.insort(totals.certain, index)
    return totals


def _first_closing_row(count: int, labels: dict[int, str], declared: set[int]) -> int:
    """From this index on, every row is labelled as a total or an average."""
    index = count - 1
    while index > 0 and index not in declared and is_totals_label(labels.get(index, "")):
        index -= 1
    return index + 1


def _verdict(body: Rows, index: int, label: str, sums: Sums, context: _RowContext) -> _Verdict:
    row, is_labelled, is_mean = body.row(index), is_totals_label(label), _is_average(label)
    evidence = sums.evidence(index, is_labelled=is_labelled, is_mean=is_mean)
    if not label:
        return _verdict_without_label(row, evidence, context)
    if not is_labelled:
        return _verdict_on_mention(evidence, context)
    if is_mean and (context.is_repeated or index < len(body) - 1) and not context.follows_totals:
        # "Average" can also be a grade.
        return "maybe" if (evidence.sums and evidence.adds_up) or context.has_gap else "data"
    is_sub = bool(_SUBTOTAL.match(label))
    if context.is_repeated and not context.has_gap and not is_sub:
        # One value of a category, as in statistics by sex: men, women, total.
        return "maybe" if evidence.sums or evidence.adds_up else "data"
    if not is_mean and _proves_total(evidence, context, is_sub):
        return "total"
    has_no_other_words = any(map(is_figure, row)) or _is_bare(row)
    looks_like_one = has_no_other_words and (context.has_gap or context.is_closing or is_sub)
    return "maybe" if looks_like_one or evidence.sums or evidence.adds_up else "data"


def _proves_total(evidence: Evidence, context: _RowContext, is_sub: bool) -> bool:
    """ "Total" is also a brand and "Suma" a name, so one small matching figure is not enough."""
    if not (context.has_gap or context.is_first or context.is_closing or is_sub):
        return evidence.adds_up and evidence.unlikely_sums > 0
    if not evidence.sums:
        return evidence.adds_up and (is_sub or context.is_closing or context.follows_totals)
    return evidence.adds_up or evidence.unlikely_sums > 0 or evidence.sums > 1


def _verdict_on_mention(evidence: Evidence, context: _RowContext) -> _Verdict:
    """For a cell that only contains the word: "Oslo total", but also "Colgate Total"."""
    is_expected = context.has_gap or context.is_closing
    if evidence.unlikely_sums and (is_expected or evidence.adds_up):
        return "total"
    if evidence.adds_up and context.has_gap and (evidence.sums or context.follows_totals):
        return "total"
    if is_expected:
        return "maybe" if evidence.sums or evidence.adds_up else "data"
    return "maybe" if evidence.unlikely_sums or (evidence.sums and evidence.adds_up) else "data"


def _verdict_without_label(row: Row, evidence: Evidence, context: _RowContext) -> _Verdict:
    """1, 2 and 3 are ordinary data, so sums alone prove little."""
    if not evidence.sums:
        return "data"
    is_nameless = context.has_gap and not row[0] and {"text", "date"}.isdisjoint(map(kind_of, row))
    if evidence.adds_up and (is_nameless or evidence.unlikely_sums > 1):
        return "total"
    return "maybe" if is_nameless or evidence.unlikely_sums else "data"


def _is_average(label: str) -> bool:
    return is_totals_label(label) and bool(re.match(rf"\W*(?:{_AVERAGE})", label, re.IGNORECASE))


def _mentions_total(cell: str) -> bool:
    return bool(re.search(_MENTIONS_TOTAL, cell, re.IGNORECASE))


def _is_bare(row: Row) -> bool:
    return len(row) > 1 and sum(kind_of(cell) != "none" for cell in row) == 1


def _has_gap(row: Row, neighbour: Row) -> bool:
    leading = max((at for at, cell in enumerate(row) if is_figure(cell)), default=0)
    return any(other and not cell for cell, other in zip(row[:leading], neighbour, strict=False))


def _labels(body: Rows) -> dict[int, str]:
    """A label is in one of the first columns, or where the last rows have theirs."""
    mentions: dict[int, str] = {}
    labels: dict[int, str] = {}
    for position, cells in enumerate(body.cells.columns):
        ending = {
            len(body) - back: cell
            for back, cell in enumerate(reversed(cells[-_LAST_ROWS:].to_pylist()), start=1)
            if cell
        }
        labels |= {index: cell for index, cell in ending.items() if is_totals_label(cell)}
        if _EVERYTHING.match(last := ending.get(len(body) - 1, "")):
            mentions[len(body) - 1] = last
        if position < _LABEL_COLUMNS or any(map(_mentions_total, ending.values())):
            found = pc.match_substring_regex(cells, _MENTIONS_TOTAL, ignore_case=True)
            for index, cell in zip(
                indexes_where(found), cells.filter(found).to_pylist(), strict=True
            ):
                (labels if is_totals_label(cell) else mentions)[index] = cell
    return mentions | labels
