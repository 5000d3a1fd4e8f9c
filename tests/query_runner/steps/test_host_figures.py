import pytest

from headrace_shared.models.sources.source import Source
from headrace_shared.sql.analysis.host_figures import misused_host_figures

FIGURES = """select sku, round(avg(qty), 2) as mean, count(*) as n, sum(qty) as total,
    count(distinct buyer) as buyers, percentile_cont(0.5) within group (order by qty) as middle,
    var_samp(qty) as spread, sum(qty) / count(*) as ratio from sales group by sku"""
TOP_SKUS = (
    "select sku, sum(qty) as qty from sales group by sku order by sum(qty) desc limit {{ n }}"
)
TOP_SALES = "select sku, qty from sales order by 2 desc limit 10"
LATEST = "select sku, qty from sales order by sold_at desc limit 1"
LAST_SKUS = "select sku, sum(qty) as qty from sales group by 1 order by sku desc limit 10"
BIG_SKUS = "select sku, sum(qty) as qty from sales group by sku having sum(qty) > 9"
TOTALS = "select sku, sum(qty) as qty from data group by sku"
TOP = " order by qty desc limit 10"


def findings(query, summarise, **fields):
    source = Source(connection="db", query=query, summarise=summarise, **fields)
    figures = ["mean", "n", "total", "buyers", "middle", "spread", "ratio"]
    fetched = ["sku", *(figures if FIGURES in query else ["qty"])]
    return " ".join(misused_host_figures(source, "postgres", fetched, {"n": 10}))


@pytest.mark.parametrize(
    ("query", "summarise", "finding"),
    [
        (FIGURES, "select avg(mean) from data", "averages each host's own average"),
        (FIGURES, "select sum(d.MEAN) / count(*) from data d", "adds up each host's own average"),
        (FIGURES, "select sku, avg(ratio * 100) from data group by 1", "own average"),
        (FIGURES, "select avg(mean) over () from data", "own average"),
        (FIGURES, "with d as (select mean as m from data) select avg(m) from d", "own average"),
        (f"with t as ({FIGURES}) select * from t", "select avg(mean) from data", "own average"),
        (FIGURES, "select sum(buyers) from data", "adds up each host's own distinct count"),
        (FIGURES, "select median(middle) from data", "own median"),
        (FIGURES, "select sum(middle * n) / sum(n) from data", "own median"),
        (FIGURES, "select avg(spread) from data", "own variance"),
        (
            FIGURES,
            "select sum(b) from (select _source, sum(buyers) as b from data group by 1)",
            "distinct count",
        ),
        (BIG_SKUS, TOTALS, "`having`"),
        (TOP_SKUS, TOTALS + TOP, "top list"),
        (TOP_SKUS, TOTALS, "top list"),
        (TOP_SKUS, "select sku, qty from data" + TOP, "top list"),
        (TOP_SALES, TOTALS + TOP, "top list"),
        (TOP_SALES, "select * from data order by qty desc limit 11", "top list"),
        (TOP_SALES, "select * from data order by qty limit 5", "top list"),
        (TOP_SALES, "select * from data" + TOP + " offset 5", "top list"),
        (TOP_SALES, "select * from data where sku > 'k'" + TOP, "top list"),
        (TOP_SALES, "select sku, rank() over (order by qty desc) from data", "top list"),
    ],
)
def test_figures_that_cannot_be_aggregated_again_are_found(query, summarise, finding):
    assert finding in findings(query, summarise)


@pytest.mark.parametrize(
    ("query", "summarise"),
    [
        (FIGURES, "select sum(mean * n) / sum(n), sum(total) / sum(n), avg(total) from data"),
        (FIGURES, "select max(mean), min(middle), avg(buyers), count(mean) from data"),
        (FIGURES, "select sum(case when mean > 5 then n end) from data"),
        (FIGURES, "select sum(n) filter (where buyers > 5) from data"),
        (FIGURES, "select _source, avg(mean), sum(buyers) from data group by 1"),
        (FIGURES, "select _source as shop, avg(mean) from data group by shop"),
        (FIGURES, "select _source, sku, sum(buyers) from data group by all"),
        (FIGURES, "select avg(mean) over (partition by _source) from data"),
        (FIGURES, "select avg(mean) from data where _source = 'oslo' and n > 0"),
        ("select sku, qty from sales", "select avg(qty) from data"),
        ("select sku, sum(qty) as qty from sales group by 1", TOTALS + TOP),
        (BIG_SKUS, "select _source, sum(qty) from data group by _source"),
        (TOP_SALES, "select sku, qty from data" + TOP),
        (TOP_SALES, "select sku, qty as q from data order by q desc, sku limit 3"),
        (TOP_SALES, "from data qualify row_number() over (order by qty desc) <= 10"),
        (TOP_SALES, "select * from data order by _source, qty"),
        (TOP_SKUS, "select _source, sku, qty from data" + TOP),
        (LAST_SKUS, TOTALS + " order by sku desc limit 10"),
        (LATEST, "select sum(qty) from data"),
        (LATEST, "select _source, qty from data order by qty limit 3"),
        ("this is not SQL (", "select avg(qty) from data"),
    ],
)
def test_right_summaries_raise_no_alarm(query, summarise):
    assert findings(query, summarise) == ""


def test_figures_are_followed_through_normalise():
    steps = [
        {"op": "rename", "column": "mean", "to": "m"},
        {"op": "rename", "column": "_source", "to": "shop"},
        {"op": "derive", "column": "cents", "expression": "m * 100"},
        {"op": "derive", "column": "weighted", "expression": "m * n"},
    ]
    assert "average" in findings(FIGURES, "select avg(cents) from data", normalise=steps)
    assert not findings(FIGURES, "select sum(weighted) / sum(n) from data", normalise=steps)
    assert not findings(FIGURES, "select avg(m) from data group by shop", normalise=steps)
    rename = [{"op": "rename", "column": "qty", "to": "q"}]
    assert not findings(TOP_SALES, "from data order by q desc limit 10", normalise=rename)
