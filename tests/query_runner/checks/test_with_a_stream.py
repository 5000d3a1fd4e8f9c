from tests.query_runner.checks.test_check_runs import counts, reasons, run_check
from tests.query_runner.fleets import connect
from tests.stream_window.streams import Stream


def test_a_topic_is_compared_with_a_table(headrace, kafka, postgres, name):
    def checked(last_seconds):
        topic = orders.source("select id, qty from events", last_seconds)
        check = {
            "sources": {"topic": topic, "table": table},
            "compare": {"keys": ["id"], "values": [{"column": "qty"}]},
        }
        headrace.admin.save(f"checks/{name}", check)
        return run_check(headrace.admin, name)

    def verdict(run):
        return run["comparison"]["verdict"], run["incomplete_reasons"]

    columns = [{"name": "id", "type": "integer"}, {"name": "qty", "type": "integer"}]
    orders = Stream(headrace.admin, kafka, columns=columns)
    table = {
        "connection": connect(headrace, postgres.create_database()),
        "query": "select * from (values (1, 2.0), (2, 4.0)) booked(id, qty)",
    }
    assert verdict(checked(None)) == ("inconclusive", ["unwatched"])  # it has only just woken

    orders.watched().feed([{"id": 1, "qty": 2}, {"id": 2, "qty": 5}, {"id": 3, "qty": 1}])
    run = orders.over_all_watched(checked)
    assert counts(run) == {"verdict": "mismatch", "matched": 1, "different": 1, "missing": 1}
    assert reasons(run) == [(3, "missing"), (2, "different")]

    orders.feed([{"id": 4, "qty": 0.5}])  # null in an integer column, so no key is verifiable
    assert verdict(orders.over_all_watched(checked)) == ("inconclusive", ["mistyped"])

    headrace.admin.delete(f"/v1/checks/{name}")
    orders.delete()
