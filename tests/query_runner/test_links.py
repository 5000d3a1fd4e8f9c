"""GET /v1/library/sources/{name}/rows"""

import random
import socket
from contextlib import closing
from io import BytesIO
from urllib.parse import urlencode

import pyarrow as pa
import pyarrow.parquet
import pytest

from headrace_query_runner.api.runs.link_query import values_in
from headrace_query_runner.results.exports import MEDIA_TYPES
from tests.query_runner.fleets import Gate, ended, sqlite_fleet
from tests.support.api import refused, succeeded
from tests.support.headrace import unique_name

SALES = (
    "create table sales(sku text, qty int); insert into sales values ('a', 1), ('b', 2), ('ø', 4)"
)
TOTAL = {
    "query": "select sum(qty) as qty from sales where sku in ({{ skus }}) and qty >= {{ least }}",
    "parameters": {"skus": {"list": True}, "least": {"type": "integer", "default": 0}},
}


@pytest.fixture(scope="module")
def group(headrace):
    return headrace.admin.save(f"groups/{unique_name()}", {})["name"]


@pytest.fixture(scope="module")
def fleet(headrace, group):
    """The host `rome` is missing."""
    return sqlite_fleet(headrace, {"oslo": SALES, "rome": None}, groups={group: "view"})


@pytest.fixture
def link(headrace, fleet, name):
    """Saves a source, by default on `oslo` alone, and gives its link."""

    def save(**source):
        whole = {"connection": fleet["connection"], "query": "select * from sales", **source}
        headrace.admin.save(f"library/sources/{name}", whole)
        return f"/v1/library/sources/{name}/rows"

    return save


@pytest.fixture
def scoped(headrace, name):
    return headrace.token_of("admin", [f"library/{name}"])


def test_each_format_is_the_export_of_the_run(headrace, link, name):
    admin, path = headrace.admin, link()
    for format, media_type in MEDIA_TYPES.items():
        reply = admin.get(path, params={"format": format})
        run_id = reply.headers["Headrace-Run-Id"]
        export = admin.get(f"/v1/runs/{run_id}/rows", params={"format": format})
        assert reply.headers["Content-Type"] == media_type
        assert reply.content == export.content or format == "xlsx"  # a zip holds the time

    reply = admin.get(f"{path}?format=csv")
    run = admin.read(f"runs/{reply.headers['Headrace-Run-Id']}")
    assert reply.text == "sku,qty\r\na,1\r\nb,2\r\nø,4\r\n"
    assert reply.headers["Content-Disposition"] == f'attachment; filename="{name}.csv"'
    assert reply.headers["Cache-Control"] == "no-store"
    assert reply.headers["Headrace-Complete"] == "true"
    assert reply.headers["Headrace-Run-Started-At"] == run["started_at"]


def test_limit_gives_the_first_rows_and_counts_the_rest(headrace, link):
    reply = headrace.admin.get(f"{link()}?limit=1")
    assert succeeded(reply)["rows"] == [["a", 1]]
    assert reply.headers["Headrace-Rows-Omitted"] == "2"


def test_values_are_typed_and_repeated_for_a_list(headrace, link):
    path = link(**TOTAL)
    totals = {
        "v.skus=b": 2,
        "v.skus=a&v.skus=%C3%B8": 5,
        "v.skus=a&v.least=2&v.skus=b": 2,
        "v.skus=a,b": None,
        "v.skus=": None,
        "v.skus=a')+or+('1'%3D'1": None,
    }
    got = {query: succeeded(headrace.admin.get(f"{path}?{query}"))["rows"] for query in totals}
    assert got == {query: [[total]] for query, total in totals.items()}


def test_the_time_zone_decides_what_today_is(headrace, link):
    path = link(query="select {{ day }} as day", parameters={"day": {"type": "date"}})
    east, west = (
        succeeded(headrace.admin.get(path, params={"v.day": "today", "time_zone": zone}))["rows"]
        for zone in ("Pacific/Kiritimati", "Etc/GMT+12")  # 26 hours apart
    )
    assert east > west


