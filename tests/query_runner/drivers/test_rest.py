import gzip
import json
from base64 import b64encode
from datetime import UTC, datetime

import pytest

from headrace_query_runner.drivers.http.client import wait_seconds
from tests.query_runner.drivers.api_places import JSON_GAPS, JSON_TYPES, TOKEN, api_place
from tests.query_runner.drivers.asking import Asker, error_codes, probe, types
from tests.query_runner.drivers.document_runs import (
    DAY,
    MIDNIGHT,
    TOKYO,
    assert_no_rows_pass_every_step,
    in_zone,
    reasons,
)
from tests.query_runner.drivers.local_api import NEVER, Answer, LocalApi, redirect
from tests.query_runner.drivers.subjects import Subject
from tests.query_runner.drivers.test_every_driver import *  # noqa: F403
from tests.support.api import refused
from tests.support.certificates import CertificateAuthority

TEXT = {"v": {"type": "text"}}
NUMBERS = [{"n": n} for n in range(5)]


def serve_items(asked, items):
    if asked.param("slow"):
        return NEVER
    if asked.param("nonsense"):
        return Answer({"error": "unknown filter"}, 400)
    if asked.body:
        return [item for item in items if item["id"] in asked.body["ids"]]
    return [item for item in items if asked.param("name") in (None, item.get("name"))]


SUBJECTS = {
    "rest": Subject(
        api_place({"type": "rest", "post_paths": ["/"]}, serve_items),
        slow={"params": {"slow": True}},
        everything={},
        by_name={"params": {"name": "{{ name }}"}, "columns": ["id"]},
        by_ids={"method": "POST", "body": {"ids": "{{ ids }}"}},
        wrong={"params": {"nonsense": 1}},
        writes=(
            {"method": "DELETE"},
            {"method": "POST", "path": "items"},
            {"params": {"_method": "DELETE"}},
            {"headers": {"X-HTTP-Method-Override": "DELETE"}},
        ),
        speaks_sql=False,
        is_quick=True,
        item_types=JSON_TYPES,
        gaps=JSON_GAPS,
    )
}


@pytest.fixture
def rest(headrace, local_api):
    connection = {"type": "rest", "url": f"{local_api.url}/v1", "post_paths": ["search"]}
    return Asker(headrace, connection | {"token": TOKEN, "allow_http": True})


def test_each_kind_of_login(rest, local_api):
    local_api.routes["/v1"] = []
    basic = "Basic " + b64encode("åse:pa:ss".encode()).decode()
    for change, header, sent in [
        ({}, "authorization", f"Bearer {TOKEN}"),
        ({"token_header": "X-Api-Key"}, "x-api-key", TOKEN),
        ({"token": None, "user": "åse", "password": "pa:ss"}, "authorization", basic),
    ]:
        rest.save(**change)
        rest.answer({})
        assert local_api.asked[-1].headers[header] == sent


def test_a_value_stays_one_value_wherever_it_stands(rest, local_api):
    value, segment = 'a/b?c=d&e#"{{ v }}" %', "a%2Fb%3Fc%3Dd%26e%23%22%7B%7B%20v%20%7D%7D%22%20%25"
    rest.save(post_paths=["shops/*/*"])
    local_api.routes[f"/v1/shops/{segment}"] = []
    query = {
        "method": "POST",
        "path": "shops/{{ v }}?first={{ v }}",
        "params": {"second": "is:{{ v }}", "id": "{{ ids }}", "absent": None},
        "headers": {"X-Shop": "{{ v }}"},
        "body": {"where": [{"eq": "{{ v }}", "in": "{{ ids }}"}]},
    }
    parameters = TEXT | {"ids": {"type": "integer", "list": True}}
    rest.answer(query, {"v": value, "ids": [1, 2]}, parameters=parameters)
    (asked,) = local_api.asked
    assert asked.params == {"first": [value], "second": [f"is:{value}"], "id": ["1", "2"]}
    assert asked.headers["x-shop"] == value
    assert asked.body == {"where": [{"eq": value, "in": [1, 2]}]}


def test_a_value_that_would_change_the_request_is_refused(rest, local_api):
    for query, value in [
        ({"path": "shops/{{ v }}/orders"}, ".."),
        ({"path": "shops/{{ v }}"}, ""),
        ({"path": "shops/{{ v }}"}, "../../other"),
        ({"headers": {"X-Shop": "{{ v }}"}}, "a\r\nX-Role: admin"),
        ({"params": {"{{ v }}": 1}}, "key"),
    ]:
        assert rest.refusal(query, {"v": value}, parameters=TEXT)["errors"]
    no_ids = {"v": {"list": True, "default": []}}
    assert "drop" in rest.refusal({"params": {"id": "{{ v }}"}}, parameters=no_ids)["detail"]
    assert local_api.asked == []


