"""A Kafka connection's registry and OAuth login, and a pipeline on a topic that needs decoding."""

import json

from playwright.sync_api import expect

from tests.formats.decoding import avro, record
from tests.ingest_writer.pipelines import Pipeline, produce
from tests.ingest_writer.test_changes import COLUMNS, event
from tests.support.ports import free_port
from tests.support.waiting import eventually


def test_a_kafka_connection_keeps_its_registry_password_and_client_secret(visit, world):
    address = f"127.0.0.1:{free_port()}"
    user = visit("/new/connections/kafka")
    user.field("Name").fill("cloud")
    user.field("Bootstrap servers").fill(address)
    user.field("SASL mechanism").select_option("OAUTHBEARER")
    user.press("Add schema registry")
    typed = {"Token URL": f"https://{address}", "Client ID": "me", "Client secret": "unseen"}
    typed |= {"URL": f"https://{address}", "User": "key", "Password": "unseen"}
    for label, text in typed.items():
        user.field(label).fill(text)
    user.save()

    user.field("Scope").fill("kafka")
    user.field("User").fill("other")
    user.save()
    saved = world.admin.read("connections/cloud")
    assert saved["secrets_set"] == ["client_secret", "schema_registry.password"]
    assert (saved["scope"], saved["schema_registry"]["user"]) == ("kafka", "other")

    user.expect_refusal(422)
    user.field("URL").fill(f"https://127.0.0.1:{free_port()}")
    user.press("Save")
    expect(user.main.locator(".field .fault")).to_contain_text("give it again")
    user.press("Remove schema registry")
    user.save()
    assert world.admin.read("connections/cloud")["secrets_set"] == ["client_secret"]
    world.admin.delete("/v1/connections/cloud")


def test_dead_letters_are_decoded_mapped_from_a_header_and_replayed(visit, world, apache_kafka):
    schema, topic = record(note="string"), apache_kafka.create_topic()
    produce(apache_kafka, topic, avro(schema, {"note": "<b>hi</b>"}), b"key-1", seq=b"7")
    with Pipeline(world.admin, world.tidepool, "encoded") as pipeline:
        pipeline.from_topic(apache_kafka, topic).save().reaches(rows_dead_lettered=1)
        user = visit("/pipelines/encoded/settings")
        user.press("Add format")
        user.field("Schema").fill(json.dumps(schema))
        user.save()

        user.main.get_by_role("link", name="Dead letters").click()
        user.sees('{"note":"<b>hi</b>"}', "key-1", '{"seq":"7"}')
        assert user.serious_findings() == []

        user.main.get_by_role("link", name="Mapping").click()
        user.expect_refusal(422)  # the preview may try a column that has no name yet
        user.press("Add column")
        user.field("Name").fill("note")
        user.field("Type").select_option("json")
        user.field("Message").check()
        user.press("Add column")
        user.field("Name").fill("n")
        user.field("Type").select_option("bigint")
        user.field("Field").fill("_headers.seq")
        user.field("Nullable").uncheck()
        user.sees_cells("1", '{"note":"<b>hi</b>"}', "7")
        user.field("Typed messages").check()
        user.field("Sample messages").fill("{}")
        user.press("Add header")
        user.field("Header").fill("seq")
        user.field("Value").fill("42")
        user.sees_cells("1", "{}", "42")
        user.save()

        pipeline.replay(all=True)
        assert eventually(pipeline.numbers) == [7]

        world.tidepool.create_table("current", COLUMNS, primary_key=["id"])
        apache_kafka.produce(topic, [event("c", 1)])
        pipeline.reaches(dead_letter_rows=1)
        pipeline.save({"table": "current"})
        user = visit("/pipelines/encoded/settings")
        user.field("Envelope").select_option("debezium")
        user.save()
        user.main.get_by_role("link", name="Dead letters").click()
        user.sees('"total":19.90')
        user.expect_refusal(409)
        with user.page.expect_event("dialog", lambda asked: "later change" in asked.message):
            user.press("Replay")
        assert eventually(lambda: world.tidepool.row_count("current")) == 1
