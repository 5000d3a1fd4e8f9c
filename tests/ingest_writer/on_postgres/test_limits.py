"""A pipeline at its limits, and its metrics."""

from prometheus_client.parser import text_string_to_metric_families

from headrace_cli.demo.tidepool_stand_in import Answer
from headrace_shared.core.settings import MB
from tests.ingest_writer.pipelines import numbered
from tests.support.api import Api, refused, succeeded
from tests.support.waiting import eventually


def heavy(count):
    return [{"n": n, "note": "a" * 10_000} for n in range(count)]


def test_a_full_outbox_refuses_more_and_delivers_what_it_took_in_capped_batches(pipeline, tidepool):
    key = {"Idempotency-Key": "second"}
    pipeline.save(paused=True).post(heavy(60))

    reply = pipeline.ask("messages", [{"n": 60}], headers=key)

    assert (refused(reply, 503)["code"], reply.headers["retry-after"]) == ("outbox_full", "5")
    pipeline.save(paused=False).reaches(rows_written=60)
    succeeded(pipeline.ask("messages", [{"n": 60}], headers=key))
    pipeline.reaches(rows_written=61)
    assert pipeline.numbers() == list(range(61))
    assert max(len(write.body) for write in tidepool.writes) <= 0.1 * MB


def test_a_body_or_a_preview_past_its_limit_is_a_413(pipeline):
    pipeline.save()
    refused(pipeline.ask("messages", heavy(110)), 413)
    refused(pipeline.ask("preview", numbered(11)), 413)
    assert len(succeeded(pipeline.ask("preview", numbered(10)))["rows"]) == 10


def test_at_the_cap_of_dead_letters_it_stops_and_drops_none(pipeline, kafka):
    topic = kafka.create_topic()
    kafka.produce(topic, [*[b"bad"] * 8, *numbered(2)])
    pipeline.from_topic(kafka, topic).save(buffer={"seconds": 0, "max_messages": 1})

    pipeline.reaches(state="failed", code="dead_letters_full", dead_letter_rows=5, lag=5)
    succeeded(pipeline.api.delete(f"/v1/{pipeline.path}/dead-letters"))

    pipeline.reaches(state="running", rows_written=2, rows_dead_lettered=8, dead_letter_rows=3)


def test_an_outage_leaves_the_backlog_in_kafka_and_shows_in_the_metrics(
    headrace, pipeline, kafka, tidepool
):
    topic = kafka.create_topic()
    kafka.produce(topic, [b"bad", *numbered(999)])
    tidepool.misbehave(Answer(503), times=1000)
    pipeline.from_topic(kafka, topic).save(
        {"retry_seconds": 0}, buffer={"seconds": 60, "max_messages": 100}
    )

    def metrics():
        with Api(headrace.url_of("ingest-writer")) as writer:
            families = text_string_to_metric_families(writer.get("/metrics").text)
        return {
            sample.labels.get("state", sample.name.removeprefix("headrace_pipeline_")): sample.value
            for family in families
            for sample in family.samples
            if sample.labels.get("pipeline") == pipeline.name
        }

    expected = {"failed": 1, "lag": 999, "outbox_rows": 99, "dead_letter_rows": 1}
    expected |= {"rows_written_total": 0, "rows_dead_lettered_total": 1}
    eventually(lambda: metrics().items() >= expected.items())
    tidepool.behave()
    pipeline.reaches(state="running", rows_written=999, lag=0)
