"""Whether the pages that a REST API gave are all that it has."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace_query_runner.drivers.documents.paths import listing_at
from headrace_query_runner.drivers.documents.totals import TotalsCheck
from tests.query_runner.drivers.asking import Asker
from tests.query_runner.drivers.document_runs import reasons
from tests.query_runner.drivers.local_api import Answer

pytestmark = pytest.mark.slow

ROWS = [{"n": n} for n in range(5)]
LINES = [{"sku": "a", "amount": 70}, {"sku": "b", "amount": 50}]
PAGINGS = [
    {"type": "link"},
    {"type": "link", "next_path": "url"},
    {"type": "cursor", "parameter": "at", "next_path": "at"},
    {"type": "cursor", "parameter": "at", "next_path": "at", "has_more_path": "more"},
    {"type": "offset", "parameter": "at"},
    {"type": "page", "parameter": "page"},
]


@pytest.fixture
def rest(headrace, local_api):
    return Asker(headrace, {"type": "rest", "url": local_api.url})


def ten_pages(says, headers=None):
    """1,000 rows. `says` is what each reply adds, or a function from its offset to that."""

    def serve(asked):
        at = int(asked.param("at") or 0) + (int(asked.param("page") or 1) - 1) * 100
        following = at + 100 if at < 900 else None
        body = {"items": [{"n": n} for n in range(at, min(at + 100, 1000))]}
        body |= {"at": following, "url": following and f"?at={following}", "more": bool(following)}
        link = {"Link": f'<?at={following}>; rel="next"'} if following else {}
        return Answer(body | (says(at) if callable(says) else says), 200, link | (headers or {}))

    return serve


@pytest.mark.parametrize("paging", PAGINGS)
def test_pages_that_stop_short_of_the_total_are_truncated(rest, local_api, paging):
    query = {"rows_path": "items", "paging": paging}
    local_api.routes["/"] = ten_pages({"total_count": 5000})
    run = rest.run(query)
    assert (run["row_count"], reasons(run)) == (1000, ["truncated"])
    assert "1,000" in run["warnings"][0] and "5,000" in run["warnings"][0]
    for says, expected in [
        ({"total_pages": 11}, ["truncated"]),
        ({"total_count": 1000, "total_pages": 10}, []),
        ({"total_pages": 10}, []),
    ]:
        local_api.routes["/"] = ten_pages(says)
        assert reasons(rest.run(query)) == expected, says


def test_any_page_can_say_that_rows_are_missing(rest, local_api):
    for serve, expected in [
        (ten_pages(lambda at: {"incomplete_results": at == 300}), ["truncated"]),
        (ten_pages(lambda at: {} if at else {"@odata.count": 1001}), ["truncated"]),
        (ten_pages({}, {"X-Total": "5000"}), ["truncated"]),
        (ten_pages({"has_more": True}), ["truncated"]),
        (ten_pages(lambda at: {"has_more": at < 900, "incomplete_results": False}), []),
        (ten_pages(lambda at: {"total": 1000 if at else 1001}), []),
    ]:
        local_api.routes["/"] = serve
        assert reasons(rest.run({"rows_path": "items"})) == expected


def test_rows_that_the_query_skips_are_not_missing(rest, local_api):
    offset, page = PAGINGS[-2] | {"start": 300}, PAGINGS[-1] | {"start": 4}
    for says, expected in [
        ({"total": 1000}, []),
        ({"total_pages": 10}, []),
        ({"total": 1001}, ["truncated"]),
    ]:
        local_api.routes["/"] = ten_pages(says)
        for paging in offset, page:
            run = rest.run({"rows_path": "items", "paging": paging})
            assert (run["row_count"], reasons(run)) == (700, expected), (says, paging)


def test_one_page_with_a_larger_total_is_truncated(rest, local_api):
    for path, answer in [
        ("data", {"data": ROWS, "total": 6}),
        ("data", {"data": ROWS, "total": "6"}),
        ("data", {"data": [], "total": 6}),
        ("data", {"data": ROWS, "total_pages": 2}),
        ("data", {"data": ROWS, "id": "reply-1", "total": 6, "limit": 5}),
        ("data", {"data": ROWS, "meta": {"pagination": {"totalElements": 6}}}),
        ("data", {"data": ROWS, "count": 6, "next": None}),
        ("data.list", {"data": {"list": ROWS, "total": 6}}),
        ("data.list", {"data": {"list": ROWS, "hasNextPage": True}}),
        ("hits.hits", {"hits": {"hits": ROWS, "total": {"value": 6}}}),
        ("orders.lines", {"orders": [{"lines": ROWS}], "total": 2}),
        ("", {"data": ROWS, "total_count": 6}),
        ("", Answer(ROWS, headers={"X-WP-TotalPages": "2"})),
        ("", Answer(ROWS, headers={"Content-Range": "0-4/6"})),
    ]:
        local_api.routes["/"] = answer
        assert reasons(rest.run({"rows_path": path})) == ["truncated"], answer


def test_a_total_that_counts_no_rows_marks_nothing(rest, local_api):
    for path, answer in [
        ("", {"total": 120, "lines": LINES[:1]}),
        ("", {"total_count": 42}),
        ("order", {"order": {"total": 120}}),
        ("lines", {"id": 7, "total": 130, "lines": LINES}),
        ("lines", {"orderId": 7, "total": 130, "lines": LINES}),
        ("lines", {"currency": "EUR", "total": 130, "lines": LINES}),
        ("lines", {"total": 130.0, "lines": LINES}),
        ("lines", {"total": 120, "lines": LINES}),
        ("chapters", {"id": 7, "pages": 320, "chapters": ROWS}),
        ("data", {"data": ROWS, "count": 100}),
        ("data.0", {"data": ROWS, "total": 5}),
        ("orders.lines", {"orders": [{"lines": LINES[:1]}, {"lines": []}], "total": 2}),
        ("data", {"data": [], "total": 0, "total_pages": 1}),
    ]:
        local_api.routes["/"] = answer
        run = rest.run({"rows_path": path})
        assert (reasons(run), run["warnings"]) == ([], []), answer


def test_a_total_of_rows_does_not_hide_a_total_of_pages(rest, local_api):
    for pages, expected in (5, ["truncated"]), (1, []):
        local_api.routes["/"] = {"items": LINES, "total": 2, "page": 1, "total_pages": pages}
        assert reasons(rest.run({"rows_path": "items"})) == expected


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("nextPage", 2),
        ("next_page_url", "?page=2"),
        ("pagination.next_cursor", "a"),
        ("meta.next", "?page=2"),
        ("meta.pagination.links.next", "?page=2"),
        ("_links.next.href", "?page=2"),
        ("paging.cursors.nextToken", "a"),
        ("paging.next.after", "a"),
    ],
)
def test_a_next_page_that_was_not_followed_is_truncated(rest, local_api, path, value):
    for sign, expected in (value, ["truncated"]), (None, []), ("", []), (False, []):
        for key in reversed(path.split(".")):
            sign = {key: sign}
        local_api.routes["/"] = {"items": LINES} | sign
        assert reasons(rest.run({"rows_path": "items"})) == expected, sign


def test_a_next_page_is_looked_for_around_the_rows_and_not_in_them(rest, local_api):
    for path, answer, expected in [
        ("data.items", {"data": {"items": LINES, "nextPage": 2}}, ["truncated"]),
        ("items", {"items": [{"next": "b"}], "next_billing_date": "2026-02-03"}, []),
        ("step", {"step": {"name": "a", "next": "b"}}, []),
    ]:
        local_api.routes["/"] = answer
        assert reasons(rest.run({"rows_path": path})) == expected, answer


def test_a_bare_total_that_is_a_columns_sum_counts_rows_only_beside_paging(rest, local_api):
    votes = [{"option": "a", "votes": 20}, {"option": "b", "votes": 30}]
    for answer, expected in [
        ({"total": 50}, []),
        ({"meta": {"total": 50}}, []),
        ({"total": 50, "results": [{"votes": None}, {"votes": 19.5}, {"votes": 30.5}, {}]}, []),
        ({"total": 51}, ["truncated"]),
        ({"total_count": 50}, ["truncated"]),
        ({"total": 50, "page": 1}, ["truncated"]),
        ({"total": 50, "meta": {"per_page": 2}}, ["truncated"]),
        ({"pagination": {"total": 50}}, ["truncated"]),
        ({"total": 50, "nextPage": 2}, ["truncated"]),
        (
            {"total": 3, "results": [{"id": n, "userId": n, "rank": n} for n in (1, 2)]},
            ["truncated"],
        ),
    ]:
        local_api.routes["/"] = {"results": votes} | answer
        assert reasons(rest.run({"rows_path": "results"})) == expected, answer


def test_total_path_says_which_number_is_the_total(rest, local_api):
    local_api.routes["/"] = {"data": ROWS, "total": 900, "found": {"all": 6, "shown": 5}}
    for total_path, expected in (False, []), ("found.shown", []), ("found.all", ["truncated"]):
        assert reasons(rest.run({"rows_path": "data", "total_path": total_path})) == expected
    error = rest.error({"rows_path": "data", "total_path": "found"})
    assert (error["code"], "total_path" in error["detail"]) == ("paging_failed", True)


@given(
    st.lists(st.integers(1, 20), min_size=1, max_size=6),
    st.integers(0, 3),
    st.sampled_from(["total", "totalCount", "total_results", "numFound"]),
    st.sampled_from(["", "meta", "pagination"]),
)
def test_rows_are_missing_exactly_when_the_total_is_larger(sizes, missing, name, section):
    stated, tally = {name: sum(sizes) + missing}, TotalsCheck()
    for size in sizes:
        page = {"data": [{"n": 1}] * size} | ({section: stated} if section else stated)
        tally.add(listing_at(page, "data"), size)
    assert bool(tally.shortfall()) == bool(missing)
