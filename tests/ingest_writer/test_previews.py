"""Previews of pipelines that are not saved, through the API and the command line."""

import json

import pytest
import yaml

from headrace_cli.demo.embedded_broker import PARTITIONS_PER_TOPIC
from headrace_cli.demo.tidepool_stand_in import Column
from headrace_ingest_writer.previews.models import PipelinePreview
from tests.ingest_writer.pipelines import NOTE, N, numbered, produce
from tests.ingest_writer.shops import AFTER, CURSOR, NEW_SALES
from tests.ingest_writer.steps.conftest import keep, step
from tests.ingest_writer.test_changes import event
from tests.support.api import refused, succeeded
from tests.support.command import in_process
from tests.support.ports import free_port
from tests.support.servers.kafka_topics import Message

NOON_MS = 1_769_860_800_000


def ask(pipeline, output=None, **more):
    body = pipeline.body | {"output": pipeline.body["output"] | (output or {})} | more
    return pipeline.api.post("/v1/previews", json=body)


def preview(pipeline, output=None, **more):
    reply = ask(pipeline, output, **more)
    result = succeeded(reply)
    PipelinePreview.model_validate_json(reply.content)  # the reply is not built from it
    assert pipeline.destination.writes == []
    return result


def places(result):
    return [(each["row"], each["column"]) for each in result["problems"]]


def test_a_topics_latest_messages_go_through_the_steps_and_the_mapping(pipeline, embedded_broker):
    topic = embedded_broker.create_topic(PARTITIONS_PER_TOPIC)
    values = [*numbered(3), None, {"n": "x"}, b"\xff", {"n": 6}]
    embedded_broker.produce(
        topic, [Message(each, f"k{n}", n % 2, NOON_MS + n) for n, each in enumerate(values)]
    )
    pipeline.from_topic(embedded_broker, topic, skip_tombstones=True)
    audit = pipeline.api.read("audit")["items"][0]

    result = preview(
        pipeline,
        {"columns": [N, NOTE | {"field": "_key"}]},
        normalise=[step("cast", "n", type="integer")],
        filters=[keep("n", "gt", 1)],
        limit=6,
    )

    assert (result["rows"], result["row_messages"]) == ([[2, "k2"], [6, "k6"]], [1, 5])
    assert (result["filtered"], result["skipped"]) == ([0], [2])
    assert places(result) == [(3, None), (4, None)]
    assert result["messages"][2] == {
        "text": None,
        "partition": 1,
        "offset": 1,
        "timestamp": "2026-01-31T12:00:00.003000Z",
        "key": "k3",
        "headers": {},
    }
    assert [each["text"] for each in result["messages"][3:]] == ['{"n": "x"}', "\\xff", '{"n": 6}']
    assert (result["complete"], result["warnings"]) == (True, [])
    assert pipeline.api.read("audit")["items"][0] == audit


def test_plain_json_has_its_headers_without_any_step(pipeline, embedded_broker):
    topic = embedded_broker.create_topic()
    pipeline.from_topic(embedded_broker, topic)
    empty = preview(pipeline)
    assert (empty["messages"], empty["suggested_mapping"]) == ([], [N, NOTE])

    produce(embedded_broker, topic, b'{"n": 1}', origin="till")
    result = preview(pipeline, {"columns": [N, NOTE | {"field": "_headers.origin"}]})

    assert (result["rows"], result["messages"][0]["headers"]) == ([[1, "till"]], {"origin": "till"})


def test_a_misfit_is_a_problem_and_the_suggestion_then_fits(pipeline, tidepool):
    columns = {"n": Column("int64", nullable=False), "shop_id": "int32", "paid_at": "timestamptz"}
    tidepool.create_table("paid", columns | {"note": "string"}, primary_key=["n"])
    given = {
        "messages": [{"id": 1, "shop": {"id": 7}, "paidAt": NOON_MS}],
        "normalise": [step("rename", "id", to="n")],
    }

    result = preview(pipeline, {"table": "paid", "columns": [NOTE | {"type": "date"}]}, **given)

    assert (result["rows"], places(result)) == ([], [(None, None)] * 2)
    assert "'n' is not nullable" in result["problems"][0]["message"]
    assert set(result["fields"]) == {"n", "shop", "shop.id", "paidAt"}
    assert result["table_columns"][0] == {
        "name": "n",
        "type": "int64",
        "nullable": False,
        "has_default": False,
        "generated": False,
        "key": True,
        "mapping_types": ["bigint", "integer"],
    }
    again = preview(pipeline, {"table": "paid", "columns": result["suggested_mapping"]}, **given)
    assert (again["rows"], again["problems"]) == ([[1, 7, "2026-01-31T12:00:00Z"]], [])


