import shutil
from datetime import datetime
from decimal import Decimal

import duckdb
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.query_runner.files.samples import EXAMPLES
from tests.support.api import refused, succeeded
from tests.support.headrace import unique_name

SAMPLES = {
    "csv": "sales.csv",
    "excel": "sales.xlsx",
    "json": "sales.json",
    "parquet": "sales.parquet",
}
TYPES = [*SAMPLES, "duckdb"]


@pytest.fixture
def folder(headrace):
    path = headrace.files_dir / f"{unique_name()} [it's æ*]"
    path.mkdir()
    return path


@pytest.fixture
def connect(headrace):
    def save(kind, path, **options):
        name, relative = unique_name(), str(path.relative_to(headrace.files_dir))
        headrace.admin.save(f"connections/{name}", {"type": kind, "path": relative, **options})
        return name

    return save


@pytest.fixture
def ask(headrace):
    def run(connection, query="from data", values=None, **source):
        return headrace.admin.run(
            {"connection": connection, "query": query, **source}, values=values or {}
        )

    return run


@pytest.fixture(params=TYPES)
def sales(request, folder, connect):
    """A connection to the sample's rows, and its file."""
    if request.param == "duckdb":
        path = folder / "sales.duckdb"
        with duckdb.connect(path) as database:
            database.from_arrow(pq.read_table(EXAMPLES / "sales.parquet")).create("data")
    else:
        path = folder / SAMPLES[request.param]
        shutil.copy(EXAMPLES / path.name, path)
    return connect(request.param, path), path


def failure(run):
    assert run["status"] == "failed", run
    return run["error"]["code"], run["error"]["detail"]


def test_sql_with_parameters_runs_on_every_kind_of_file(ask, sales):
    run = ask(
        sales[0],
        "select postcode, sum(qty) as qty, sum(total) as total, max(sold_on) as last from data "
        "where store in ({{ stores }}) and sold_on >= {{ since }} group by all order by 1; -- note",
        parameters={"stores": {"type": "text", "list": True}, "since": {"type": "date"}},
        values={"stores": ["Oslo", "Tromsø", "x' or '1'='1"], "since": "2026-03-01"},
    )

    assert (run["complete"], run["warnings"]) == (True, [])
    assert [column["type"] for column in run["columns"]] == ["text", "integer", "decimal", "date"]
    assert run["rows"] == [
        ["00501", 1201, "2524.25", "2026-03-21"],
        ["09008", 1, "3.50", "2026-03-28"],
    ]


def test_a_cap_and_an_empty_result_are_told_truly(ask, sales):
    capped, whole = ask(sales[0], max_rows=4), ask(sales[0], max_rows=5)
    empty = ask(sales[0], "from data where false")

    assert (capped["row_count"], capped["incomplete_reasons"]) == (4, ["truncated"])
    assert (whole["row_count"], whole["complete"]) == (5, True)
    assert (empty["rows"], empty["columns"]) == ([], whole["columns"])


def test_the_schema_and_the_probe_agree_with_a_run(headrace, ask, sales):
    schema = headrace.admin.read(f"schemas/{sales[0]}")
    probe = succeeded(headrace.admin.post("/v1/probes", json={"connection": sales[0]}))

    assert schema["tables"] == [{"name": "data", "columns": ask(sales[0])["columns"]}]
    assert probe["ok"]


@pytest.mark.slow
def test_a_query_can_write_nothing_and_read_no_other_file(headrace, ask, sales, tmp_path):
    connection, path = sales
    before, literal = path.read_bytes(), str(path).replace("'", "''")
    (tmp_path / "other.txt").write_text("marker")

    for query in ["delete from data", "install httpfs", "attach 'x.db'", "copy data to 'x.csv'"]:
        reply = headrace.admin.post(
            "/v1/runs", json={"source": {"connection": connection, "query": query}}
        )
        assert refused(reply, 422)["code"] == "not_read_only"
    for query in [
        f"from read_text('{tmp_path}/other.txt')",
        f"with x as (copy (select 1) to '{literal}' (format csv, use_tmp_file false)) from x",
        "with x as (delete from data returning *) from x",
    ]:
        assert failure(ask(connection, query))[0] == "not_read_only"
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == before


def test_a_damaged_or_missing_file_fails_clearly(headrace, ask, sales):
    connection, path = sales

    path.write_bytes(b"PK\x03\x04" + bytes(100))
    code, detail = failure(ask(connection))
    assert code == "unreadable_file"
    assert str(headrace.files_dir) not in detail
    assert not succeeded(headrace.admin.post("/v1/probes", json={"connection": connection}))["ok"]

    path.unlink()
    assert failure(ask(connection))[0] == "file_not_found"


@pytest.mark.parametrize("kind", TYPES)
def test_a_path_cannot_leave_the_files_folder(headrace, ask, connect, folder, kind):
    (folder / "link").symlink_to(EXAMPLES / "sales.csv")

    for path in [folder / "link", headrace.files_dir / ".." / "catalog.db"]:
        assert failure(ask(connect(kind, path)))[0] == "path_not_allowed"


