"""SQL on a live window, through the gateway and Apache Kafka."""

import json

import pytest

from headrace_shared.clients.peers import Peers
from headrace_shared.core.errors import Problem
from headrace_shared.core.settings import Settings
from tests.stream_window.streams import records
from tests.support.api import refused, succeeded
from tests.support.servers.kafka_topics import Message, unique_topic_name
from tests.support.waiting import eventually


def test_a_stream_starts_at_the_end_and_says_that_it_is_waiting(new_stream, apache_kafka):
    def group_ids():
        admin = apache_kafka.admin()
        return {group.group_id for group in admin.list_consumer_groups().result(60).valid}

    stream, groups_before = new_stream(), group_ids()
    apache_kafka.produce(stream.topic, [{"n": 0}])
    assert stream.status()["state"] == "idle"

    first = stream.run("select count(*) from events")
    stream.wake()
    assert first["rows"] == [[0]]
    assert first["window"]["caption"] == "waiting for the first event"
    assert "waiting" in first["warnings"][0]
    assert stream.run("select n from events")["error"]["code"] == "waiting_for_events"

    stream.feed([Message({"n": 1}, key="k", timestamp_ms=1_700_000_000_000), {"n": 2}])
    run = stream.run("select * from events order by n")
    assert run["incomplete_reasons"] == ["unwatched"]
    assert records(run)[0] | {"_received_at": None} == {
        "n": 1,
        "_key": "k",
        "_headers": {},
        "_received_at": None,
        "_timestamp": "2023-11-14T22:13:20Z",
        "_partition": 0,
        "_offset": 1,
        "_weight": 1,
        "_whole": True,
    }
    window = run["window"]
    assert (window["seconds"], window["rows"], window["events"]) == (1800, 2, 2)
    assert (window["sample_one_in"], window["sampled_by"]) == (1, None)
    assert window["caption"].endswith(" · 2 events")
    assert stream.rows("select count(*) from events where _received_at <= now()") == [[2]]
    assert group_ids() <= groups_before
    metrics = stream.api.get("/metrics/stream-window").text
    assert f'headrace_stream_window_rows{{stream="{stream.name}"}} 2.0' in metrics


def test_what_is_not_a_json_object_is_counted(new_stream):
    stream = new_stream().wake()
    pretty, avro = json.dumps({"n": 2}, indent=2), b"\0\0\0\0\x07\x02a"
    status = stream.feed([{"n": 1}, None, b"", b"{bad", b"[1]", b'{"n":"\xff"}', avro, pretty])

    assert (status["kept"], status["malformed"], status["tombstones"]) == (2, 5, 1)
    assert status["state"] == "consuming"
    assert "has no `schema_registry`" in status["warnings"][0]
    assert stream.rows("select n, _offset from events order by n") == [[1, 0], [2, 7]]


def test_every_compression_is_read(new_stream, kafka):
    stream = new_stream().wake()
    codecs = ["gzip", "lz4", "snappy", "zstd"]
    for codec in codecs:
        kafka.produce(stream.topic, [{"codec": codec, "pad": "x" * 500}] * 20, compression=codec)
    stream.once(kept=80)
    counts = stream.rows("select codec, count(*) from events group by 1 order by 1")
    assert counts == [[codec, 20] for codec in codecs]


def test_aborted_records_are_neither_read_nor_lag(new_stream, apache_kafka, name):
    stream = new_stream().wake()
    producer = apache_kafka.producer({"transactional.id": name})
    producer.init_transactions(60)
    for numbers, commits in [([1, 2], True), ([8, 9], False), ([3], True)]:
        producer.begin_transaction()
        for number in numbers:
            producer.produce(stream.topic, json.dumps({"n": number}))
        producer.flush(60)
        (producer.commit_transaction if commits else producer.abort_transaction)(60)

    stream.once(received=3, skipped=0)
    assert stream.rows("select n from events order by n") == [[1], [2], [3]]
    metrics = stream.api.get("/metrics/stream-window").text
    assert f'headrace_stream_lag_messages{{stream="{stream.name}"}} 0.0' in metrics


def test_a_missing_topic_is_named_never_created_and_read_once_it_exists(new_stream, apache_kafka):
    stream = new_stream(topic=unique_topic_name())
    stream.watch()
    assert stream.topic in stream.once(state="error")["error"]["detail"]
    assert stream.run("select count(*) from events")["error"]["code"] == "topic_not_found"
    assert stream.topic not in apache_kafka.topics()

    apache_kafka.create_topic(name=stream.topic)
    stream.feed([{"n": 1}])
    apache_kafka.add_partitions(stream.topic, total=3)
    stream.feed([Message({"n": 2}, partition=2)])
    assert stream.rows("select n, _partition from events order by n") == [[1, 0], [2, 2]]

    apache_kafka.delete_topic(stream.topic)
    stream.once(state="error")
    run = stream.run("select count(*) from events")
    assert (run["rows"], run["complete"]) == ([[2]], False)
    assert stream.topic not in apache_kafka.topics()


