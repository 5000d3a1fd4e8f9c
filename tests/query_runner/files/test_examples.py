"""The sample files, uploaded and queried as a user would."""

import pytest

from tests.query_runner.drivers.asking import Asker, types
from tests.query_runner.files.samples import EXAMPLES
from tests.support.headrace import unique_name

KINDS = {".xlsx": "excel", ".json": "json", ".jsonl": "json"}


def everything_in(headrace, sample, **options):
    path = unique_name() + sample.suffix
    headrace.admin.put(f"/v1/files/{path}", content=sample.read_bytes()).raise_for_status()
    connection = {"type": KINDS.get(sample.suffix, "csv"), "path": path, **options}
    return Asker(headrace, connection).answer("select * from data")


@pytest.fixture(scope="module")
def clean(headrace):
    return everything_in(headrace, EXAMPLES / "sales.csv")


def test_the_clean_file(clean):
    assert (clean["row_count"], clean["warnings"]) == (5, [])
    assert clean["rows"][2] == [
        *(1003, "2026-03-13", "2026-03-13T12:45:10", "Bergen", "05003", "40000012345678990003"),
        *("Espresso machine", 1, "1249.99", "1249.99", False, "Invoice; due in 30 days"),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("sample", sorted((EXAMPLES / "as-saved").iterdir()), ids=lambda p: p.name)
def test_a_file_as_people_save_it_reads_as_the_clean_one(headrace, clean, sample):
    run = everything_in(headrace, sample)
    assert (run["columns"], run["rows"]) == (clean["columns"], clean["rows"])
    assert run["complete"]
    if "title" in sample.name:
        (left_out,) = run["warnings"]
        assert "Sales, March 2026" in left_out


def test_ambiguous_dates_stay_text_until_the_option_is_set(headrace):
    sample = EXAMPLES / "ambiguous-dates.csv"
    run = everything_in(headrace, sample)
    assert (types(run), run["rows"][0]) == (["integer", "text"], [1001, "03/04/2026"])
    assert "`date_order`" in run["warnings"][0]
    settled = everything_in(headrace, sample, date_order="dmy")
    assert (settled["rows"][0], settled["warnings"]) == ([1001, "2026-04-03"], [])