def test_a_changed_file_or_option_is_read_again_and_warnings_come_each_time(ask, connect, folder):
    path = folder / "days.csv"
    path.write_text("day\n03/04/2026\n")
    guessing = connect("csv", path)

    for run in ask(guessing), ask(guessing):
        assert run["rows"] == [["03/04/2026"]]
        assert "date_order" in run["warnings"][0]
    assert ask(connect("csv", path, date_order="mdy"))["rows"] == [["2026-03-04"]]
    path.write_text("day\n13/04/2026\n")
    assert ask(guessing)["rows"] == [["2026-04-13"]]


@pytest.mark.slow
def test_a_slow_query_is_stopped_and_the_next_one_runs(ask, connect, folder):
    (folder / "a.csv").write_text("n\n42\n")
    connection = connect("csv", folder / "a.csv")
    endless = "select sum(hash(i)) from range(1000000000000000) t(i)"

    assert failure(ask(connection, endless, timeout_seconds=1))[0] == "query_timeout"
    assert ask(connection)["rows"] == [[42]]


def test_nested_json_is_reached_by_dots_and_unnest(ask, connect, folder):
    (folder / "a.jsonl").write_text('{"shop": {"id": 17}, "items": [{"qty": 2}, {"qty": 3}]}\n')
    query = "select shop.id, sum(item.qty) from data, unnest(items) t(item) group by 1"

    assert ask(connect("json", folder / "a.jsonl"), query)["rows"] == [[17, 5]]


@pytest.mark.parametrize(
    ("values", "options", "read"),
    [
        (pa.array([Decimal(10**45 + 1)], pa.decimal256(50, 0)), {}, str(10**45 + 1)),
        (pa.array([2**64 - 1], pa.uint64()), {}, str(2**64 - 1)),
        (pa.array([[float("nan")]]), {}, ["NaN"]),
        (pa.array(["a"]).dictionary_encode(), {}, "a"),
        (
            pa.array([datetime(9999, 12, 31)]),
            {"use_deprecated_int96_timestamps": True, "store_schema": False},
            "9999-12-31T00:00:00",
        ),
    ],
)
def test_parquet_values_arrive_whole(ask, connect, folder, values, options, read):
    pq.write_table(pa.table({"v": values}), folder / "a.parquet", **options)

    assert ask(connect("parquet", folder / "a.parquet"))["rows"] == [[read]]


@pytest.mark.parametrize("kind", ["csv", "json", "excel"])
def test_a_file_past_the_stated_size_is_refused_unread(ask, connect, folder, kind):
    with (folder / "huge").open("wb") as file:
        file.truncate(201 * 2**20)

    code, detail = failure(ask(connect(kind, folder / "huge")))

    assert code == "file_too_large"
    assert "HEADRACE_MAX_" in detail


@pytest.mark.slow
def test_a_workbook_too_big_for_memory_takes_nothing_down(ask, connect, folder):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["CA1048576"] = "first", "last"
    book.save(folder / "corners.xlsx")
    connection = connect("excel", folder / "corners.xlsx")

    assert failure(ask(connection))[0] == "out_of_memory"
    shutil.copy(EXAMPLES / "sales.xlsx", folder / "corners.xlsx")
    assert ask(connection)["row_count"] == 5


def test_duckdb_fans_out_by_path(headrace, ask, connect):
    fleet = unique_name()
    (headrace.files_dir / fleet).mkdir()
    for number, store in enumerate(["oslo", "bergen"]):
        with duckdb.connect(headrace.files_dir / fleet / f"{store}.db") as database:
            database.execute(f"create table stock as select {number} as qty")
    own = headrace.files_dir / fleet / "oslo.db"
    hosts = [f"{fleet}/oslo.db", f"{fleet}/bergen.db", f"{fleet}/gone.db", "other.db"]

    run = ask(
        connect("duckdb", own, allowed_hosts=[f"{fleet}/*.db"]),
        "select qty from stock",
        collection={"hosts": hosts},
    )

    assert (run["status"], sorted(map(set, run["rows"]), key=lambda row: 1 in row)) == (
        "partial",
        [{hosts[0], 0}, {hosts[1], 1}],
    )
    errors = [host["error"] and host["error"]["code"] for host in run["hosts"]]
    assert errors == [None, None, "file_not_found", "host_not_allowed"]


def test_a_duckdb_file_that_is_being_written_says_so(headrace, ask, connect, folder):
    connection = connect("duckdb", folder / "a.db")
    with duckdb.connect(folder / "a.db") as writer:
        writer.execute("create schema s; create view s.v as select [1] as list, uuid() as id")
        assert "open for writing" in failure(ask(connection, "from s.v"))[1]

    columns = ask(connection, "from s.v")["columns"]
    assert headrace.admin.read(f"schemas/{connection}")["tables"] == [
        {"name": "s.v", "columns": columns}
    ]
