"""Compares the totals that an API reports with the rows that it returned."""

import math
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from headrace_query_runner.drivers.documents.paths import Listing

Unit = Literal["rows", "pages"]

# Every name here is in the form that `normalized` gives.
_TOTALS: dict[str, Unit] = {
    **dict.fromkeys(("totalcount", "totalresults", "totalitems", "totalelements"), "rows"),
    **dict.fromkeys(("totalrecords", "totalentries", "totalrows", "totalhits"), "rows"),
    **dict.fromkeys(("odatacount", "nbhits", "numfound"), "rows"),
    **dict.fromkeys(("totalpages", "lastpage", "nbpages", "numpages"), "pages"),
}
# These are ambiguous: an order has a total too, and a book has pages.
_BARE_TOTALS: dict[str, Unit] = {"total": "rows", "pages": "pages", "pagecount": "pages"}
_PAGING_SECTIONS = {"pagination", "paging", "page", "pageinfo"}
_SECTIONS = _PAGING_SECTIONS | {"meta", "metadata", "resultinfo", "info"}
_OF_A_PAGE = {"page", "perpage", "pagesize", "limit", "offset", "skip", "startat", "next"}
_OF_A_RECORD = {
    *("id", "uuid", "orderid", "ordernumber", "invoiceid", "invoicenumber", "cartid"),
    *("currency", "currencycode", "subtotal", "tax", "shipping", "discount"),
}
_LISTS_OF_A_PAGE = {"data", "results", "records", "rows", "hits", "nodes", "edges"}
# Ids and ranks are not amounts, and their sum could match a count by chance.
_LABEL = re.compile(r"(?i:(\b|_)(id|rank|position|index|number))$|[a-z](Id|ID)$")
_HEADER_PREFIX = re.compile("^(x-)?(wp-|pagination-)?")
_RANGE_TOTAL = re.compile(r"(?:items )?[-0-9*]+/([0-9]+)")
_DIGITS = re.compile("[0-9]{1,18}")


@dataclass(frozen=True)
class Total:
    name: str
    unit: Unit
    count: int


class TotalsCheck:
    """Uses the latest total, because rows may be added or removed between two pages."""

    def __init__(self, *, rows_skipped: int = 0, pages_skipped: int = 0) -> None:
        """The query may start past the first row or page."""
        self._rows_skipped = rows_skipped
        self._pages_skipped = pages_skipped
        self._page_sizes: list[int] = []
        self._row_count = 0
        self._totals: dict[Unit, Total] = {}

    def add(
        self,
        listing: Listing,
        row_count: int,
        headers: Mapping[str, str] | None = None,
        stated: list[Total] | None = None,
    ) -> None:
        """If `stated` is given, it replaces the totals found under well-known names."""
        totals = _totals(listing, headers or {}) if stated is None else stated
        self._page_sizes.append(row_count if listing.items is None else len(listing.items))
        self._row_count += row_count
        for total in sorted(totals, key=lambda total: total.count):
            # An API that counts within the page's query reports 0 past the last page.
            if self._page_sizes[-1] or total.count:
                self._totals[total.unit] = total

    def shortfall(self) -> str | None:
        """Describes what is missing, if the API has more than it returned."""
        sizes = self._page_sizes
        # The size of a skipped page is known only after reading a page that is not the last.
        knows_start = not self._pages_skipped or len(sizes) > 1
        if (total := self._totals.get("rows")) and knows_start:
            skipped = self._rows_skipped + self._pages_skipped * sizes[0]
            # Where `rows_path` joins lists, the total may count either the outer or the inner.
            if total.count != self._row_count and sum(sizes) + skipped < total.count:
                return _gave(sum(sizes), total)
        if total := self._totals.get("pages"):
            skipped = self._pages_skipped + math.ceil(self._rows_skipped / max(*sizes, 1))
            if len(sizes) + skipped < total.count:
                return _gave(len(sizes), total)
        return None


def _gave(count: int, total: Total) -> str:
    return f"The API gave {count:,} of the {total.count:,} {total.unit} in its `{total.name}`."


def normalized(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def count_in(value: object) -> int | None:
    """A whole number, also as text or as `{"value": 7}`."""
    value = value.get("value") if isinstance(value, dict) else value
    if isinstance(value, str) and _DIGITS.fullmatch(value):
        return int(value)
    return value if type(value) is int else None


def sections_of(
    holder: Mapping[str, Any], others: Collection[str] = ()
) -> Iterator[Mapping[str, Any]]:
    """The objects within it, such as `meta.pagination`, that describe the page."""
    for key, section in holder.items():
        if isinstance(section, dict) and (
            normalized(key) in _SECTIONS or normalized(key) in others
        ):
            yield section
            yield from sections_of(section, others)


def _totals(listing: Listing, headers: Mapping[str, str]) -> Iterator[Total]:
    if listing.items is None:
        return
    if not listing.is_picked:
        yield from _in_headers(headers)
    for holder in listing.holders:
        sections = list(sections_of(holder))
        for members in holder, *sections:
            yield from _named(members, _TOTALS)
        if "next" in holder:  # elsewhere `count` may be the size of page that was asked for
            yield from _named(holder, {"count": "rows"})
        keys = {normalized(key) for members in (holder, *sections) for key in members}
        is_paged = bool(keys & (_OF_A_PAGE | _PAGING_SECTIONS))
        for members in sections if _is_a_record(holder, listing) else (holder, *sections):
            for total in _named(members, _BARE_TOTALS):
                if is_paged or total.count not in _sums(listing.items):
                    yield total


def _named(members: Mapping[str, Any], units: Mapping[str, Unit]) -> Iterator[Total]:
    for name, value in members.items():
        if (unit := units.get(normalized(name))) and (count := count_in(value)) is not None:
            yield Total(name, unit, count)


def _in_headers(headers: Mapping[str, str]) -> Iterator[Total]:
    units = _TOTALS | _BARE_TOTALS
    for name, value in headers.items():
        unit = units.get(normalized(_HEADER_PREFIX.sub("", name)))
        if name == "content-range" and (found := _RANGE_TOTAL.fullmatch(value)):
            unit, value = "rows", found[1]
        if unit and (count := count_in(value)) is not None:
            yield Total(name, unit, count)


def _is_a_record(holder: Mapping[str, Any], listing: Listing) -> bool:
    """Whether `holder` is a record with its own `total`, such as an order with an amount."""
    keys = set(map(normalized, holder))
    has_record_keys = bool(keys & _OF_A_RECORD) and not keys & _OF_A_PAGE
    is_page = normalized(listing.key) in _LISTS_OF_A_PAGE
    return listing.is_within_row or (has_record_keys and not is_page)


def _sums(items: list[Any]) -> Iterator[object]:
    """The sum of each numeric column. Any other column fails at its first value and is skipped."""
    for key in items[0] if items and isinstance(items[0], dict) else ():
        if not _LABEL.search(key) and not isinstance(items[0][key], bool):
            with suppress(TypeError, AttributeError, OverflowError):
                yield round(math.fsum(item.get(key) or 0 for item in items), 6)
