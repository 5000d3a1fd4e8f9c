import pytest

from tests.query_runner.drivers.local_api import LocalApi
from tests.query_runner.fleets import Gate, ended, events, sqlite_fleet, start
from tests.stream_window.streams import Stream
from tests.support.api import refused, succeeded
from tests.support.headrace import unique_name
from tests.support.servers.kafka_topics import Message


def hosts(run):
    return [(host["source"], host["host"], host["outcome"]) for host in run["hosts"]]


def refusal(api, source, **options):
    return refused(api.post("/v1/runs", json={"source": source, **options}), 422)


def test_a_fleet_is_joined_with_a_file(headrace, shop, name):
    headrace.admin.save(f"library/sources/{name}", shop.sales)
    run = headrace.admin.run(shop.join(sales={"copy_of": f"library/{name}"}))

    assert (run["rows"], run["complete"]) == ([["a", 16], ["b", 40]], True)
    assert hosts(run) == [
        ("sales", "a", "answered"),
        ("sales", "b", "answered"),
        ("prices", shop.prices["connection"], "answered"),
    ]
    rows = headrace.admin.read(f"runs/{run['source_runs']['sales']}/rows")["rows"]
    assert rows == [["a", "x", 1], ["a", "y", 2], ["b", "x", 4]]


def test_the_steps_follow_the_join_and_joins_nest(headrace, shop):
    inner = shop.join(
        normalise=[{"op": "rename", "column": "_source", "to": "shop"}],
        filters=[{"keep": {"column": "revenue", "op": "gt", "value": 20}}],
    )
    run = headrace.admin.run(
        {
            "inputs": {"totals": inner, "prices": shop.prices},
            "query": "select shop, revenue - price as rest from totals, prices",
            "summarise": "select shop, sum(rest) from data group by 1",
        }
    )
    assert (run["rows"], run["rows_excluded"]) == ([["b", 100]], 1)
    assert [source for source, _, _ in hosts(run)] == ["totals"] * 3 + ["prices"]


def test_a_missing_host_makes_the_join_partial(headrace, shop):
    run = headrace.admin.run(shop.join(sales=shop.patchy))
    assert (run["status"], run["incomplete_reasons"]) == ("partial", ["hosts_missing"])

    run = headrace.admin.run(shop.join(sales=shop.patchy), only_hosts=["b"])
    assert (run["rows"], run["complete"]) == ([["b", 40]], True)
    assert refusal(headrace.admin, shop.join(), only_hosts=["q"])["code"] == "unknown_host"


@pytest.mark.parametrize(
    ("change", "code"),
    [({"max_rows": 2}, "input_truncated"), ({"query": "select * from nothing"}, "query_failed")],
)
def test_a_truncated_or_failed_input_fails_the_join(headrace, shop, change, code):
    run = headrace.admin.run(shop.join(sales=shop.sales | change))
    assert (run["status"], run["error"]["code"], run["rows"]) == ("failed", code, [])
    assert run["error"]["detail"].startswith("inputs.sales: ")


def test_too_many_joined_rows_are_truncated_and_not_summarised(headrace, shop):
    source = shop.join("select * from sales, prices", max_rows=4)
    assert headrace.admin.run(source)["incomplete_reasons"] == ["truncated"]
    run = headrace.admin.run(source | {"summarise": "select count(*) from data"})
    assert run["error"]["code"] == "input_truncated"


@pytest.fixture(scope="module")
def unpriced(headrace):
    """One of its shops lacks `price`, which the price list has too."""
    setups = {
        "a": "create table t as select 'x' sku, 5 price",
        "b": "create table t as select 'x' sku",
    }
    return sqlite_fleet(headrace, setups) | {"query": "select * from t"}