def test_nothing_leaves_the_base_url(rest, local_api):
    with LocalApi() as other:
        authority = other.url.removeprefix("http://")
        for path in "../other", "%2e%2e/other", "a/%252e%252e/..%2fother", f"{other.url}/v1":
            rest.refusal({"path": path})
        assert rest.error({"path": f"//{authority}/v1"})["code"] == "query_failed"
        for target in [
            f"{other.url}/v1",
            f"//{authority}/v1",
            f"{local_api.url}@{authority}/v1",
            f"{local_api.url}/v10",
            "/other",
            "/v1/../other",
            "/v1/%2e%2e/other",
        ]:
            link = {"Link": f'<{target}>; rel="next"'}
            for answer, query in [
                (redirect(target), {}),
                (Answer(NUMBERS, headers=link), {}),
                ({"next": target}, {"paging": {"type": "link", "next_path": "next"}}),
            ]:
                local_api.routes["/v1"] = answer
                run = rest.run(query)
                assert (error_codes(run), run["rows"]) == (["outside_base_url"], []), target
        assert other.asked == []
    assert {asked.path for asked in local_api.asked} == {"/v1", f"/v1/{authority}/v1"}


def test_redirects_within_it_are_followed_but_carry_no_post_elsewhere(rest, local_api):
    local_api.routes |= {"/v1/old": redirect("new"), "/v1/new": NUMBERS, "/v1/o": redirect("o")}
    assert rest.column({"path": "old"}) == [0, 1, 2, 3, 4]
    assert rest.error({"path": "o"})["code"] == "unexpected_reply"
    local_api.routes["/v1/search"] = redirect("new", 307)
    assert rest.error({"path": "search", "method": "POST"})["code"] == "not_read_only"


def serve_pages(asked):
    at = int(asked.param("at") or (asked.body or {}).get("at") or 0)
    if page := asked.param("page"):
        at = (int(page) - 1) * 2
    following = at + 2 if at + 2 < len(NUMBERS) else None
    link = following and f"search?at={following}"
    body = {"data": NUMBERS[at : at + 2], "meta": {"at": following, "url": link}}
    body |= {"more": bool(following), "end": at + 2}
    return Answer(
        body, headers={"Link": f'<?at=0>; rel="first", <{link}>; rel="next"'} if link else {}
    )


@pytest.mark.parametrize(
    "paging",
    [
        {"type": "link"},
        {"type": "link", "next_path": "meta.url"},
        {"type": "cursor", "parameter": "at", "next_path": "meta.at"},
        {"type": "cursor", "parameter": "at", "next_path": "meta.at", "in_body": True},
        {"type": "cursor", "parameter": "at", "next_path": "end", "has_more_path": "more"},
        {"type": "offset", "parameter": "at"},
        {"type": "page", "parameter": "page"},
    ],
)
def test_every_page_is_read_and_none_past_the_row_cap(rest, local_api, paging):
    local_api.routes["/v1/search"] = serve_pages
    query = {"path": "search", "rows_path": "data", "paging": paging}
    query |= {"method": "POST", "body": {}} if "in_body" in paging else {}
    run = rest.answer(query)
    assert (run["rows"], run["complete"]) == ([[0], [1], [2], [3], [4]], True)
    local_api.asked.clear()
    assert rest.run(query, max_rows=1)["incomplete_reasons"] == ["truncated"]
    assert len(local_api.asked) == 1


def test_mistyped_paging_never_passes_for_the_whole(rest, local_api):
    local_api.routes["/v1/search"] = serve_pages
    for paging in [
        {"type": "offset", "parameter": "skip"},
        {"type": "cursor", "parameter": "after", "next_path": "meta.at"},
        {"type": "cursor", "parameter": "at", "next_path": "meta.cursor"},
        {"type": "cursor", "parameter": "at", "next_path": "cursor", "has_more_path": "moar"},
        {"type": "link", "next_path": "meta"},
    ]:
        assert not rest.run({"path": "search", "rows_path": "data", "paging": paging})["complete"]


def test_a_reply_that_tells_of_more_pages_is_incomplete(rest, local_api):
    for sign, expected in [
        ({"has_more": True}, ["truncated"]),
        ({"@odata.nextLink": "?at=5"}, ["truncated"]),
        ({"total_count": 6}, ["truncated"]),
        ({"total_count": 5, "has_more": False, "next": None}, []),
    ]:
        local_api.routes["/v1"] = {"data": NUMBERS} | sign
        assert rest.run({"rows_path": "data"})["incomplete_reasons"] == expected
        assert rest.run({"rows_path": "data", "paging": {"type": "none"}})["complete"]


