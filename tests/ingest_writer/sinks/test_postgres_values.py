"""Each of PostgreSQL's types gets a value whole, or refuses it."""

import pytest

from tests.ingest_writer.pipelines import Pipeline
from tests.support.api import succeeded

pytestmark = pytest.mark.slow

# For each type, values as JSON, and what PostgreSQL then prints. None is a dead letter.
CASES = {
    "smallint": {"32767": "32767", "32768": None, "1.5": None, '"1"': None},
    "numeric(5,2)": {"999.99": "999.99", "1.500": "1.50", "1.005": None, "1e3": None},
    "numeric(3,-2)": {"99900": "99900", "150": None, "100000": None, "0": "0"},
    "numeric(2,4)": {"0.0099": "0.0099", "0.01": None, "0.00001": None},
    "numeric": {f"0.{'123456789' * 6}": f"0.{'123456789' * 6}", '"NaN"': "NaN", "true": None},
    "price": {"1.25": "1.25", "1.255": None, "-1": None},
    "price[]": {"[1.25, null]": "{1.25,NULL}", "[1.255]": None},
    "real": {"0.1": "0.1", "16777217": None, "0.123456789": None, "1e39": None, "1e-50": None},
    "float8": {
        "0.30000000000000004": "0.30000000000000004",
        "9007199254740992": "9.007199254740992e+15",
        "9007199254740993": None,
        "0.12345678901234567890": None,
        "1e-400": None,
        '"-Infinity"': "-Infinity",
    },
    "money": {"1.005": None, '"1.005"': None},
    "varchar(3)": {'"åäö"': "åäö", '"abcd"': None, '"abc "': None},
    "char(3)": {'"abc"': "abc", '"abcd"': None},
    "code": {'"ab"': "ab", '"abc"': None},
    "bit(3)": {'"101"': "101", '"1011"': None},
    "timestamptz": {'"2026-01-01T02:00:00.123456+02:00"': "2026-01-01 00:00:00.123456+00"},
    "timestamptz(3)": {
        '"2026-01-01T00:00:00.120Z"': "2026-01-01 00:00:00.12+00",
        '"2026-01-01T00:00:00.1234Z"': None,
        '"2026-01-01T00:00:00"': None,
        '"infinity"': "infinity",
    },
    "timestamp(0)": {'"2026-01-01T00:00:00.5"': None, '"2026-01-01T00:00:00Z"': None},
    "date": {'"2026-01-31"': "2026-01-31", '"2026-01-31T12:00:00"': None, '"today"': None},
    "time(0)": {'"12:00:01"': "12:00:01", '"12:00:01.5"': None, '"25:00"': None, '"now"': None},
    "time": {'"12:00:00+05:00"': None},
    "timetz": {'"12:00:00Z"': "12:00:00+00", '"12:00:00"': None},
    "interval(0)": {'"-1 days +02:00:01"': "-1 days +02:00:01", '"1500 ms"': None, '"P0.1Y"': None},
    "interval": {'"P1M2DT3.5S"': "1 mon 2 days 00:00:03.5", '"PT0.0000001S"': None},
    "interval day": {'"36 hours"': None},
    "boolean": {"true": "true", '"yes"': None},
    "uuid": {f'"{"a" * 32}"': "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa", '"x"': None},
    "jsonb": {'{"a": [0.10000000000000000001]}': '{"a": [0.10000000000000000001]}', '"x"': '"x"'},
    "bytea": {'"AP8="': "\\x00ff", '"not base64"': None},
    "inet": {'"10.0.0.0/8"': "10.0.0.0/8", '"nowhere"': None},
    "int[]": {"[[1, 2], [3, null]]": "{{1,2},{3,NULL}}", "[]": "{}", "[[1], 2]": None, "1": None},
    "text[]": {'["NULL", "a,\\"\\\\", ""]': '{"NULL","a,\\"\\\\",""}'},
    "varchar(2)[]": {'["ab"]': "{ab}", '["abc"]': None},
    "jsonb[]": {"[[1]]": "{[1]}"},
}


@pytest.mark.parametrize("mode", ["append", "upsert"])
def test_nothing_is_rounded_or_cut_to_fit(headrace, warehouse, name, mode):
    columns = ", ".join(f'"{kind}" {kind}' for kind in CASES)
    warehouse.execute(f"""create domain price as numeric(5,2) check (value >= 0);
        create domain code as varchar(2); create table typed (n int primary key, {columns})""")
    cases = [(kind, *case) for kind, values in CASES.items() for case in values.items()]
    lines = [f'{{"n": {n}, "{kind}": {given}}}' for n, (kind, given, _) in enumerate(cases)]

    with Pipeline(headrace.admin, warehouse, name) as pipeline:
        # With no refused row, an append goes straight into the table.
        pipeline.save({"table": "typed", "mode": mode})
        for is_taken in True, False:
            part = [
                line for line, case in zip(lines, cases, strict=True) if bool(case[2]) == is_taken
            ]
            succeeded(pipeline.ask("messages", content="\n".join(part)))
            pipeline.reaches(lag=0)
        refused = pipeline.status()["rows_dead_lettered"]

    printed = ", ".join(f'"{kind}"::text' for kind in CASES)
    found = dict(warehouse.execute(f"select n, coalesce({printed}) from typed"))
    assert [(*case[:2], found.get(n)) for n, case in enumerate(cases)] == cases
    assert refused == len(cases) - len(found)