def test_a_source_runs_as_its_first_poll_would(pipeline, shops, name):
    shops.sell("oslo", 1, 2, 3)
    source = shops.source(NEW_SALES, parameters=AFTER)
    pipeline.api.save(f"library/sources/{name}", source)
    copy = {"copy_of": f"library/{name}"}
    pipeline.from_source(copy, "incremental", cursor=CURSOR, values={"after": 1})

    result = preview(pipeline, limit=1)
    assert (result["rows"], result["problems"], result["complete"]) == ([[2, "oslo"]], [], True)

    sampled = preview(pipeline, messages=[{"n": 9}], filters=[keep("n", "gt", 1)])
    assert (sampled["rows"], len(sampled["warnings"])) == ([[9, None]], 1)

    pipeline.body["input"]["cursor"] = CURSOR | {"column": "absent"}
    assert "no column 'absent'" in preview(pipeline)["problems"][0]["message"]


def test_an_incomplete_run_says_so_and_whether_it_would_be_written(pipeline, shops):
    shops.sell("oslo", 1)
    shops.close("rome")

    tolerated = preview(pipeline.from_source(shops.source(), "snapshot"))
    assert (tolerated["rows"], tolerated["problems"]) == ([[1, "oslo"]], [])
    assert not tolerated["complete"]
    assert tolerated["warnings"][0].startswith("'rome' gave no rows")

    mixed = shops.source(summarise="select max(n) as n from data")
    [problem] = preview(pipeline.from_source(mixed, "snapshot"))["problems"]
    assert problem["row"] is None
    assert "hosts_missing" in problem["message"]

    shops.close("oslo")
    assert refused(ask(pipeline), 409)["code"] == "run_failed"


def test_a_large_source_is_cut_short_unless_that_would_change_its_rows(pipeline, shops):
    many = (
        "with recursive s(n) as (select 1 union all select n + 1 from s limit 6000) select n from s"
    )

    cut = preview(pipeline.from_source(shops.source(many), "snapshot"))
    assert (len(cut["rows"]), cut["problems"], cut["complete"]) == (20, [], False)
    [warning] = cut["warnings"]
    assert "stopped the run at 10,000 rows" in warning

    total = shops.source(many, summarise="select count(*) as n from data")
    assert preview(pipeline.from_source(total, "snapshot"))["rows"] == [[12_000, None]]


def test_a_stream_is_not_woken(pipeline, embedded_broker, name):
    pipeline.connect_topic(embedded_broker)
    stream = {"connection": f"{name}-in", "topic": embedded_broker.create_topic()}
    pipeline.api.save(f"streams/{name}", stream)
    before = pipeline.api.read(f"streams/{name}/status")["state"]
    source = {"connection": f"{name}-in", "query": {"stream": name, "sql": "select * from events"}}

    assert "Pin" in refused(ask(pipeline.from_source(source, "snapshot")), 409)["detail"]
    assert pipeline.api.read(f"streams/{name}/status")["state"] == before
    succeeded(pipeline.api.delete(f"/v1/streams/{name}"))


def test_what_a_save_would_refuse_is_refused(pipeline, name):
    def field(reply):
        return refused(reply, 422)["errors"][0]["field"]

    assert field(ask(pipeline)) == "messages"
    assert field(ask(pipeline, messages=[], limit=1001)) == "limit"
    assert field(ask(pipeline, {"type": "postgres"}, messages=[])) == "output.connection"
    assert "absent" in refused(ask(pipeline, {"connection": "absent"}, messages=[]), 404)["detail"]
    sort = {"op": "sort", "by": [{"column": "n"}]}
    assert field(ask(pipeline, messages=[], normalise=[sort])).startswith("normalise[0]")
    assert preview(pipeline, messages=[], name=name)["rows"] == []
    refused(pipeline.api.get(f"/v1/{pipeline.path}"), 404)


def test_a_missing_table_or_topic_and_an_outage_are_errors(pipeline, embedded_broker):
    pipeline.from_topic(embedded_broker, "absent-topic")
    assert refused(ask(pipeline, {"table": "absent"}), 409)["code"] == "table_not_found"
    assert refused(ask(pipeline), 409)["code"] == "topic_not_found"

    pipeline.connect_topic(embedded_broker, bootstrap_servers=f"127.0.0.1:{free_port()}")
    assert refused(ask(pipeline), 503)["code"] == "unreachable"
    pipeline.connect(url=f"http://127.0.0.1:{free_port()}")
    assert refused(ask(pipeline), 503)["code"] == "tidepool_unreachable"


