"""`headrace tail` on a topic that has no stream."""

import json
import subprocess

import pytest

from tests.support.command import environment_for, in_process, on_a_terminal
from tests.support.headrace import COMMAND
from tests.support.servers.kafka_topics import Message


@pytest.fixture
def topic(headrace, kafka, name):
    headrace.admin.save(f"connections/{name}", kafka.connection())
    return kafka.create_topic(4)


@pytest.mark.slow
def test_a_burst_longer_than_a_page_is_written_once(headrace, kafka, name, topic):
    kafka.produce(topic, [{"n": n} for n in range(5)], partition=0)
    command = [COMMAND, "tail", f"{name}:{topic}", "--last", "2", "--every", "0.1"]
    environment = environment_for(headrace.admin)
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as tail:

        def next_numbers(count):
            return sorted(json.loads(tail.stdout.readline())["value"]["n"] for _ in range(count))

        try:
            assert next_numbers(2) == [3, 4]
            kafka.produce(topic, [Message({"n": n}, partition=n % 4) for n in range(5, 1500)])
            assert next_numbers(1495) == list(range(5, 1500))
            kafka.produce(topic, [{"n": 1500}])
            assert next_numbers(1) == [1500]
        finally:
            tail.kill()


def test_a_line_keeps_every_digit_and_has_no_control_character(headrace, kafka, name, topic):
    kafka.produce(topic, ['{"price":\n 0.10000000000000000001, "note": "\x9b2J\u2028é"}'])

    result = in_process(headrace.admin, "tail", f"{name}/{topic}", "--count", 2, "--every", 0.1)

    (line,) = result.stdout.splitlines()
    assert '{"price": 0.10000000000000000001, "note": "\\u009b2J\\u2028é"}' in line
    assert (result.returncode, result.stderr) == (0, "")


def test_a_schema_file_decodes_unframed_messages(headrace, kafka, name, topic, tmp_path):
    schema = tmp_path / "order.AVSC"
    schema.write_text(
        '{"type": "record", "name": "Order", "fields": [{"name": "n", "type": "int"}]}'
    )
    kafka.produce(topic, [b"\x0e"])

    result = in_process(headrace.admin, "tail", f"{name}:{topic}", "--schema", schema, "--count", 1)

    assert json.loads(result.stdout)["value"] == {"n": 7}


@pytest.mark.slow
def test_a_message_cannot_act_on_the_terminal(headrace, kafka, name, topic):
    sent = [Message('{"note": "[red]\x9b2J"}', "\x1b]0;title\x07"), b"\x1b[2J", Message(None, "k")]
    kafka.produce(topic, sent, partition=0)

    status, screen = on_a_terminal(headrace.admin, "tail", f"{name}:{topic}", "--count", "1")

    assert status == 0
    assert not any(control in screen for control in ("\x9b", "\x07", "\x1b]", "\x1b[2J"))
    assert all(text in screen for text in ("[red]", "0@1", "not JSON", "G1sySg==", "(tombstone)"))


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["no-stream"], 1, "CONNECTION:no-stream"),
        (["shop.orders"], 2, "CONNECTION:TOPIC"),
        (["bus:.."], 2, "CONNECTION:TOPIC"),
        (["bus:orders", "--sql", "select 1"], 2, "need a stream"),
        (["clicks", "--last", "5"], 2, "are for a topic"),
        (["bus:orders", "--schema", __file__], 2, ".avsc or .proto"),
    ],
)
def test_a_wrong_argument_is_explained(headrace, arguments, status, words):
    result = in_process(headrace.admin, "tail", *arguments)
    assert (result.returncode, result.stdout) == (status, "")
    assert words in result.stderr
