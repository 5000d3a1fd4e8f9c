"""Whether the pages that were read are all that a REST API has."""

import re
from collections.abc import Iterator
from http import HTTPStatus

from headrace_query_runner.drivers.base import HostError
from headrace_query_runner.drivers.documents.paths import ABSENT, listing_at, value_at
from headrace_query_runner.drivers.documents.totals import (
    Total,
    TotalsCheck,
    count_in,
    normalized,
    sections_of,
)
from headrace_query_runner.drivers.http.rest.paging import CountedPaging, Page
from headrace_query_runner.drivers.http.rest.query import RestQuery
from headrace_shared.core.notices import Code, Notice

# Common names for a next page, `normalized`. Some APIs send one on the last page too.
_NEXT_PAGE = re.compile("(odata)?next(page|records)?(url|uri|link|cursor|token|number|offset)?")
_LINK_SECTIONS = {"links", "cursor", "cursors", "responsemetadata"}
_MEANS_MORE = {"hasmore": True, "hasnext": True, "hasnextpage": True, "islast": False}


class CompletenessCheck:
    """Call `add` with every page, in order."""

    def __init__(self, query: RestQuery) -> None:
        self._query = query
        self._is_counted = isinstance(query.paging, CountedPaging)
        self._totals = TotalsCheck(**_skipped(query))
        self._is_partial = False

    def add(self, page: Page) -> None:
        self._is_partial |= (
            isinstance(page.document, dict) and page.document.get("incomplete_results") is True
        )
        is_past_end = self._is_counted and not page.row_count and page.pages_so_far > 1
        if not is_past_end:
            listing = listing_at(page.document, self._query.rows_path)
            stated = self._stated_totals(page)
            self._totals.add(listing, page.row_count, page.reply.head.headers, stated)

    def notices(self, last: Page, *, is_caught_up: bool) -> Iterator[Notice]:
        """`is_caught_up` is for a feed whose empty last page leads back to itself."""
        if self._is_partial:
            cause = "The API's `incomplete_results` says that it did not finish its search."
            yield Notice(Code.MORE_PAGES, f"{cause} Narrow the query.")
        if self._query.paging.type == "none":
            return
        if shortfall := self._totals.shortfall():
            advice = "Check `paging`" if last.pages_so_far == 1 else "Narrow the query"
            other = "If that number counts something else, set `total_path`."
            yield Notice(Code.MORE_PAGES, f"{shortfall} {advice}. {other}")
        elif not is_caught_up and (sign := self._sign_of_more(last)):
            cause = f"The last reply's `{sign}` says that there are more pages."
            yield Notice(Code.MORE_PAGES, f"{cause} Check `paging`.")

    def _stated_totals(self, page: Page) -> list[Total] | None:
        if (path := self._query.total_path) is None:
            return None
        if path and (count := count_in(value_at(page.document, path))) is not None:
            return [Total(path, "rows", count)]
        if path and page.pages_so_far == 1:
            raise HostError("paging_failed", "`total_path` must lead to a whole number. Check it.")
        return []

    def _sign_of_more(self, last: Page) -> str | None:
        if getattr(self._query.paging, "has_more_path", None):
            return None
        listing = listing_at(last.document, self._query.rows_path)
        for holder in listing.holders:
            for members in holder, *sections_of(holder):
                for name, value in members.items():
                    if _MEANS_MORE.get(normalized(name), ABSENT) is value:
                        return name
        if last.pages_so_far > 1 or self._is_counted:
            return None
        if last.next_in_header():
            return "Link"
        if last.reply.status == HTTPStatus.PARTIAL_CONTENT:
            return "206 Partial Content"
        holders = [last.document, *([] if listing.is_within_row else listing.holders)]
        return next((name for holder in holders for name in _next_pages(holder)), None)


def _next_pages(holder: object) -> Iterator[str]:
    if not isinstance(holder, dict):
        return
    for members in holder, *sections_of(holder, _LINK_SECTIONS):
        for name, value in members.items():
            # A link may be an object, whose `href` is null on the last page.
            link = value.get("href", any(value.values())) if isinstance(value, dict) else value
            if link and _NEXT_PAGE.fullmatch(normalized(name)):
                yield name


def _skipped(query: RestQuery) -> dict[str, int]:
    """A `start` of 1 skips nothing, because many APIs count from 1."""
    if not isinstance(paging := query.paging, CountedPaging) or paging.first <= 1:
        return {}
    if paging.type == "page":
        return {"pages_skipped": paging.first - 1}
    return {"rows_skipped": paging.first}
