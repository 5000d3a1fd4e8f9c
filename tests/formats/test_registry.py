"""A registry that fails, on a mock."""

import base64
import json
import random
import threading

import pytest

from headrace_shared.kafka.formats.readers import loading
from headrace_shared.kafka.formats.registry import cache, client, lookups
from tests.formats.decoding import MockRegistry, decode, objects, prefix, record
from tests.query_runner.drivers.local_api import Answer, redirect
from tests.support.certificates import CertificateAuthority
from tests.support.waiting import eventually

EVENT = record(n="int")
LOGIN = {"user": "reader", "password": "very-secret"}


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (Answer({"error_code": 50001, "message": "very-secret"}, 500), "registry_unavailable"),
        (Answer(status=429), "registry_unavailable"),
        (Answer(b" " * (client.MAX_SCHEMA_BYTES + 1)), "registry_unavailable"),
        (Answer({"error_code": 40101}, 401), "registry_authentication_failed"),
        (Answer(status=403), "registry_authentication_failed"),
        (Answer({"error_code": 404}, 404), "not_a_registry"),
        (Answer(b"<html>", 404), "not_a_registry"),
        (Answer(b"<html>"), "not_a_registry"),
        (redirect("/schemas/ids/1"), "not_a_registry"),
    ],
)
def test_a_failing_registry_is_an_outage_for_new_schemas_only(mock_registry, answer, code):
    known, new = (mock_registry.add(EVENT) + b"\2" for _ in range(2))
    decoder, sound = mock_registry.decoder(LOGIN), mock_registry.routes["/schemas/ids/2"]
    decode(decoder, known)
    mock_registry.routes["/schemas/ids/2"] = answer

    decoded = decode(decoder, new, known, new, prefix(3), b"{}")

    assert (decoded.waiting, decoded.problems, decoded.outage.code) == ([0, 2, 3], {}, code)
    assert decoded.values == [b"", b'{"n":1}', b"", b"", b"{}"]
    assert "very-secret" not in decoded.outage.detail
    mock_registry.routes["/schemas/ids/2"] = sound
    assert decode(decoder, new).waiting == [0]
    assert len(mock_registry.asked) == 2
    mock_registry.clock.now += lookups.BACK_OFF_SECONDS
    assert objects(decode(decoder, new)) == [{"n": 1}]


def test_a_registry_that_has_stopped_is_an_outage():
    with MockRegistry() as registry:
        decoder = registry.decoder()

    assert "cannot be reached" in decode(decoder, prefix(1)).outage.detail


def test_a_slow_answer_is_not_waited_for_and_is_used_when_it_comes(mock_registry, monkeypatch):
    monkeypatch.setattr(lookups, "WAIT_SECONDS", 0)
    released, decoder = threading.Event(), mock_registry.decoder()
    mock_registry.routes["/schemas/ids/1"] = lambda _: released.wait() and {"schema": '"int"'}

    assert "in time" in decode(decoder, prefix(1) + b"\2").outage.detail

    released.set()
    assert eventually(lambda: decode(decoder, prefix(1) + b"\2").values[0]) == b'{"value":1}'
    assert len(mock_registry.asked) == 1


def test_it_logs_in_over_tls_and_trusts_only_the_given_authority(tmp_path, monkeypatch):
    monkeypatch.setattr(lookups, "WAIT_SECONDS", 60)
    authority = CertificateAuthority(tmp_path)
    with MockRegistry(authority.server()) as registry:
        message = registry.add(EVENT) + b"\2"
        trusting = registry.decoder(LOGIN | {"ca_certificate": authority.certificate.read_text()})

        assert "`ca_certificate`" in decode(registry.decoder(LOGIN), message).outage.detail
        assert objects(decode(trusting, message)) == [{"n": 1}]

        (asked,) = registry.asked
        assert base64.b64decode(asked.headers["authorization"][6:]) == b"reader:very-secret"