@pytest.mark.parametrize(
    ("query", "summarise", "is_read"),
    [
        ("select sku from sales join prices using (sku)", None, False),
        ("select * from prices join sales using (sku)", None, False),
        ("select sum(p.price) from sales join prices p using (sku)", None, False),
        ("select p.* from sales, prices p", "select sum(price) from data", False),
        ("select (select sum(price) from prices) from sales", None, False),
        ("with p as (from prices where price > 1) select sum(p.price) from sales, p", None, False),
        ("select sum(s.price) from sales s", None, True),
        ("select sum(prices.price) from sales prices", None, True),
        ("with prices as (from sales) select sum(price) from prices", None, True),
        ("select count(*) from prices join sales using (price)", None, True),
        ("select sum(x.price) from sales s, lateral (select s.price from prices) x", None, True),
        ("select (select price from (select sku from prices) limit 1) from sales", None, True),
        ("select * from prices, sales", "select sum(price_1) from data", True),
        ("select sum(price_1) from (select * from prices, sales)", None, True),
        ("select * exclude (p.price) from prices p, sales", "select sum(price) from data", True),
    ],
)
def test_a_column_that_a_host_lacks_counts_once_it_is_read(
    headrace, shop, unpriced, query, summarise, is_read
):
    run = headrace.admin.run(shop.join(query, sales=unpriced, summarise=summarise))
    assert (run["error"], run["incomplete_reasons"]) == (None, ["values_lost"] * is_read)


def in_a_file(headrace, kind, text):
    name = unique_name()
    (headrace.files_dir / f"{name}.{kind}").write_text(text)
    headrace.admin.save(f"connections/{name}", {"type": kind, "path": f"{name}.{kind}"})
    return {"connection": name, "query": "select * from data"}


def test_an_incomplete_input_makes_the_join_so_whichever_columns_it_uses(headrace, shop):
    prices = in_a_file(headrace, "csv", "sku,price,since\nx,10,01/02/2026\ny,3,03/04/2026\n")
    run = headrace.admin.run(shop.join(prices=prices))
    assert (run["rows"], run["incomplete_reasons"]) == ([["a", 16], ["b", 40]], ["ambiguous"])

    narrowed = prices | {"query": "select sku, price from data"}
    assert headrace.admin.run(shop.join(prices=narrowed))["complete"]


@pytest.fixture(scope="module", params=["untyped", "api", "select *", "select sku, qty, sold_at"])
def no_sales(request, headrace, shop):
    if request.param == "untyped":
        query = "select sku || '' sku, qty + 0 qty, sold_at || '' sold_at from sales where 0"
        yield shop.sales | {"query": query}
        return
    if request.param != "api":
        yield in_a_file(headrace, "json", "[]") | {"query": f"{request.param} from data"}
        return
    with LocalApi() as api:
        api.routes["/sales"], name = [], unique_name()
        headrace.admin.save(f"connections/{name}", {"type": "rest", "url": api.url})
        yield {"connection": name, "query": {"path": "/sales"}}


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("select sum(qty * price) from sales join prices using (sku)", [[None]]),
        (
            "select p.sku as item, coalesce(sum(s.qty), 0), max(year(sold_at)) from prices p "
            "left join sales s on s.sku = p.sku where price > 5 group by item",
            [["x", 0, None], ["z", 0, None]],
        ),
        ("select count(*) from prices", [[3]]),
    ],
)
def test_an_input_may_have_no_rows(headrace, shop, no_sales, query, rows):
    run = headrace.admin.run(shop.join(query, sales=no_sales))
    assert (run["error"], run["rows"], run["complete"]) == (None, rows, True)


def test_the_steps_may_name_the_columns_of_an_input_with_no_rows(headrace, shop, no_sales):
    query, total = "select * from sales join prices using (sku)", "select sum(qty) from data"
    run = headrace.admin.run(shop.join(query, sales=no_sales, summarise=total))
    assert (run["error"], run["rows"]) == (None, [[None]])


def test_one_value_serves_the_join_and_its_inputs(headrace, shop):
    sales = shop.sales | {
        "query": "select sku, qty from sales where qty >= {{ least }} and sku = {{ item }}",
        "parameters": {"least": {"type": "integer", "default": 0}, "item": {"default": "x"}},
    }
    source = shop.join(
        "select count(*), {{ least }} from sales",
        sales=sales,
        parameters={"least": {"type": "integer", "default": 2}},
    )
    run = headrace.admin.run(source)
    assert (run["rows"], run["request"]["values"]) == ([[1, 2]], {"least": 2, "item": "x"})
    assert headrace.admin.run(source, values={"least": 1})["rows"] == [[2, 1]]
    assert headrace.admin.run(source, values={"least": 3, "item": "y"})["rows"] == [[0, 3]]
    assert refusal(headrace.admin, source, values={"most": 1})["code"] == "unknown_parameter"