def test_postgres_shows_deletes_and_defaults_and_is_left_as_it_was(
    pipeline, postgres, embedded_broker, name
):
    database = postgres.create_database(
        "create table orders (id int primary key, total numeric(9, 2), note text,"
        " status text not null default 'new', twice int generated always as (2 * id) stored)"
    )
    pipeline.api.save(f"connections/{name}-db", database.connection())
    topic = embedded_broker.create_topic()
    unchanged = event("u", 1, "__debezium_unavailable_value")
    embedded_broker.produce(topic, [event("c", 1), unchanged, event("d", 1), None])
    pipeline.from_topic(embedded_broker, topic, envelope="debezium")
    output = {"type": "postgres", "connection": f"{name}-db", "mode": "upsert"}
    assert refused(ask(pipeline, output), 422)["code"] == "not_writable"
    pipeline.api.save(f"connections/{name}-db", database.connection(writable=True))

    result = preview(pipeline, output)

    assert result["rows"] == [[1, "19.90", None, None]] * 2 + [[1, None, None, None]]
    assert (result["actions"], result["skipped"]) == (["write", "update", "delete"], [3])
    assert result["omitted"] == [["status"], ["note", "status"], ["total", "note", "status"]]
    assert [each["name"] for each in result["suggested_mapping"]] == ["id", "total", "note"]
    assert [each["name"] for each in result["table_columns"] if each["generated"]] == ["twice"]
    assert postgres.password not in json.dumps(result)
    tables = "select tablename from pg_tables where schemaname = 'public'"
    assert database.execute(tables) == [("orders",)]
    assert database.execute("select * from orders") == []
    assert refused(ask(pipeline, output | {"table": "absent"}), 409)["code"] == "table_not_found"


def test_no_consumer_group_is_made(pipeline, apache_kafka):
    topic = apache_kafka.create_topic()
    apache_kafka.produce(topic, numbered(3))
    admin = apache_kafka.admin()

    def groups():
        return {each.group_id for each in admin.list_consumer_groups().result(60).valid}

    before = groups()
    assert len(preview(pipeline.from_topic(apache_kafka, topic))["rows"]) == 3
    assert groups() <= before


@pytest.fixture
def command(pipeline, tmp_path):
    def run(pipelines, *arguments, samples=None):
        file = tmp_path / "headrace.yaml"
        unused = {"other": {"password": "${NOT_SET}"}}
        file.write_text(yaml.safe_dump({"pipelines": pipelines, "connections": unused}))
        if samples is not None:
            (tmp_path / "samples").write_text(samples)
            arguments = (*arguments, "--messages", tmp_path / "samples")
        return in_process(pipeline.api, "preview", file, *arguments)

    return run


def test_the_command_prints_rows_problems_and_a_mapping_to_paste(pipeline, tidepool, command):
    tidepool.create_table("sums", {"total": "decimal(30,10)", "shop_name": "string"})
    pipeline.body["output"]["table"] = "sums"
    digits = "12345678901234567890.1234567891"
    good, bad = f'{{"total": {digits}, "shopName": "null"}}', '{"total": true}'

    first = command({"sums": pipeline.body}, samples=f"{good}\n{bad}\n")

    rows, mapping = first.stdout.split("\n\n")
    assert (first.returncode, rows) == (4, f"0\twrite\t{digits}\tnull")
    assert "message 1, column total: expected a number" in first.stderr
    pipeline.body["output"] |= yaml.safe_load(mapping)
    second = command({"sums": pipeline.body, "other": {}}, "sums", samples=f"[{good}]")
    assert (second.returncode, second.stdout.split("\n")[0]) == (0, f'0\twrite\t{digits}\t"null"')


def test_the_command_says_what_is_wrong_and_where(pipeline, shops, command):
    def outcome(*arguments, **options):
        result = command(*arguments, **options)
        return f"{result.returncode} {result.stderr}"

    body = pipeline.body
    assert outcome({"a": body, "b": body}).startswith("2 Name one of the pipelines")
    assert outcome({}).startswith("1 There is no pipeline")
    assert outcome({"a": body}).startswith("1 --messages: An http input")
    assert "is not a JSON array or NDJSON" in outcome({"a": body}, samples="{")
    assert ".yaml:7: pipelines.a.buffer.seconds: " in outcome(
        {"a": body | {"buffer": {"seconds": -1}}}
    )
    shops.close("rome")
    assert outcome({"a": pipeline.from_source(shops.source(), "snapshot").body}).startswith("3 ")
