"""From a topic to a table in PostgreSQL, and moving the pipeline in its topic afterwards."""

from playwright.sync_api import expect

from tests.ingest_writer.pipelines import Pipeline, numbered
from tests.support.servers.kafka_topics import Message
from tests.support.waiting import eventually

TABLE = """
create schema sales;
create table sales."Order Lines" (
    id bigint primary key, sku text not null, sold_at timestamptz, channel text default 'web'
)
"""
ORDERS = [
    {"id": 1, "sku": "<b>a-1</b>", "soldAt": 1767225600000},
    {"id": 2, "sku": "test", "soldAt": 1767225600000},
    {"id": "three", "sku": "c-3", "soldAt": 1767225600000},
]
TABLES = "select tablename from pg_tables where schemaname in ('public', 'sales')"


def test_nothing_is_saved_or_written_before_start(visit, world, apache_kafka, postgres):
    database, topic = postgres.create_database(TABLE), apache_kafka.create_topic()
    apache_kafka.produce(topic, ORDERS)
    world.admin.save("connections/reporting", database.connection())

    user = visit("/connections/reporting")
    user.field("Writable").check()
    user.field("Password").fill(postgres.password)
    user.save()
    user.go("/query")
    expect(user.field("Connection")).to_contain_text("stores")
    expect(user.field("Connection")).not_to_contain_text("reporting")

    user.go("/new/pipelines")
    expect(user.button("Next")).to_be_disabled()
    user.field("Topic").fill(topic)
    user.field("Connection").select_option("shop-bus")
    user.press("Next")
    user.field("Connection").select_option("reporting")
    table = user.main.locator("datalist option").get_attribute("value")
    assert table == 'sales."Order Lines"'
    user.field("Table").fill(table)
    user.field("Mode").select_option(label="upsert")
    user.press("Next")

    user.press("Use the suggested mapping")
    user.expect_refusal(422)  # the preview may try a step that is half typed
    user.tab("Normalise")
    user.press("Add step")
    expect(user.field("Operation")).not_to_contain_text("sort")
    user.field("Operation").select_option("upper")
    user.field("Column").fill("sku")
    user.tab("Filters")
    user.press("Add filter")
    user.field("Column").fill("sku")
    user.field("Value").fill("TEST")
    user.sees("Of 3 messages tried: 1 row to write, 1 filtered out, 1 dead letter.")
    user.sees("Message 3, column id")
    user.sees_cells("1", "1", "<B>A-1</B>", "2026-01-01T00:00:00Z")
    assert user.serious_findings() == []

    user.press("1 Input")
    expect(user.field("Topic")).to_have_value(topic)
    for _ in range(3):
        user.press("Next")
    user.sees("1 step, 1 filter, 3 columns", "1 row to write")
    user.field("Name").fill("lines")
    assert world.admin.get("/v1/pipelines/lines").status_code == 404
    assert database.execute(TABLES) == [("Order Lines",)]
    assert database.execute(f"select * from {table}") == []

    user.press("Start")
    user.sees("Rows written1", "Rows filtered1")
    assert database.execute(f"select id, sku, channel from {table}") == [(1, "<B>A-1</B>", "web")]
    world.admin.delete("/v1/pipelines/lines", params={"force": True}).raise_for_status()
    world.admin.delete("/v1/connections/reporting").raise_for_status()


def test_a_preview_of_an_earlier_edit_never_looks_current(visit):
    user = visit("/pipelines/shop/mapping")
    user.field("Sample messages").fill('{"n": 1, "m": 2}')
    user.sees_cells("1", "1")

    user.page.route("**/v1/previews", lambda route: None)  # never answered
    user.field("Field").fill("m")
    user.sees("The preview is out of date.")
    expect(user.main).not_to_contain_text("1 row to write")
    expect(user.main.locator(".outdated .grid")).to_be_visible()


def test_a_seek_says_what_it_repeats_before_it_moves(visit, world, apache_kafka, tidepool):
    topic = apache_kafka.create_topic()
    noon_ms = 1_767_268_800_000  # 2026-01-01, in UTC
    stamped = [Message(each, timestamp_ms=noon_ms + each["n"] * 60_000) for each in numbered(3)]
    apache_kafka.produce(topic, stamped)
    with Pipeline(world.admin, tidepool, "moved") as pipeline:
        pipeline.from_topic(apache_kafka, topic).save().reaches(rows_written=3)
        user = visit("/pipelines/moved", timezone_id="Europe/Oslo")
        user.press("Seek")
        user.sees("Messages repeated3", "Messages passed over0")
        expect(user.button("Move the pipeline")).to_be_disabled()
        user.press("Pause now")

        user.field("A time").check()
        expect(user.main).not_to_contain_text("Messages repeated")
        user.field("Time").fill("2026-01-01T13:02")
        user.sees("Messages repeated1")
        assert user.serious_findings() == []
        user.press("Move the pipeline")
        user.sees("The pipeline has moved.", "Messages repeated1")
        user.press("Close")
        user.press("Resume")
        eventually(lambda: pipeline.numbers() == [0, 1, 2, 2])
