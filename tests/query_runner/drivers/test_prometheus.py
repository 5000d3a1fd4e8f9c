import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.query_runner.drivers.api_places import url_faults
from tests.query_runner.drivers.asking import Asker, types
from tests.query_runner.drivers.document_runs import (
    TOKYO,
    assert_no_rows_pass_every_step,
    in_zone,
    reasons,
)
from tests.query_runner.drivers.subjects import ITEM_DOCUMENTS, Place, Subject
from tests.query_runner.drivers.test_every_driver import *  # noqa: F403
from tests.support.servers.prometheus import Prometheus

pytestmark = pytest.mark.slow

NOON = datetime(2026, 1, 31, 12, tzinfo=UTC)
ITEM_TYPES = {"value": "float", "name": "text", "price": "text", "day": "text"}


def at_noon(promql):
    return {"promql": promql, "end": NOON.isoformat(), "columns": list(ITEM_TYPES)}


def open_place(fixtures):
    server = fixtures("module_exits").enter_context(Prometheus())

    def add(item):
        server.write("items", item | {"id": str(item["id"])}, {NOON: item["id"]})

    def running():
        return int(
            re.search(r"\nprometheus_engine_queries (\d+)", server.answers("/metrics").text)[1]
        )

    for item in ITEM_DOCUMENTS:
        add(item)
    connection = {"type": "prometheus", "url": server.url}
    return Place(connection, lambda id: add({"id": id}), url_faults(), running)


SUBJECTS = {
    "prometheus": Subject(
        open_place,
        slow="count_over_time((absent_metric and absent_metric)[100y:1ms])",
        everything=at_noon("sort(items)"),
        by_name=at_noon("items{name={{ name }}}") | {"columns": ["value"]},
        by_ids=at_noon("sort(items{id=~{{ ids }}})"),
        wrong="nonsense(items)",
        writes=("../admin/tsdb/delete_series?match[]=items", {"path": "admin/tsdb/delete_series"}),
        speaks_sql=False,
        item_types=ITEM_TYPES,
        gaps={"test_schema": "The schema lists metrics, but not their labels"},
    )
}


@pytest.fixture(scope="module")
def metrics(headrace):
    with Prometheus() as server:
        minutes = [NOON + timedelta(minutes=n) for n in range(3)]
        samples = dict(zip(minutes, [0.1, float("inf"), 3], strict=True))
        server.write("heat", {"room": "a.b", "value": "own"}, samples)
        server.write("heat", {"room": "axb"}, {minutes[2]: -1})
        yield Asker(headrace, {"type": "prometheus", "url": server.url})


def test_a_range_gives_a_row_for_each_sample(metrics):
    query = {"promql": "heat", "start": "{{ from }}", "end": "2026-01-31T12:02", "step_seconds": 60}
    parameters = {"from": {"type": "timestamp", "default": "2026-01-31T13:00:00+01:00"}}
    run = metrics.answer(query, parameters=parameters)
    names = [column["name"] for column in run["columns"]]
    assert names == ["__name__", "room", "value_1", "timestamp", "value"]
    assert types(run)[-2:] == ["timestamptz", "float"]
    assert run["rows"] == [
        ["heat", "a.b", "own", "2026-01-31T12:00:00Z", 0.1],
        ["heat", "a.b", "own", "2026-01-31T12:01:00Z", "Infinity"],
        ["heat", "a.b", "own", "2026-01-31T12:02:00Z", 3],
        ["heat", "axb", None, "2026-01-31T12:02:00Z", -1],
    ]


def test_a_value_is_one_literal(metrics):
    def values(promql, value, kind="text"):
        query = {"promql": promql, "end": "2026-01-31T12:02", "columns": ["value"]}
        return metrics.column(query, {"v": value}, parameters={"v": {"type": kind}})

    assert values('heat{room=~"{{ v }}"} # {{ other }}', "a.b") == [3]
    assert values("heat{room={{ v }}}", 'x"} or heat{room!="') == []
    assert values("heat{room!={{ v }}} > {{ v }}", 2, "integer") == [3]
    assert values("{{ v }} ^ 2", -3, "integer") == [9]
    assert metrics.refusal('heat{room=~"{{ v }}.*"}', {"v": "a"}, parameters={"v": {}})


def test_the_schema_lists_the_metrics(metrics):
    (heat,) = metrics.api.read(f"schemas/{metrics.name}")["tables"]
    assert (heat["name"], types(heat)) == ("heat", ["timestamptz", "float"])


def test_a_mistyped_label_or_time_is_named(metrics):
    assert "rom" in metrics.answer(at_noon("heat") | {"columns": ["rom"]})["warnings"][0]
    assert metrics.refusal({"promql": "heat", "end": "noon"})["errors"][0]["field"].endswith("end")


def test_a_time_without_an_offset_is_in_the_named_zone(metrics):
    for end, instant in [
        ("2026-01-31T21:00", "2026-01-31T12:00:00Z"),
        ("2026-01-31", "2026-01-30T15:00:00Z"),
        ("2026-01-31T21:00Z", "2026-01-31T21:00:00Z"),
    ]:
        assert in_zone(metrics, TOKYO, {"promql": "1", "end": end})["rows"] == [[instant, 1]]


def test_calendar_functions_cannot_follow_a_named_zone(metrics):
    assert reasons(in_zone(metrics, TOKYO, "day_of_week ()")) == ["ambiguous"]
    assert reasons(in_zone(metrics, "UTC", "hour()")) == []
    assert reasons(in_zone(metrics, TOKYO, 'per_hour{a="hour()"} # hour()')) == []


def test_each_remark_of_a_mock_server_has_its_effect(headrace, local_api):
    api = Asker(headrace, {"type": "prometheus", "url": local_api.url})
    for field, remark, expected in [
        ("warnings", "remote_read: connection refused", ["skipped"]),
        ("warnings", "PromQL warning: encountered a mix of histograms and floats", ["values_lost"]),
        ("warnings", "PromQL info: metric might not be a counter", []),
        ("infos", "PromQL info: metric might not be a counter", []),
        ("infos", "PromQL info: ignored histogram in max aggregation", ["values_lost"]),
    ]:
        data = {"resultType": "scalar", "result": [0, "1"]}
        local_api.routes["/api/v1/query"] = {"status": "success", "data": data, field: [remark]}
        run = api.run("1")
        assert (reasons(run), remark in run["warnings"][0]) == (expected, True)


def test_no_rows_pass_every_step(metrics):
    assert_no_rows_pass_every_step(metrics, "absent_metric")