MISTAKES = {
    "v.least=1&v.least=2": ("v.least", "This takes one value"),
    "v.least=1&v.least=1": ("v.least", "This takes one value"),
    "v.least=": ("v.least", "is not a whole number"),
    "v.lest=1": ("v.lest", "no parameter 'lest'. It declares: skus, least"),
    "v.least[]=1": ("v.least[]", "only letters, digits and '_'"),
    "v.=1": ("v.", "only letters, digits and '_'"),
    "least=1": ("least", "v.NAME for a parameter's value"),
    "max_age=60": ("max_age", "Did you mean 'max_age_seconds'?"),
    "offset=1": ("offset", "pages could overlap"),
    "format=csv&format=json": ("format", "once"),
    "format=xml": ("format", "'csv'"),
    "format=": ("format", "'csv'"),
    "max_age_seconds=nan": ("max_age_seconds", "Input should be"),
    "allow_incomplete": ("allow_incomplete", "boolean"),
    "time_zone=Oslo": ("time_zone", "Unknown time zone"),
}


def test_no_mistake_in_a_link_is_ignored(headrace, link, name, scoped):
    path = link(**TOTAL)
    for api in (headrace.admin, scoped):
        for query, (field, words) in MISTAKES.items():
            (error,) = refused(api.get(f"{path}?v.skus=a&{query}"), 422)["errors"]
            assert (error["field"], words in error["message"]) == (field, True), error
        assert refused(api.get(path), 422)["detail"].startswith("v.skus: The parameter 'skus' has")
        assert "UTF-8" in refused(api.get(f"{path}?v.skus=%F8"), 422)["detail"]
        with_body = api.request("GET", f"{path}?v.skus=a", json={"values": {"least": 2}})
        assert "no body" in refused(with_body, 422)["detail"]
    assert headrace.admin.read("runs", source=f"library/{name}")["items"] == []


def test_a_join_passes_values_to_its_inputs(headrace, fleet, link):
    inputs = {"sold": {"connection": fleet["connection"], **TOTAL}}
    path = link(connection=None, inputs=inputs, query="select qty * 10 as qty from sold")
    assert succeeded(headrace.admin.get(f"{path}?v.skus=a&v.skus=b"))["rows"] == [[30]]
    assert refused(headrace.admin.get(path), 422)["errors"][0]["field"] == "v.skus"


def test_any_values_survive_a_query_string():
    chance = random.Random(1)

    def text():
        return "".join(chance.choices("a &=+%#;,.'\"\\\nø😀", k=chance.randrange(6)))

    for _ in range(300):
        lists = {f"p{n}": [text() for _ in range(chance.randint(1, 3))] for n in range(3)}
        query = urlencode({f"v.{name}": each for name, each in lists.items()}, doseq=True)
        expected = {name: each if each[1:] else each[0] for name, each in lists.items()}
        assert values_in(query.encode()) == expected


