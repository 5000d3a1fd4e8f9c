"""What the steps do to JSON messages."""

import subprocess
import sys
from decimal import Decimal

import pytest

from headrace_ingest_writer.errors import NeedsAction
from headrace_ingest_writer.mapping.decoded import MessageDetails
from tests.ingest_writer.steps.conftest import derive, keep, outcomes, step


def test_fields_that_no_step_touches_keep_their_text(through):
    rest = rb'"n":1.10e2,"big":123456789012345678901234567890123456789012,"o":{"a": "\u00e9"}'
    result = through([b'{"sku":"a",%b}' % rest], step("upper", "sku"))
    assert result.texts == [b'{"sku":"A",%b}' % rest]


def test_an_absent_field_reads_as_null_and_stays_absent(through):
    steps = step("upper", "a"), step("cast", "b", type="date"), step("rename", "c", to="d")
    more = step("fill_nulls", "e", value=0), derive("f", "coalesce(g, 1) + 1")
    assert outcomes(through([{}, {"a": None}], *steps, *more)) == [
        {"e": 0, "f": 2},
        {"a": None, "e": 0, "f": 2},
    ]


def test_a_null_takes_the_type_of_its_filling(through):
    steps = step("round", "a"), derive("b", "c * 1.5"), step("cast", "d", type="decimal")
    fillings = (step("fill_nulls", name, value=0.25) for name in "abd")
    assert outcomes(through([{}], *steps, *fillings)) == [dict.fromkeys("abd", Decimal("0.25"))]


def test_numbers_keep_every_digit(through):
    numbers = [b"9007199254740993", b"0.1000000000000000000001", b"1.50", b"2", b"1" * 30, b"1e-3"]
    messages = [b'{"n":%b}' % each for each in numbers]
    result = through(messages, step("cast", "n", type="decimal"), derive("n", "n + 0"))
    assert result.texts == [*messages[:-1], b'{"n":0.001}']


def test_a_number_that_no_type_holds_is_not_rounded(through):
    long = b'{"n":0.%b}' % (b"3" * 50)
    assert "normalise[0] (round)" in outcomes(through([long], step("round", "n", digits=2)))[0]
    assert through([long], step("fill_nulls", "n", value=0)).texts == [long]


def test_what_is_not_a_json_object_passes_untouched(through):
    messages = [b"[1]", b"{", b"", b'{"a":"\xff"}', b'{"a": "x"}']
    details = [MessageDetails() for _ in range(4)] + [MessageDetails(problem="undecodable")]
    result = through(messages, step("upper", "a"), filters=[keep("a", "eq", "?")], details=details)
    assert (result.texts, result.details) == (messages, details)


def test_a_bad_message_is_set_aside_alone_with_its_cause(through):
    messages = [{"n": "1"}, {"n": "x"}, {"n": 2.5}, {"n": 3}]
    first, word, fraction, last = outcomes(through(messages, step("cast", "n", type="integer")))
    assert (first, last) == ({"n": 1}, {"n": 3})
    assert word == (
        "normalise[0] (cast) cannot take the message: 'n' has the value 'x', which cannot be cast "
        "to integer exactly"
    )
    assert "'2.5'" in fraction


def test_a_bad_json_path_in_one_message_spares_the_others(through):
    messages = [{"doc": {"a": "x"}, "path": path} for path in ("$.a", "$[", "$.a")]
    first, bad, last = outcomes(through(messages, derive("v", "doc ->> path")))
    assert (first["v"], last["v"]) == ("x", "x")
    assert "cannot take" in bad


@pytest.mark.parametrize(
    "expression",
    [
        "no_such_function(a)",
        "upper(a, a, a)",
        "product(a)",
        "list_transform([1], x -> x + a)",
        "strftime(current_date, a::text)",
    ],
)
def test_an_expression_that_no_message_can_pass_stops_the_pipeline(through, expression):
    with pytest.raises(NeedsAction, match=r"normalise\[0\]"):
        through([{"a": 1}, {}], derive("b", expression))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("QTY * 2", 6),
        ("name.upper()", "AB"),
        ("upper(shop ->> 'city')", "OSLO"),
        ("(shop -> 'id')::integer", 7),
        ("json_type(shop -> 'id')", "UBIGINT"),
        ("shop.id", 7),
        ('"shop.id" + 1', 8),
        ("gone.id", None),
        ("date_diff(unit, date '2026-01-01', date '2026-01-31')", 30),
        ("date_trunc('day', date '2026-01-31')::date + interval 1 day > date '2026-01-31'", True),
        ("[x + qty for x in [1]]", [4]),
        ("list_transform([1], lambda x: x + qty)", [4]),
        ("date '2026-01-31' + qty::integer", "2026-02-03"),
    ],
)
def test_an_expression_finds_its_fields(through, expression, expected):
    message = {"qty": 3, "unit": "day", "name": "ab", "shop": {"id": 7, "city": "Oslo"}}
    assert outcomes(through([message], derive("v", expression))) == [message | {"v": expected}]


def test_dotted_paths_lead_into_objects_unless_a_key_has_the_dots(through):
    messages = [{"a": {"b": "x", "c": 1, "d": 2}, "e": 3}, {"a.b": "y", "a": {"b": "z"}}, {"a": 5}]
    steps = step("upper", "a.b"), step("rename", "a.c", to="c")
    assert outcomes(through(messages, *steps, {"op": "select", "columns": ["a.b", "c"]})) == [
        {"a": {"b": "X"}, "c": 1},
        {"a.b": "Y"},
        {},
    ]


def test_a_rename_overwrites_nothing(through):
    both, new = outcomes(through([{"a": 1, "b": 2}, {"b": 2}], step("rename", "a", to="b")))
    assert "already has a field 'b'" in both
    assert new == {"b": 2}


def test_a_filter_compares_each_value_in_its_own_type(through):
    messages = [{"n": 10}, {"n": 9.5}, {"n": 2}, {}, {"n": "10"}]
    *judged, text = outcomes(through(messages, filters=[keep("n", "gt", 9)]))
    assert judged == [{"n": 10}, {"n": Decimal("9.5")}, "filtered", "filtered"]
    assert text.startswith("filters[0] cannot take the message: Column 'n' is text")


def test_steps_read_what_kafka_keeps_beside_the_value(through):
    details = [
        MessageDetails([("kind", kind)], b"k1", 2, 40, 86_400_000) for kind in (b"sale", b"test")
    ]
    steps = derive("at", "_partition || ':' || _offset || ':' || day(_timestamp)")
    result = through(
        [{}, {}, {}],
        steps,
        step("rename", "_key", to="key"),
        filters=[keep("_headers.kind", "eq", "sale")],
        details=[*details, MessageDetails(None)],
    )
    sale, test, bare = outcomes(result)
    assert (sale, test) == ({"at": "2:40:2", "key": "k1"}, "filtered")
    assert "only its value was kept" in bare
    assert not details[1].is_filtered


def test_a_writer_without_steps_does_not_load_the_sql_parser():
    code = "import sys, headrace_ingest_writer.app; assert 'sqlglot' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
