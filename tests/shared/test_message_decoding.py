"""The decoder that streams and pipelines share."""

import pytest
from msgspec import Raw

from headrace_shared.kafka.decoding import NULL, ObjectDecoder, explain, json_texts

BOM = b"\xef\xbb\xbf"


def test_a_message_that_fails_keeps_its_position_and_has_no_keys():
    decoder = ObjectDecoder({"n": int | None, "a b": Raw}, refuse_other_keys=False)
    messages = [BOM + b'{"n":1,"a b":1.10}', b'{"n":"x"}', b'{"n":3,"unread":"\xff"}', b'{"n":4}']

    objects, errors = decoder.decode(json_texts(messages))

    assert list(errors) == [1, 2]
    assert decoder.values(objects, "n") == [1, None, None, 4]
    assert decoder.values(objects, "a b") == [Raw(b"1.10"), NULL, NULL, NULL]


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (b"", "is empty"),
        (b'{"n":"\xff"}', "is not UTF-8"),
        (BOM, "is not JSON"),
        (b'{"n":', "is not JSON"),
        (b"[1]", "is not a JSON object"),
        (b'{"other":1}', "has a field that no column reads"),
        pytest.param(b'{"n":' + b"[" * 100_000, "is nested too deeply", id="nested"),
    ],
)
def test_each_failure_is_explained(message, reason):
    _, errors = ObjectDecoder({"n": Raw}, refuse_other_keys=True).decode(json_texts([message]))

    assert explain(message, errors[0]).startswith(f"the message {reason}")