def zoned(headrace, zone, **fields):
    name = unique_name()
    (headrace.files_dir / f"{name}.csv").write_text("n\n1\n")
    body = {"type": "csv", "path": f"{name}.csv", "time_zone": zone}
    headrace.admin.save(f"connections/{name}", body)
    return {"connection": name, **fields}


def test_today_is_one_day_for_inputs_a_day_apart(headrace):
    day = {"query": "select {{ day }} as day", "parameters": {"day": {"type": "date"}}}
    inputs = {
        "east": zoned(headrace, "Pacific/Kiritimati", **day),
        "west": zoned(headrace, "Pacific/Pago_Pago", **day),
    }
    source = {
        "inputs": inputs,
        "query": "select east.day = west.day from east, west",
        "parameters": {"day": {"type": "date", "default": "today"}},
    }
    assert headrace.admin.run(source)["rows"] == [[True]]


def test_the_join_runs_in_its_inputs_time_zone_or_says_that_they_differ(headrace, shop):
    query = "select timestamptz '2026-03-01 20:00Z' as sold_at"
    tokyo, lima = (zoned(headrace, zone, query=query) for zone in ("Asia/Tokyo", "America/Lima"))
    by_day = "select s.sold_at::date from sales s, prices limit 1"

    run = headrace.admin.run(shop.join(by_day, sales=tokyo))
    assert (run["rows"], run["complete"]) == ([["2026-03-02"]], True)
    mixed = shop.join(by_day, sales=tokyo, prices=lima)
    assert headrace.admin.run(mixed)["incomplete_reasons"] == ["ambiguous"]
    run = headrace.admin.run(mixed, time_zone="America/Lima")
    assert (run["rows"], run["complete"]) == ([["2026-03-01"]], True)


def test_mistakes_are_refused_before_any_input_runs(headrace, shop):
    def field(source):
        return refusal(headrace.admin, source)["errors"][0]["field"]

    assert field(shop.join("delete from sales")) == "query"
    assert field(shop.join("select " + "(" * 5000 + "1" + ")" * 5000)) == "query"
    assert field(shop.join(sales=shop.sales | {"query": "select {{ x }}"})) == "inputs.sales.query"


def test_the_join_cannot_read_files(headrace, shop):
    path = headrace.files_dir / f"{shop.prices['connection']}.csv"
    run = headrace.admin.run(shop.join(f"select * from read_csv('{path}')"))
    assert (run["status"], run["rows"]) == ("failed", [])


def test_a_saved_joins_runs_are_shared_and_need_every_connection(headrace, shop, name):
    headrace.admin.save(f"library/sources/{name}", shop.join())
    run = shop.analyst.run(f"library/{name}", max_age_seconds=600)
    assert shop.manager.run(f"library/{name}", max_age_seconds=600)["id"] == run["id"]
    path = f"/v1/runs/{run['source_runs']['sales']}"
    assert succeeded(shop.manager.get(path))["source"] == f"library/{name}/inputs/sales"
    listed = shop.manager.read("runs", source=f"library/{name}")["items"]
    assert [each["id"] for each in listed] == [run["id"]]

    private = zoned(headrace, None, query="select 'x' as sku, 1 as price")
    headrace.admin.save(f"library/sources/{name}", shop.join(prices=private))
    run = headrace.admin.run(f"library/{name}")
    for run_id in (run["id"], *run["source_runs"].values()):
        refused(shop.analyst.get(f"/v1/runs/{run_id}"), 404)


def test_an_unsaved_joins_runs_belong_to_its_author(shop):
    run = shop.analyst.run(shop.join())
    for run_id in (run["id"], *run["source_runs"].values()):
        succeeded(shop.analyst.get(f"/v1/runs/{run_id}"))
        refused(shop.manager.get(f"/v1/runs/{run_id}"), 404)
    refused(shop.manager.post("/v1/runs", json={"source": shop.join()}), 403)


def test_a_large_join_is_checked_for_access_before_it_is_parsed(headrace, shop, name):
    headrace.admin.save(f"library/sources/{name}", shop.prices)
    for prices in shop.prices, f"library/{name}", {"copy_of": f"library/{name}"}:
        source = {"inputs": {"prices": prices}, "query": "from prices -- " + "x" * 20_000}
        assert shop.analyst.run(source)["row_count"] == 3
        refused(shop.manager.post("/v1/runs", json={"source": source | {"max_rows": "x"}}), 403)


