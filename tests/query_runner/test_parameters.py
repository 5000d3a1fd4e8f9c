from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from headrace_query_runner.query.parameters import bind
from headrace_shared.core.errors import Invalid
from headrace_shared.models.sources.source import Source
from tests.query_runner.fleets import sqlite_fleet
from tests.support.api import refused

NOW = datetime(2026, 3, 31, 23, 30, tzinfo=UTC)  # already April in Oslo


def bound(parameter, *given, time_zone="UTC", recodes=None):
    source = Source(
        connection="any", query="any", parameters={"p": parameter}, recodes={"p": recodes or {}}
    )
    return bind(source, {"p": given[0]} if given else {}, {}, time_zone, NOW)["p"].value


@pytest.mark.parametrize(
    ("kind", "given", "value"),
    [
        ("text", 17, "17"),
        ("text", " a ", " a "),
        ("integer", "9007199254740995", 9007199254740995),
        ("integer", 3.0, 3),
        ("float", "1e3", 1000.0),
        ("decimal", 0.1, Decimal("0.1")),
        ("decimal", "98765432.9876543219", Decimal("98765432.9876543219")),
        ("boolean", "false", False),
        ("date", "yesterday", date(2026, 3, 31)),
        ("date", "today", date(2026, 4, 1)),
        ("date", "today-7d", date(2026, 3, 25)),
        ("timestamp", "today-7d", datetime(2026, 3, 24, 23, tzinfo=UTC)),  # before summer time
        ("timestamp", "2026-01-31 08:00", datetime(2026, 1, 31, 8)),
        ("timestamp", "2026-01-31T09:00:00+01:00", datetime(2026, 1, 31, 8, tzinfo=UTC)),
        ("date", None, None),
    ],
)
def test_a_value_takes_its_type(kind, given, value):
    found = bound({"type": kind}, given, time_zone="Europe/Oslo")
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    ("kind", "given"),
    [
        ("text", True),
        ("text", "a\0"),
        ("text", ["a"]),
        ("integer", 1.5),
        ("integer", True),
        ("integer", "1_000"),
        ("integer", 2**63),
        ("float", "nan"),
        ("float", "1e999"),
        ("decimal", 98765432.9876543219),
        ("boolean", "yes"),
        ("date", "03/04/2026"),
        ("date", "2026-02-30"),
        ("date", "today-999999d"),
        ("timestamp", "2026-01-31T08:00:00.1234567"),
        ("timestamp", "0001-01-01T00:00:00+01:00"),
    ],
)
def test_nothing_is_rounded_or_guessed(kind, given):
    with pytest.raises(Invalid, match=r"^values\.p: "):
        bound({"type": kind}, given)


def test_allowed_values_are_checked_before_recoding():
    region = {"list": True, "allowed": ["north", "south"], "default": "north"}
    recodes = {"north": "N"}
    assert bound(region, recodes=recodes) == ("N",)
    assert bound(region, ["south", "north"], recodes=recodes) == ("south", "N")
    for given in "N", None:
        with pytest.raises(Invalid, match="Choose from 'north', 'south'"):
            bound(region, given, recodes=recodes)
    assert bound(region | {"default": None}) is None


def test_a_recode_matches_by_value():
    assert bound({"type": "decimal"}, 2.5, recodes={"2.50": 3}) == 3


def test_variables_recodes_and_unknown_values_in_a_run(headrace, name):
    headrace.admin.save(f"library/variables/{name}", {"type": "integer", "value": [1, "2"]})
    source = {
        "connection": sqlite_fleet(headrace, {"one": ""})["connection"],
        "query": f"select {{{{ vars.{name} }}}}, {{{{ region }}}}",
        "parameters": {"region": {}},
        "recodes": {"region": {"north": "N"}},
    }
    assert headrace.admin.run(source, values={"region": "north"})["rows"] == [[1, 2, "N"]]
    reply = headrace.admin.post("/v1/runs", json={"source": source, "values": {"regoin": "x"}})
    assert "It declares: region" in refused(reply, 422)["detail"]


@pytest.mark.parametrize(
    ("parameter", "recodes", "words"),
    [
        (
            {"type": "date", "default": "soon"},
            {},
            "parameters.p: In `default`: 'soon' is not a date",
        ),
        ({"type": "integer", "allowed": [1, "x"]}, {}, "In `allowed`: 'x'"),
        ({"allowed": ["a"], "default": "b"}, {}, "'b' is not allowed"),
        ({"type": "integer"}, {"1": "N"}, "In `recodes.p`: 'N'"),
    ],
)
def test_a_source_that_could_never_run_is_not_saved(headrace, name, parameter, recodes, words):
    source = {
        "connection": "any",
        "query": "x",
        "parameters": {"p": parameter},
        "recodes": {"p": recodes},
    }
    reply = headrace.admin.put(f"/v1/library/sources/{name}", json=source)
    assert words in refused(reply, 422)["detail"]


def test_a_variable_of_the_wrong_type_is_not_saved(headrace, name):
    reply = headrace.admin.put(
        f"/v1/library/variables/{name}", json={"type": "float", "value": "x"}
    )
    assert "'x' is not a number" in refused(reply, 422)["detail"]