def _request(headrace, target):
    connection = socket.create_connection((headrace.host, headrace.port))
    headers = f"Host: x\r\nConnection: close\r\nAuthorization: Bearer {headrace.admin.token}"
    connection.sendall(f"GET {target} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
    return closing(connection)


def test_a_value_that_is_not_percent_encoded_is_not_misread(headrace, link):
    with _request(headrace, f"{link(**TOTAL)}?v.skus=ø") as connection:
        assert connection.makefile("rb").readline().split()[1] == b"400"


@pytest.mark.parametrize("reason", ["hosts_missing", "truncated", "values_lost"])
def test_an_incomplete_result_is_a_424_unless_allowed(headrace, fleet, link, name, reason):
    source, rows = {
        "hosts_missing": (fleet | {"summarise": "select sum(qty) as n from data"}, "n\r\n7\r\n"),
        "truncated": ({"max_rows": 1}, "sku,qty\r\na,1\r\n"),
        "values_lost": ({"query": "select '' as t union all select null"}, 't\r\n""\r\n""\r\n'),
    }[reason]
    path = f"{link(**source)}?format=csv"

    problem = refused(headrace.admin.get(path), 424)
    assert (problem["code"], problem["incomplete_reasons"]) == ("incomplete", [reason])
    assert headrace.admin.read(f"runs/{problem['run_id']}")["source"] == f"library/{name}"

    reply = headrace.admin.get(f"{path}&allow_incomplete=true")
    assert (reply.text, reply.headers["Headrace-Incomplete-Reasons"]) == (rows, reason)
    assert f'"{name}-incomplete.csv"' in reply.headers["Content-Disposition"]


def test_a_failed_run_is_a_424_even_when_incomplete_is_allowed(headrace, link):
    path = link(query="select salary from sales")
    problem = refused(headrace.admin.get(f"{path}?allow_incomplete=true"), 424)
    assert (problem["code"], problem["error_code"]) == ("run_failed", "query_failed")
    assert "no such column: salary" in problem["detail"]


def test_links_share_runs_until_the_source_changes(headrace, link, name, scoped):
    path = f"{link(**TOTAL)}?v.skus=a"
    shared = headrace.admin.run(f"library/{name}", values={"skus": ["a"]})["id"]

    def run_of(query):
        return scoped.get(path + query).headers["Headrace-Run-Id"]

    assert run_of("&max_age_seconds=600&format=csv") == shared
    assert run_of("&max_age_seconds=600&v.least=1") != shared
    assert run_of("") != shared
    link(**TOTAL | {"query": TOTAL["query"].replace("sum(qty)", "-sum(qty)")})
    assert succeeded(scoped.get(f"{path}&max_age_seconds=600"))["rows"] == [[-1]]


def test_a_client_that_leaves_cancels_its_run(headrace, postgres, link, name):
    with Gate(headrace, postgres) as gate:
        with _request(headrace, link(**gate.source)):
            gate.await_queries(1)
        gate.await_queries(0)
    (run,) = headrace.admin.read("runs", source=f"library/{name}")["items"]
    assert ended(headrace.admin, run["id"])["status"] == "cancelled"


def test_a_scope_gives_no_more_than_its_user_has(headrace, group, link, name):
    path, user = link(), headrace.user([group])
    scoped = headrace.token_of(user.name, [f"library/{name}"])
    assert len(succeeded(scoped.get(f"{path}?max_age_seconds=600"))["rows"]) == 3

    headrace.admin.save(f"users/{user.name}", {})
    hidden = refused(scoped.get(f"{path}?max_age_seconds=600"), 404)
    succeeded(headrace.admin.delete(f"/v1/library/sources/{name}"))
    assert refused(scoped.get(path), 404) == hidden


def test_a_token_is_not_taken_from_the_url(headrace, link, scoped):
    refused(headrace.anonymous.get(f"{link()}?access_token={scoped.token}"), 401)


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ({"query": "select salary from sales"}, 424),
        ({"query": "select {{ vars.salary }}"}, 422),
        ({"query": "select salary(qty) from sales", "combine": True}, 422),
    ],
)
def test_an_admins_scoped_token_is_told_nothing_of_the_source(
    headrace, fleet, link, scoped, source, status
):
    path = link(**(fleet if "combine" in source else {}), **source)
    assert "salary" in refused(headrace.admin.get(path), status)["detail"].lower()
    told = str(refused(scoped.get(path), status)).lower()
    assert "salary" not in told
    assert fleet["connection"] not in told


def test_a_scoped_tokens_file_names_no_missing_host(headrace, fleet, link, scoped):
    path = f"{link(**fleet)}?format=parquet&allow_incomplete=true&max_age_seconds=600"

    def metadata(api):
        return pa.parquet.read_schema(BytesIO(api.get(path).content)).metadata

    assert b"rome" in metadata(headrace.admin)[b"headrace.warnings"]
    assert b"rome" not in metadata(scoped)[b"headrace.warnings"]
    assert metadata(scoped)[b"headrace.incomplete_reasons"] == b'["hosts_missing"]'
