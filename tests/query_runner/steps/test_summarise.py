from decimal import Decimal as D

import pyarrow as pa
import pytest

from headrace_shared.core.notices import reasons_of, warnings_of
from headrace_shared.steps.base import StepFailed

AMOUNTS = {"amount": [D("98765432.9876543219"), D("0.0000000002")]}


def test_a_sum_of_decimals_keeps_every_digit(shaped):
    result = shaped(AMOUNTS, summarise="select sum(amount) as total, 1 / 2 as half from data;")
    assert result.table.to_pylist() == [{"total": D("98765432.9876543221"), "half": 0.5}]
    assert result.notices == []


def test_an_average_of_decimals_says_that_it_is_a_float_and_how_to_get_the_digits(shaped):
    [warning] = warnings_of(shaped(AMOUNTS, summarise="select avg(AMOUNT) from data").notices)
    assert "'amount' gives a float" in warning
    assert "decimal_division" in warning

    exact = "decimal_division(sum(amount)::decimal(28, 10), count(amount)::decimal(9), 11)"
    result = shaped(AMOUNTS, summarise=f"select {exact} from data")
    assert result.table.column(0).to_pylist() == [D("49382716.49382716105")]


@pytest.mark.parametrize(
    ("sql", "order"),
    [
        ("select x, count(*) from data group by x", sorted),
        ("select distinct x from data", sorted),
        ("select x from data group by x order by x desc", lambda xs: sorted(xs, reverse=True)),
        ("select x from data where x >= {{ least }}", list),
    ],
)
def test_the_order_of_rows_is_never_left_to_chance(shaped, sql, order):
    numbers = [number * 37 % 500 for number in range(500)]
    parameters = {"least": {"type": "integer", "default": 0}}
    result = shaped({"x": numbers}, summarise=sql, parameters=parameters)
    assert result.table["x"].to_pylist() == order(numbers)


def test_a_summary_past_max_rows_is_marked_truncated(shaped):
    result = shaped({"x": [1, 2]}, summarise="from data, range(10)", max_rows=5)
    assert (result.table.num_rows, reasons_of(result.notices)) == (5, ["truncated"])


def test_a_summary_reads_no_file(shaped, tmp_path):
    (tmp_path / "private.txt").write_text("private")
    with pytest.raises(StepFailed, match=r"^summarise: ") as failure:
        shaped({"x": [1]}, summarise=f"from read_text('{tmp_path}/private.txt')")
    assert failure.value.code == "query_refused"


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("case when x < 0 then x else x * 0.125 end", D("0.15375")),
        ("coalesce(nullif(x, x), 0.005)", D("0.005")),
        ("x * 1000000000000000000 * x", D("1512900000000000000")),
    ],
)
def test_a_decimal_that_meets_a_longer_one_is_not_rounded(shaped, expression, value):
    result = shaped({"x": [D("1.23")]}, summarise=f"select {expression} from data")
    assert result.table.column(0).to_pylist() == [value]


def test_no_rows_need_no_types(shaped):
    empty = {name: pa.array([], pa.string()) for name in ("sold_at", "sku", "qty")}
    by_day = "select date_trunc('day', sold_at), lower(sku) as s, sum(qty) from data group by 1, 2"
    total = "select count(*) as n, max(year(sold_at)) as y from data where month(sold_at) = 3"

    assert shaped(empty, summarise=by_day).table.shape == (0, 3)
    assert shaped(empty, summarise=total).table.to_pylist() == [{"n": 0, "y": None}]
