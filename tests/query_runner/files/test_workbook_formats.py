"""Every workbook format is handled alike, through the API.

In `workbooks/`, LibreOffice saved `calculated.*`, `password.xls` and `password.ods`. XlsxWriter and
xlwt saved `uncalculated.*`, and msoffcrypto-tool encrypted `password.xlsx`.
"""

import io
import re
import zipfile
from pathlib import Path

import pytest

from tests.query_runner.files.binary_workbooks import DIVISION_BY_ZERO, WRONG_TYPE, Formula, xlsb
from tests.query_runner.files.samples import outcome

pytestmark = pytest.mark.slow

FOLDER = Path(__file__).parent / "workbooks"
FORMATS = ["xlsx", "xls", "ods", "xlsb"]
AS_XLSB = {
    "Merged": {
        "rows": [
            *(["store", "sku", "qty"], ["Oslo", "a", 1], [None, "b", 2], [None, "c", 4]),
            ["Bergen", "a", 8],
        ],
        "merged": (1, 3, 0, 0),
    },
    "Errors": {
        "rows": [
            *(["sku", "each"], ["a", Formula(9)], ["b", Formula(error=DIVISION_BY_ZERO)]),
            *(["c", Formula(10)], ["d", Formula(0)]),
        ]
    },
    "Broken": {
        "rows": [
            *(["sku", "qty", "label"], ["a", 2, Formula("x")]),
            *(["b", Formula(error=WRONG_TYPE), Formula("")], ["c", 10, Formula("")]),
        ]
    },
    "Table": {
        "rows": [["sku", "qty"], ["a", 1], ["b", 2], ["c", 6], ["Typical", Formula(3)]],
        "table_with_totals": (0, 4, 0, 1),
    },
}


@pytest.fixture
def sheet(uploaded):
    def upload(name, kind):
        if kind == "xlsb":
            return uploaded(xlsb(name, **AS_XLSB[name]), "excel")
        return uploaded((FOLDER / f"calculated.{kind}").read_bytes(), "excel", sheet=name)

    return upload


def edited(name, part, pattern, replacement):
    content = io.BytesIO()
    with zipfile.ZipFile(FOLDER / name) as original, zipfile.ZipFile(content, "w") as copy:
        for each in original.namelist():
            data = original.read(each)
            copy.writestr(each, re.sub(pattern, replacement, data) if each == part else data)
    return content.getvalue()


@pytest.mark.parametrize("kind", FORMATS)
def test_a_merged_name_belongs_to_each_of_its_rows(sheet, kind):
    query = "select store, sum(qty) from data group by 1 order by 1"

    assert outcome(sheet("Merged", kind), query) == ([["Bergen", 8], ["Oslo", 7]], [])


@pytest.mark.parametrize("kind", FORMATS)
def test_a_division_by_zero_is_null_among_numbers(sheet, kind):
    run = sheet("Errors", kind).answer('select "each" from data order by 1')

    assert (run["rows"], run["complete"]) == ([[0], [9], [10], [None]], True)
    assert "#DIV/0!" in run["warnings"][0]


@pytest.mark.parametrize("kind", FORMATS)
def test_a_broken_formula_marks_only_queries_that_read_it(sheet, kind):
    file = sheet("Broken", kind)

    assert outcome(file, "select max(qty) from data") == ([[10]], ["values_lost"])
    assert outcome(file, "select label from data") == ([["x"], [None], [None]], [])


@pytest.mark.parametrize("kind", ["xlsx", "xlsb"])
def test_a_totals_row_that_a_table_declares_is_left_out(sheet, kind):
    run = sheet("Table", kind).answer("select count(*), sum(qty) from data")

    assert (run["rows"], run["complete"]) == ([[3, 9]], True)
    assert "'Typical'" in run["warnings"][0]


@pytest.mark.parametrize("kind", FORMATS)
def test_formulas_that_were_never_calculated_are_lost_and_not_zero(uploaded, kind):
    column, options = "twice", {}
    if kind == "xlsb":
        rows = [["sku", "qty", "twice"], ["a", 2, Formula()], ["b", 3, Formula()]]
        content = xlsb("Stock", rows, awaits_calculation=True)
    elif kind == "ods":
        column, options = '"each"', {"sheet": "Errors"}
        result = rb'(table:formula="[^"]*").*?</table:table-cell>'
        zero = rb'\1 office:value-type="float" office:value="0"/>'
        content = edited("calculated.ods", "content.xml", result, zero)
    else:
        content = (FOLDER / f"uncalculated.{kind}").read_bytes()
    file = uploaded(content, "excel", **options)

    assert outcome(file, f"select count({column}) from data") == ([[0]], ["values_lost"])
    assert outcome(file, "select sum(qty) > 0 from data") == ([[True]], [])


def test_a_zero_beside_results_that_the_writer_supplied_is_ambiguous(uploaded):
    part = "xl/worksheets/sheet1.xml"
    content = edited("uncalculated.xlsx", part, rb"(B2\*2</f><v>)0", rb"\g<1>4")

    assert outcome(uploaded(content, "excel"), "select twice from data") == (
        [[4], [0]],
        ["ambiguous"],
    )


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])  # an xlsb is encrypted as an xlsx is
def test_a_workbook_with_a_password_is_refused(uploaded, kind):
    error = uploaded((FOLDER / f"password.{kind}").read_bytes(), "excel").error("from data")

    assert error["code"] == "unreadable_file"
    assert "has a password" in error["detail"]
