"""Totals, notes, units and repeated headers. In these files, ` / ` separates lines."""

import random

import pytest

from tests.query_runner.files.samples import read_csv


@pytest.fixture
def read(saved):
    return lambda lines, **options: read_csv(saved(lines.replace(" / ", "\n")), **options)


@pytest.mark.parametrize(
    "lines",
    [
        "k,n / a,1 / b,2 / TOTAL:,3",
        "k,n / a,1 / b,2 / ,3",
        "k,n / Total,3 / a,1 / b,2",
        "k,n / a,1 / b,2 / Total,3 / Average,1.5",
        "k,n / a,1 / Subtotal,1 / b,2 / Subtotal,2 / Grand total,3",
        "k,n / a,1 / b,2 /  / Summe,3 /  / Ann / * provisional",
        "k,n / a,1 / b,2 / Source: till, march, april",
        "k,n / a,1 / b,2 / Remarks: none, so far",
        "k,n / a,1 / b,2 / (2 rows)",
        "k,n / a,1 / b,2 / Printed on 4 March",
        "k,n / ,(pcs) / a,1 / b,2",
        "k,n / unit,kg/m³ / a,1 / b,2",
        "k,n / a,1 / k,n / b,2",
        "k,n,m,price / a,1,4,5 / b,2,4,7 / Total,3,8,6",
        'k,n,sum / a,1,"$1,000.33" / b,2,$0.33 / Total,,"$1,000.67"',
    ],
)
def test_what_is_not_data_is_left_out_with_a_note(read, lines):
    result = read(lines)

    assert [row[:2] for row in result.rows] == [["a", 1], ["b", 2]]
    assert result.reasons == []
    assert "left out" in result.warnings[0]


@pytest.mark.parametrize(
    ("lines", "rows"),
    [
        ("s,k,n / Oslo,a,1 / Oslo,b,2 / Oslo total,,3 / Bodø,a,4 / Total,,7", 3),
        ("id,k,x,n / 1,a,x,5 / 2,b,x,6 / ,,Total,11", 2),
        ("k;n / a;1.000,50 / b;2.000,25 / Gesamt;3.000,75", 2),
        ("k,n,m / a,101,7.5 / b,20,8.25 / c,33,1 / All shops,154,16.75", 3),
    ],
)
def test_totals_are_found_by_their_sums(read, lines, rows):
    result = read(lines)

    assert (len(result.rows), result.reasons) == (rows, [])


@pytest.mark.parametrize(
    "lines",
    [
        "k,n / a,1 / b,2 / c,3",
        "k,n / a,10 / b,20 / c,30 / d,60",
        "k,n / a,1 / b,2 / Total Recall,7",
        "k,n / Colgate Total,2 / a,1 / b,2",
        "k,n / a,1 / total,9 / b,2",
        "word,meaning / part,some / total,all",
        "id,k,n / 1,x,9 / 2,y,9 / 3,,9",
        "k,n / a,1 / b,2 / Printed circuit board,",
        "k,n / Note,1 / Source,2",
        "size,n / m,1 / l,2",
    ],
)
def test_ordinary_rows_are_kept_without_a_word(read, lines):
    result = read(lines)

    assert (len(result.rows), result.warnings) == (lines.count(" / "), [])


@pytest.mark.parametrize(
    ("lines", "option"),
    [
        ("k,n / a,1 / b,2 / Total,4", {"keep_totals": True}),
        ("k,n / a,1 / b,2 / Total,4", {"footer_rows": 0}),
        ("k,n / a,1 / b,2 / Total,", {"keep_totals": True}),
        ("k,n,price / a,1,5 / b,2,7 / Total,3,6", {"keep_totals": True}),
        ("k,n / a,1 / b,2 / Total Recall,3", {"keep_totals": True}),
        ("k,n / a,101 / b,20 / c,33 / Chain,154", {"keep_totals": True}),
        ("k,n / men,1 / women,2 / total,3 / men,4 / women,5 / total,9", {"keep_totals": True}),
        ("k,n / a,1 / b,2 /  / Ann Lee,", {"footer_rows": 0}),
    ],
)
def test_a_row_in_doubt_is_kept_and_ambiguous_until_an_option_is_set(read, lines, option):
    guessed, settled = read(lines), read(lines, **option)

    assert (guessed.reasons, settled.warnings) == (["ambiguous"], [])
    assert guessed.rows == settled.rows


def test_the_rows_of_units_can_be_set(read):
    assert read("k,n / name,how many / a,1", unit_rows=1).rows == [["a", 1]]
    assert read("k,n / ,kg / a,1", unit_rows=0).rows == [[None, "kg"], ["a", "1"]]


@pytest.mark.parametrize("seed", range(25))
def test_a_report_gives_its_data_whatever_totals_it_has(read, seed):
    chance = random.Random(seed)
    data, lines = [], ["shop,sku,qty"]
    for shop in "abc"[: chance.randint(1, 3)]:
        rows = [[shop, f"x{n}", chance.randint(1, 999)] for n in range(chance.randint(2, 5))]
        data += rows
        lines += [",".join(map(str, row)) for row in rows]
        if seed % 2:
            lines.append(f"{shop} total,,{sum(row[2] for row in rows)}")
    if seed % 3:
        lines.append(f"{chance.choice(['Total', 'Sum', ''])},,{sum(row[2] for row in data)}")
        lines += chance.choice([[], ["", "Checked by Ann"]])

    result = read(" / ".join(lines))

    assert (result.rows, result.reasons) == (data, [])