def test_an_empty_page_a_status_and_a_header_can_tell_of_more_too(rest, local_api):
    for answer in [
        {"data": [], "has_more": True},
        Answer({"data": NUMBERS}, 206),
        Answer({"data": NUMBERS}, headers={"X-Total-Count": "6"}),
    ]:
        local_api.routes["/v1"] = answer
        assert rest.run({"rows_path": "data"})["incomplete_reasons"] == ["truncated"]
    local_api.routes["/v1"] = Answer(NUMBERS, headers={"X-Total-Count": "5"})
    assert rest.run({})["complete"]


def test_an_answer_that_is_not_ready_is_not_an_empty_one(rest, local_api):
    for body in b"", {}:
        local_api.routes["/v1"] = Answer(body, 202)
        assert rest.error({})["code"] == "not_ready"


def test_a_page_that_fails_takes_the_earlier_ones_with_it(rest, local_api):
    local_api.routes["/v1"] = Answer(NUMBERS, headers={"Link": '</v1/absent>; rel="next"'})
    run = rest.run({})
    assert (run["status"], run["rows"]) == ("failed", [])


def test_it_waits_when_told_to_unless_the_wait_is_too_long(rest, local_api):
    answers = [Answer(status=429, headers={"Retry-After": "0"}), Answer(status=429), NUMBERS]
    local_api.routes["/v1"] = lambda _: answers.pop(0)
    assert len(rest.rows({})) == 5
    for seconds in "3600", "0":
        local_api.routes["/v1"] = Answer(status=429, headers={"Retry-After": seconds})
        assert rest.error({})["code"] == "rate_limited"


def test_retry_after_is_seconds_or_a_date():
    now = datetime(2026, 1, 31, 12, tzinfo=UTC)
    given = "7", "Sat, 31 Jan 2026 12:00:30 GMT", "Sat, 31 Jan 2026 11:00:00 GMT", "soon", None
    assert [wait_seconds(text, 2, now) for text in given] == [7, 30, 0, 1, 1]


def test_values_keep_every_digit(rest, local_api):
    body = b'[{"id": 9007199254740995, "sum": 98765432.9876543219, "f": 1, "a": {"b": [1]}},'
    body += b'{"id": 1, "f": 0.5, "late": true}]'
    zipped = gzip.compress(b"\xef\xbb\xbf" + body)
    local_api.routes["/v1"] = Answer(zipped, headers={"Content-Encoding": "gzip"})
    run = rest.answer({})
    assert types(run) == ["integer", "decimal", "float", "json", "boolean"]
    assert run["rows"] == [
        ["9007199254740995", "98765432.9876543219", 1, {"b": [1]}, None],
        [1, None, 0.5, None, True],
    ]
    run = rest.answer({"columns": ["a.b.0", "a.c"]})
    assert (run["rows"], "a.c" in run["warnings"][0]) == ([[1, None], [None, None]], True)


def test_keys_that_differ_in_case_stay_apart_across_batches(rest, local_api):
    first = json.dumps([{"id": 1, "ID": 2}]).encode() + b" " * 2**22
    local_api.routes["/v1"] = Answer(first, headers={"Link": '</v1/last>; rel="next"'})
    local_api.routes["/v1/last"] = [{"ID": 3}]
    assert rest.rows({}) == [[1, 2], [None, 3]]
    local_api.routes["/v1/last"] = [{"ID": 3, "ID_1": 4}]
    assert rest.rows({}) == [[1, 2, None], [None, 3, 4]]


def test_a_reply_that_cannot_be_read_says_why(rest, local_api):
    for answer, code, words in [
        (Answer(b"<html>", headers={"Content-Type": "text/html"}), "unexpected_reply", "text/html"),
        ({"orders": []}, "query_failed", "'orders'"),
        (Answer({"error": "no scope"}, 403), "permission_denied", "no scope"),
        (b" " * (2**26 + 1), "reply_too_large", "HEADRACE_MAX_REPLY_MB"),
    ]:
        local_api.routes["/v1"] = answer
        error = rest.error({"rows_path": "data"})
        assert (error["code"], words in error["detail"]) == (code, True), error