def test_a_missing_id_is_a_problem_that_is_remembered_briefly(mock_registry):
    decoder, message = mock_registry.decoder(), prefix(1) + b"\2"

    decoded = decode(decoder, message, message)

    assert decoded.problems == dict.fromkeys((0, 1), "the schema registry has no schema 1")
    assert len(mock_registry.asked) == 1
    mock_registry.add(EVENT)
    mock_registry.clock.now += cache.MISSING_SECONDS
    assert objects(decode(decoder, message)) == [{"n": 1}]


def test_random_ids_cause_few_requests_and_hold_up_no_new_schema(mock_registry):
    chance = random.Random(1)
    garbage = [prefix(chance.randrange(2**24, 2**31)) for _ in range(2000)]

    decoded = decode(mock_registry.decoder(), *garbage, mock_registry.add(EVENT) + b"\2")

    assert (len(decoded.problems), decoded.values[-1]) == (2000, b'{"n":1}')
    assert len(mock_registry.asked) <= cache.IMPLAUSIBLE_MISSES_AT_ONCE + 2


def test_a_batch_of_many_missing_ids_that_could_exist_ends_when_it_is_retried(mock_registry):
    decoder, messages = mock_registry.decoder(), [prefix(n) for n in range(1, 151)]

    first = decode(decoder, *messages)
    mock_registry.clock.now += 60
    second = decode(decoder, *messages)

    assert first.outage.code == "unknown_schema_ids" and len(first.waiting) in (50, 51)
    assert (len(second.problems), second.outage, len(mock_registry.asked)) == (150, None, 150)


def test_references_may_share_a_type_and_form_a_cycle(mock_registry):
    mock_registry.add(record("x.A", b=["null", "B"]), subject="a", references={"x.B": "b"})
    mock_registry.add(record("x.B", a=["null", "A"]), subject="b", references={"x.A": "a"})
    framed = mock_registry.add(record(a="x.A", b="x.B"), references={"x.A": "a", "x.B": "b"})

    decoded = decode(mock_registry.decoder(), framed + b"\2\0\0")

    assert objects(decoded) == [{"a": {"b": {"a": None}}, "b": {"a": None}}]


def test_a_schema_that_cannot_be_used_is_a_problem_with_the_cause(mock_registry):
    for n in range(40):
        chained = mock_registry.add(EVENT, subject=f"s{n}", references={f"r{n}": f"s{n - 1}"})
    messages = {
        "32 deep": chained,
        "no version 1 of 'gone'": mock_registry.add(EVENT, references={"A": "gone"}),
        "'Nope' is not defined": mock_registry.add(record(n="Nope")),
        "has no 'fields'": mock_registry.add({"type": "record", "name": "A"}),
        "its type is XML": mock_registry.add({}, "XML"),
    }

    decoded = decode(mock_registry.decoder(), *messages.values())

    for position, cause in enumerate(messages):
        assert cause in decoded.problems[position]


def test_only_the_latest_schemas_are_kept(mock_registry, monkeypatch):
    monkeypatch.setattr(cache, "MAX_SCHEMAS", 2)
    decoder, messages = mock_registry.decoder(), [mock_registry.add("null") for _ in range(3)]

    for number in (0, 1, 0, 2, 0, 1):
        decode(decoder, messages[number])

    assert [each.path[-1] for each in mock_registry.asked] == ["1", "2", "3", "2"]


def test_a_missing_extra_is_an_outage_that_names_the_command(mock_registry, monkeypatch):
    monkeypatch.setattr(loading, "find_spec", lambda _: None)
    unframed = mock_registry.decoder(format={"type": "avro", "schema": json.dumps(EVENT)})
    framed = mock_registry.add("message A {}", "PROTOBUF") + b"\0"

    assert "pip install 'headrace[avro]'" in decode(unframed, b"\2").outage.detail
    assert "headrace[protobuf]" in decode(mock_registry.decoder(), framed, framed).outage.detail
    assert len(mock_registry.asked) == 1
