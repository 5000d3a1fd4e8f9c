import uuid
from datetime import UTC, datetime

import bson
import pytest

from tests.query_runner.drivers.asking import Asker, error_codes, probe, types
from tests.query_runner.drivers.document_runs import (
    DAY,
    MIDNIGHT,
    TOKYO,
    assert_no_rows_pass_every_step,
    in_zone,
    reasons,
)
from tests.query_runner.drivers.subjects import (
    ITEM_DOCUMENTS,
    ITEM_TYPES,
    Place,
    Subject,
    network_faults,
)
from tests.query_runner.drivers.test_every_driver import *  # noqa: F403
from tests.support.certificates import CertificateAuthority
from tests.support.headrace import unique_name
from tests.support.servers.mongodb import MongoDB

pytestmark = pytest.mark.slow

ID = "65b9a0000000000000000001"
ALL = {"collection": "items", "sort": {"id": 1}, "projection": {"_id": 0}}


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return CertificateAuthority(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def mongodb(authority):
    with MongoDB(tls=authority.server()) as server:
        yield server


@pytest.fixture(scope="module")
def client(mongodb):
    with mongodb.client() as client:
        yield client


def open_place(fixtures):
    client, name = fixtures("client"), unique_name()
    items = client[name].items
    items.insert_many(
        x | {"price": x["price"] and bson.Decimal128(x["price"])} for x in ITEM_DOCUMENTS
    )
    running = [{"$currentOp": {}}, {"$match": {"ns": f"{name}.items"}}]
    return Place(
        connection=fixtures("mongodb").connection(name),
        add_item=lambda id: items.insert_one({"id": id}),
        faults=network_faults() | {"authentication_failed": {"password": "not-this-one"}},
        slow_queries=lambda: len(list(client.admin.aggregate(running))),
    )


SUBJECTS = {
    "mongodb": Subject(
        open_place,
        slow={
            "collection": "items",
            "pipeline": [
                *[{"$project": {"n": {"$range": [0, 1000]}}}, {"$unwind": "$n"}] * 4,
                {"$count": "n"},
            ],
        },
        everything=ALL,
        by_name=ALL | {"filter": {"name": "{{ name }}"}, "columns": ["id"]},
        by_ids=ALL | {"filter": {"id": {"$in": "{{ ids }}"}}},
        wrong={"collection": "nonsense"},
        writes=(
            ALL | {"pipeline": [{"$limit": 1}, {"$out": "items"}]},
            ALL | {"pipeline": [{"$unset": "_id"}, {"$merge": "items"}]},
            {"delete": "items"},
        ),
        speaks_sql=False,
        item_types=ITEM_TYPES | {"day": "text"},
        own_columns={"_id": "text"},
        gaps={"test_no_rows_still_have_their_columns": "Only documents have types"},
    )
}


@pytest.fixture
def shop(headrace, mongodb, client, name):
    shop = Asker(headrace, mongodb.connection(name))
    shop.orders = client[name].orders
    return shop


def test_values_keep_their_meaning_and_each_can_be_asked_for(shop):
    token, noon = uuid.uuid4(), datetime(2026, 1, 31, 12, tzinfo=UTC)
    cases = {
        "_id": (bson.ObjectId(ID), "text", ID),
        "big": (bson.Int64(9007199254740995), "integer", "9007199254740995"),
        "sum": (bson.Decimal128("98765432.9876543219"), "decimal", "98765432.9876543219"),
        "at": (noon, "timestamptz", "2026-01-31T12:00:00Z"),
        "raw": (b"\xff\x00", "binary", "/wA="),
        "token": (bson.Binary.from_uuid(token), "text", str(token)),
        "op": (bson.Timestamp(7, 1), "json", {"$timestamp": {"t": 7, "i": 1}}),
        "low": (bson.MinKey(), "json", {"$minKey": 1}),
        "deep": ({"a": [float("nan"), bson.ObjectId(ID)]}, "json", {"a": ["NaN", ID]}),
    }
    shop.orders.insert_one({key: stored for key, (stored, *_) in cases.items()})
    run = shop.answer({"collection": "orders"})
    assert list(zip(types(run), run["rows"][0], strict=True)) == [x[1:] for x in cases.values()]
    for condition, kind, value in [
        ({"_id": {"$oid": "{{ v }}"}}, "text", ID),
        ({"token": {"$uuid": "{{ v }}"}}, "text", str(token)),
        ({"sum": "{{ v }}"}, "decimal", "98765432.9876543219"),
        ({"at": "{{ v }}"}, "timestamp", "2026-01-31T13:00:00+01:00"),
        ({"at": {"$gt": "{{ v }}"}}, "date", "2026-01-31"),
    ]:
        query = {"collection": "orders", "filter": condition}
        assert shop.column(query, {"v": value}, parameters={"v": {"type": kind}}) == [ID]


def test_a_date_outside_the_calendar_marks_only_its_column(shop):
    never = bson.DatetimeMS(2**62)
    shop.orders.insert_one({"_id": 1, "until": never, "plan": {"name": "a", "ends": [never]}})
    run = shop.run({"collection": "orders"})
    assert run["rows"] == [[1, None, {"name": "a", "ends": [None]}]]
    assert reasons(run) == ["values_lost"]
    assert [warning.split("'")[1] for warning in run["warnings"]] == ["until", "plan"]
    assert reasons(shop.run({"collection": "orders", "columns": ["_id", "plan.name"]})) == []


def test_dates_follow_a_named_time_zone(shop):
    hours = enumerate([(30, 10), (30, 15), (31, 1)])
    shop.orders.insert_many({"_id": n, "at": datetime(2026, 1, *at, tzinfo=UTC)} for n, at in hours)

    def column(zone, query, **more):
        query = {"collection": "orders", "sort": {"_id": 1}, **query}
        return [row[-1] for row in in_zone(shop, zone, query, **more)["rows"]]

    for start, parameters, in_tokyo in [
        ("{{ v }}", MIDNIGHT, [1, 2]),
        ("{{ v }}", DAY, [1, 2]),
        ({"$date": "2026-01-31T00:00:00"}, {}, [1, 2]),
        ({"$date": "2026-01-31T00:00:00Z"}, {}, [2]),
    ]:
        query = {"filter": {"at": {"$gte": start}}, "columns": ["_id"]}
        assert column(None, query, parameters=parameters) == [2]
        assert column(TOKYO, query, parameters=parameters) == in_tokyo
    first_day = {"filter": {"at": {"$gte": {"$date": "0001-01-01"}}}, "columns": ["_id"]}
    assert column(TOKYO, first_day) == [0, 1, 2]
    for expression, in_tokyo in [
        ({"$dayOfMonth": "$at"}, 31),
        ({"$hour": ["$at"]}, 0),
        ({"$hour": {"$toDate": "$at"}}, 0),
        ({"$hour": {"date": "$at", "timezone": "UTC"}}, 15),
        ({"$dateTrunc": {"date": "$at", "unit": "day"}}, "2026-01-30T15:00:00Z"),
        ({"$dateToString": {"date": "$at", "format": "%Y-%m-%d"}}, "2026-01-31"),
        ({"$dateToString": {"date": "$at"}}, "2026-01-30T15:00:00.000Z"),
        ({"$dateFromString": {"dateString": "2026-01-31T00:00:00"}}, "2026-01-30T15:00:00Z"),
        ({"$dateFromString": {"dateString": "2026-01-31T00:00:00Z"}}, "2026-01-31T00:00:00Z"),
        ({"$literal": {"$hour": 1}}, {"$hour": 1}),
    ]:
        assert column(TOKYO, {"projection": {"x": expression}})[1] == in_tokyo, expression


def test_a_value_is_never_an_operator_a_field_or_code(shop):
    shop.orders.insert_one({"_id": 1, "name": "a", "hidden": "secret"})

    def ask(value, **query):
        return shop.post({"collection": "orders", **query}, {"v": value}, parameters={"v": {}})

    assert ask({"$ne": None}, filter={"name": "{{ v }}"}).status_code == 422
    assert ask('{"$ne": null}', filter={"name": "{{ v }}"}).json()["rows"] == []
    assert ask("$name", filter={"$expr": {"$eq": ["$name", "{{ v }}"]}}).json()["rows"] == []
    assert ask("$hidden", projection={"echo": "{{ v }}"}).json()["rows"] == [[1, "$hidden"]]
    switch = {"collection": "orders", "pipeline": [{"$project": {"hidden": "{{ n }}"}}]}
    assert shop.rows(switch, {"n": 7}, parameters={"n": {"type": "integer"}}) == [[1, 7]]
    assert ask("true", filter={"$where": "{{ v }}"}).status_code == 422
    assert ask("nonsense", filter={"_id": {"$oid": "{{ v }}"}}).status_code == 422


def test_many_batches_arrive_whole_and_a_pipeline_groups_them(shop):
    shop.orders.insert_many({"_id": n, "odd": n % 2} for n in range(25_000))
    run = shop.answer({"collection": "orders", "sort": {"_id": 1}})
    assert shop.api.read(f"runs/{run['id']}/rows")["rows"] == [[n, n % 2] for n in range(25_000)]
    grouped = {"pipeline": [{"$group": {"_id": "$odd", "n": {"$sum": 1}}}], "sort": {"_id": -1}}
    assert shop.rows({"collection": "orders", "limit": 1, **grouped}) == [[1, 12_500]]


def test_tls_checks_the_certificate(headrace, mongodb, authority):
    def codes(**changes):
        return error_codes(probe(headrace.admin, mongodb.connection("shop") | changes))

    assert codes(tls="verify-full", ca_certificate=authority.certificate.read_text()) == [None]
    assert codes(tls="require") == [None]
    assert codes(tls="verify-full") == ["tls_failed"]
    assert codes(user=None, password=None) == ["permission_denied"]


def test_it_fans_out_unless_the_server_may_name_other_hosts(shop, mongodb, name):
    shop.orders.insert_one({"_id": 1})
    collection = {"hosts": [{"host": mongodb.host, "database": name, "label": "a"}, "127.0.0.2"]}
    run = shop.run({"collection": "orders"}, collection=collection)
    assert (run["rows"], error_codes(run)) == ([["a", 1]], [None, "host_not_allowed"])
    shop.save(discovery="replica_set")
    assert "discovery" in shop.refusal({"collection": "orders"}, collection=collection)["detail"]


def test_no_rows_pass_every_step(shop):
    shop.orders.insert_one({"_id": 1})
    assert_no_rows_pass_every_step(shop, {"collection": "orders", "filter": {"_id": 2}})


def test_a_host_with_no_documents_lacks_no_column(shop, mongodb, client, name):
    shop.orders.insert_many([{"_id": 1, "qty": 9}, {"_id": 2, "qty": 1}])
    client[f"{name}-new"].create_collection("orders")
    hosts = [{"host": mongodb.host, "database": x, "label": x} for x in (f"{name}-new", name)]
    keep = [{"keep": {"column": "qty", "op": "gt", "value": 5}}]
    run = shop.run({"collection": "orders"}, collection={"hosts": hosts}, filters=keep)
    assert (reasons(run), run["warnings"], run["rows"]) == ([], [], [[name, 1, 9]])


def test_decimals_that_no_type_holds_are_never_ordered_as_text(shop):
    amounts = "9", "10", "1.00000000000000000001E+60"
    shop.orders.insert_many({"_id": n, "x": bson.Decimal128(x)} for n, x in enumerate(amounts))
    run = shop.run({"collection": "orders"}, normalise=[{"op": "sort", "columns": ["x"]}])
    assert (reasons(run), [row[0] for row in run["rows"]]) == ([], [0, 1, 2])
    largest = shop.run({"collection": "orders"}, summarise="select max(x) from data")
    assert largest["error"]["code"] == "numbers_compared_as_text"