def test_the_exchanges_show_all_but_the_secret(headrace, rest, local_api):
    def echo(asked):
        said = asked.headers["authorization"]
        headers = {"X-Echo": said, "Set-Cookie": "session=1", "X-Left": "9"}
        return Answer([{"said": said}], int(asked.param("status")), headers)

    local_api.routes["/v1/echo"] = echo
    for status in 200, 500:
        run = rest.run({"path": "echo", "params": {"status": status}})
        shown = rest.api.read(f"runs/{run['id']}/exchanges")
        (exchange,) = shown["items"]
        assert (exchange["url"], exchange["status"]) == (f"/echo?status={status}", status)
        assert exchange["request_headers"] == {"authorization": "***"}
        assert (exchange["headers"]["x-left"], exchange["headers"]["set-cookie"]) == ("9", "***")
        assert exchange["body"] == '[{"said": "Bearer ***"}]'
        assert TOKEN not in json.dumps([run, shown]) + headrace.logs()


def test_a_hidden_credential_marks_only_the_columns_that_held_it(rest, local_api):
    row = {"id": 1, "file": {"name": "a", "url": f"/a?key={TOKEN}"}}
    local_api.routes["/v1"] = {"data": [row], "plain": [{"card": "***4"}], "self": TOKEN}
    run = rest.run({"rows_path": "data"})
    assert run["rows"] == [[1, {"name": "a", "url": "/a?key=***"}]]
    assert (reasons(run), "'file'" in run["warnings"][0]) == (["values_lost"], True)
    dropped = rest.run({"rows_path": "data"}, normalise=[{"op": "drop", "columns": ["file"]}])
    assert reasons(dropped) == []
    for query in {"rows_path": "data", "columns": ["id", "file.name"]}, {"rows_path": "plain"}:
        run = rest.run(query)
        assert (reasons(run), run["warnings"]) == ([], [])


def test_a_timestamp_is_sent_with_the_offset_of_a_named_zone(rest, local_api):
    local_api.routes["/v1"] = []
    for zone, parameters, sent in [
        (None, MIDNIGHT, "2026-01-31T00:00:00"),
        (TOKYO, MIDNIGHT, "2026-01-31T00:00:00+09:00"),
        (TOKYO, DAY, "2026-01-31"),
    ]:
        in_zone(rest, zone, {"params": {"since": "{{ v }}"}}, parameters=parameters)
        assert local_api.asked[-1].param("since") == sent


def test_raw_replies_are_for_those_who_may_query(headrace, rest, local_api, name):
    local_api.routes["/v1"] = lambda asked: NUMBERS[int(asked.param("at")) :][:1]
    viewer, author = headrace.user([f"{name}-view"]), headrace.user([f"{name}-query"])
    rest.save(groups={f"{name}-view": "view", f"{name}-query": "query"})
    query = {"paging": {"type": "offset", "parameter": "at"}}
    rest.api.save(f"library/sources/{name}", rest.source(query))
    path = f"runs/{viewer.run(f'library/{name}')['id']}/exchanges"
    refused(viewer.get(f"/v1/{path}"), 403)
    refused(headrace.user().get(f"/v1/{path}"), 404)
    shown = author.read(path)
    assert (shown["count"], [each["url"][-1] for each in shown["items"]]) == (6, list("01235"))


def test_https_checks_the_certificate(headrace, tmp_path):
    authority = CertificateAuthority(tmp_path)
    with LocalApi(tls=authority.server()) as server:
        connection = {"type": "rest", "url": server.url, "token": TOKEN}
        assert error_codes(probe(headrace.admin, connection)) == ["tls_failed"]
        assert server.asked == []
        trusted = connection | {"ca_certificate": authority.certificate.read_text()}
        assert probe(headrace.admin, trusted)["ok"]
        assert not probe(headrace.admin, trusted | {"probe_path": "absent"})["ok"]


@pytest.mark.slow
def test_no_rows_pass_every_step_and_a_mistyped_column_among_rows_does_not(rest, local_api):
    local_api.routes["/v1"] = []
    assert_no_rows_pass_every_step(rest, {})
    assert_no_rows_pass_every_step(rest, {"columns": ["sku", "qty"]})
    local_api.routes["/v1"] = NUMBERS
    run = rest.run({}, filters=[{"keep": {"column": "qty", "op": "gt", "value": 5}}])
    assert run["error"]["code"] == "unknown_column"


def test_a_type_that_changes_between_batches_never_orders_wrongly(rest, local_api):
    first = json.dumps([{"n": 9}]).encode() + b" " * 2**22
    local_api.routes["/v1"] = Answer(first, headers={"Link": '</v1/last>; rel="next"'})
    largest = {"summarise": "select max(n) from data"}
    local_api.routes["/v1/last"] = [{"n": 10.5}]
    run = rest.run({}, **largest)
    assert (run["rows"], reasons(run)) == ([[10.5]], [])
    local_api.routes["/v1/last"] = [{"n": "10"}]
    assert reasons(rest.run({}, **largest)) == ["ambiguous"]