def test_a_source_on_a_stream_takes_parameters_steps_and_filters(new_stream):
    stream = new_stream().wake()
    stream.feed({"city": city, "n": n} for n, city in enumerate([" oslo", "d'or", "rome", "bern"]))
    source = stream.source(
        "select city, n, {{ price }} as price, {{ day }} as day, {{ at }} as seen from events "
        "where city not in ({{ cities }}) and n >= {{ least }} order by n",
        parameters={
            "cities": {"list": True},
            "least": {"type": "float", "default": 0},
            "price": {"type": "decimal", "default": "98765432.9876543219"},
            "day": {"type": "date", "default": "2026-02-03"},
            "at": {"type": "timestamp", "default": "2026-02-03T05:00:00+01:00"},
        },
        normalise=[{"op": "trim", "column": "city"}],
        filters=[{"exclude": {"column": "city", "op": "eq", "value": "rome"}}],
    )
    run = stream.api.run(source, values={"cities": ["d'or"]})
    bound = ["98765432.9876543219", "2026-02-03", "2026-02-03T04:00:00Z"]
    assert run["rows"] == [["oslo", 0, *bound], ["bern", 3, *bound]], run
    assert (run["rows_excluded"], run["window"]["events"]) == (1, 4)

    cut = stream.api.run(stream.source("from events", max_rows=3))
    assert (cut["row_count"], cut["incomplete_reasons"]) == (3, ["truncated", "unwatched"])
    empty = stream.run("select n from events where false")
    assert empty["columns"] == [{"name": "n", "type": "integer"}]


def test_sql_on_a_window_only_reads_the_window(new_stream, tmp_path):
    stream, file = new_stream(), tmp_path / "note.txt"
    file.write_text("private")
    for sql in [
        f"from read_text('{file}')",
        f"attach '{tmp_path}/x.db'",
        f"copy events to '{tmp_path}/x.csv'",
        "install httpfs",
    ]:
        assert stream.run(sql)["error"]["code"] == "query_refused", sql
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize(
    ("query", "field"),
    [("select 1", "query"), ({"sql": "select 1"}, "query.stream"), ({"stream": "a"}, "query.sql")],
)
def test_a_query_names_a_stream_and_its_sql(headrace, kafka, name, query, field):
    headrace.admin.save(f"connections/{name}", kafka.connection())
    reply = headrace.admin.post("/v1/runs", json={"source": {"connection": name, "query": query}})
    assert refused(reply, 422)["errors"][0]["field"] == field


def test_a_stream_is_seen_by_those_with_a_grant_on_its_connection(new_stream, headrace, name):
    viewer, analyst = headrace.user([f"{name}-v"]), headrace.user([f"{name}-q"])
    stream = new_stream(connection={"groups": {f"{name}-v": "view", f"{name}-q": "query"}})
    hidden = new_stream()
    headrace.admin.save(f"library/sources/{name}", stream.source("select count(*) from events"))

    assert viewer.run(f"library/{name}")["rows"] == [[0]]
    refused(viewer.post(f"/v1/streams/{stream.name}/schema/infer"), 403)
    for route in [
        "GET status",
        "POST watch",
        "GET schema",
        "POST schema/infer",
        "GET rollups/totals",
    ]:
        method, path = route.split()
        refused(analyst.request(method, f"/v1/streams/{hidden.name}/{path}"), 404)
    borrowed = stream.source("select 1") | {"query": hidden.source("select 1")["query"]}
    assert analyst.run(borrowed)["error"]["code"] == "not_found"
    assert "is not on the connection" in headrace.admin.run(borrowed)["error"]["detail"]
    assert hidden.status()["state"] == "idle"


async def test_headrace_itself_needs_the_stream_pinned(new_stream, headrace):
    stream = new_stream()
    stream.status()
    settings = Settings(
        service_key=headrace.settings["SERVICE_KEY"],
        stream_window_url=headrace.url_of("stream-window"),
    )
    query = {"connection": stream.name, "sql": "select 1", "values": [], "timeout_seconds": 60}
    query |= {"max_rows": 1, "max_bytes": 1000}
    async with Peers("query-runner", settings) as peers:

        def ask():
            return peers.call(
                "stream-window", "POST", f"/internal/streams/{stream.name}/query", body=query
            )

        with pytest.raises(Problem, match="Pin"):
            await ask()
        assert stream.status()["state"] == "idle"
        stream.edit(pinned=True)
        stream.once(state="consuming")
        assert (await ask()).is_success


def test_a_probe_checks_the_broker_and_the_schema_lists_topics_and_streams(new_stream):
    stream = new_stream(columns=[{"name": "n", "type": "integer"}])
    assert succeeded(stream.api.post("/v1/probes", json={"connection": stream.name}))["ok"]
    tables = eventually(lambda: stream.api.read(f"schemas/{stream.name}")["tables"])
    columns = {table["name"]: [each["name"] for each in table["columns"]] for table in tables}
    assert columns[stream.topic] == []
    assert columns[stream.name][:2] == ["n", "_key"]
    assert stream.status()["state"] == "idle"