def test_a_viewer_never_sees_an_inputs_variable_or_rows(headrace, shop, name):
    headrace.admin.save(f"library/variables/{name}", {"type": "text", "value": "hush-hush"})
    sales = shop.sales | {"query": f"select * from sales where sku <> {{{{ vars.{name} }}}}"}
    headrace.admin.save(f"library/sources/{name}", shop.join(sales=sales))
    run = shop.manager.run(f"library/{name}")
    assert run["complete"]
    assert "hush" not in str([run, shop.manager.read(f"runs/{run['source_runs']['sales']}")])
    refused(shop.manager.get(f"/v1/runs/{run['source_runs']['sales']}/rows"), 403)


def test_inputs_run_at_once_report_progress_and_are_cancelled_with_the_join(headrace, postgres):
    with Gate(headrace, postgres) as gate:
        source = {"inputs": {"a": gate.source, "b": gate.source}, "query": "from a, b"}
        run_id = start(headrace.admin, source)
        gate.await_queries(2)
        succeeded(headrace.admin.post(f"/v1/runs/{run_id}/cancel"))
        run = ended(headrace.admin, run_id)
        statuses = [ended(headrace.admin, each)["status"] for each in run["source_runs"].values()]
        assert [run["status"], *statuses] == ["cancelled"] * 3
        gate.await_queries(0)

        run_id = start(headrace.admin, source)
        with headrace.admin.stream("GET", f"/v1/runs/{run_id}/events") as reply:
            gate.open()
            seen = list(events(reply))
    assert sorted(data["source"] for kind, data in seen if kind == "host") == ["a", "b"]
    assert seen[-1][1]["row_count"] == 1


def test_an_average_of_averages_gets_a_warning_that_names_combine(headrace, shop):
    source = shop.sales | {
        "query": "select avg(qty) from sales",
        "summarise": 'select avg("avg(qty)") from data',
    }
    run = headrace.admin.run(source)
    assert (run["warning_codes"], run["complete"]) == (["needs_combine"], True)
    assert '`"combine": true`' in run["warnings"][0]
    assert headrace.admin.run(source, only_hosts=["a"])["warnings"] == []


def test_a_stream_is_joined_with_a_file(headrace, kafka, shop):
    columns = [{"name": "sku", "type": "text"}, {"name": "qty", "type": "integer"}]
    orders = Stream(headrace.admin, kafka, columns=columns)

    def joined(last_seconds):
        sales = orders.source("select sku, qty, _weight from events", last_seconds)
        query = "select sum(qty * price * _weight) from sales join prices using (sku)"
        return headrace.admin.run(shop.join(query, sales=sales))

    assert joined(None)["incomplete_reasons"] == ["unwatched"]  # it has only just woken
    orders.watched().feed([{"sku": "x", "qty": 2}, {"sku": "z", "qty": 1}])
    run = orders.over_all_watched(joined)
    assert (run["rows"], run["window"]["events"]) == ([[27]], 2)
    orders.delete()


def test_a_join_of_a_sampled_stream_says_so_and_can_weigh_its_rows(headrace, kafka, shop):
    columns = [{"name": "sku", "type": "text"}]
    orders = Stream(headrace.admin, kafka, columns=columns, max_events_per_second=100).wake()
    orders.feed(Message(b'{"sku": "x"}', f"k{n}") for n in range(2000))
    query = "select count(*), sum(_weight)::int from sales join prices using (sku)"

    run = headrace.admin.run(
        shop.join(query, sales=orders.source("select sku, _weight from events"))
    )

    [[kept, estimate]], one_in = run["rows"], run["window"]["sample_one_in"]
    assert (one_in > 1, estimate) == (True, kept * one_in)
    assert "sampled" in run["incomplete_reasons"]
    orders.delete()


def test_an_input_may_be_combined(headrace, shop):
    sales = shop.sales | {
        "combine": True,
        "query": "select sku, sum(qty) qty from sales group by 1",
    }
    query = "select sku, qty * price from sales join prices using (sku)"
    assert headrace.admin.run(shop.join(query, sales=sales))["rows"] == [["x", 50], ["y", 6]]
