"""The options and commands for fleets: members, combine, joins, retry, drift and logins."""

import json
import re
import shutil

import pytest
from typer.testing import CliRunner

from headrace_cli.main import app
from tests.query_runner.fleets import sqlite_fleet
from tests.support.command import environment_for
from tests.support.headrace import unique_name

SALES = "create table sales (sku text, qty integer, day date); insert into sales values "
OSLO = SALES + "('x', 1, '2026-01-01'), ('x', 2, '2026-01-01'), ('y', 3, '2026-01-02')"
ROME = SALES + "('x', 10, '2026-01-02')"
TOTAL = "select sum(qty) as qty from sales"


@pytest.fixture(scope="module")
def command(headrace):
    """In this process, since starting another for each would cost half a second."""

    def run(*arguments, stdin=None, api=headrace.admin, **variables):
        environment = environment_for(api, **variables)
        return CliRunner().invoke(app, arguments, stdin, environment, catch_exceptions=False)

    return run


def saved_fleet(headrace, **setups):
    """The name of a connection, a collection whose members have a `city` tag, and a source."""
    fleet = sqlite_fleet(headrace, setups)
    name = fleet["connection"]
    hosts = [each | {"tags": {"city": each["label"]}} for each in fleet["collection"]["hosts"]]
    headrace.admin.save(f"library/collections/{name}", {"hosts": hosts})
    source = {
        "connection": name,
        "collection": {"library": name},
        "query": "select sku, sum(qty) as qty from sales where day >= {{ since }} group by sku",
        "parameters": {"since": {"type": "date", "default": "2026-01-01"}},
    }
    headrace.admin.save(f"library/sources/{name}", source)
    return name


@pytest.fixture(scope="module")
def shops(headrace):
    return saved_fleet(headrace, oslo=OSLO, rome=ROME)


def rows(result):
    assert result.exit_code == 0, result.stderr
    return result.stdout.splitlines()[1:]


def test_members_are_given_by_their_fields_and_selected_by_tag(command, shops):
    members = [
        *("--member", f'host={shops}/oslo.db,"label=Oslo, east",tags.open=no'),
        *("--member", f"connection={shops},host={shops}/rome.db,label=007,tags.open=yes"),
    ]
    assert rows(command("run", "-c", shops, TOTAL, *members)) == ['"Oslo, east",6', "007,10"]
    assert rows(command("run", "-c", shops, TOTAL, *members, "--where", "open=yes")) == ["007,10"]


def test_members_come_from_a_query_or_a_saved_source(command, headrace, shops, name):
    listing = f"select 'r' as label, '{shops}/rome.db' as host"
    headrace.admin.save(f"library/sources/{name}", {"connection": shops, "query": listing})

    inline = command("run", "-c", shops, TOTAL, "--hosts-from", f"{shops}:{listing}", "--show-sql")
    probed = command("probe", shops, "--hosts-from", f"library/{name}")

    assert rows(inline) == ["r,10"]
    assert f"-- members: sent to {shops}\n{listing}\n-- sent to {shops}\n{TOTAL}\n" in inline.stderr
    assert probed.stdout.split() == ["r", "answered"]


def test_members_come_from_locations(command, headrace, shops, name):
    properties = {f"{name}-file": f"{shops}/rome.db", "shop": "r", "chain": name}
    headrace.admin.save(f"locations/{name}", {"properties": properties})
    locations = ("--locations", f"host={name}-file,label=shop", "--where", f"chain={name}")
    assert rows(command("run", "-c", shops, TOTAL, *locations)) == ["r,10"]


def test_a_connection_type_gets_its_own_sql(command, shops):
    other = ("--query-for", "sqlite=select max(qty) as qty from sales", "--show-sql")
    result = command("run", "-c", shops, TOTAL, "--hosts", f"library/{shops}", *other)
    assert rows(result) == ["oslo,3", "rome,10"]
    assert "select max(qty) as qty from sales" in result.stderr


def test_combine_gives_one_answer_and_shows_its_sql(command, shops):
    query, fleet = "select avg(qty) as mean from sales", ("--hosts", f"library/{shops}")
    result = command("run", "-c", shops, query, *fleet, "--combine", "--show-sql")
    assert list(map(float, rows(result))) == [4]
    assert re.findall("^-- .*", result.stderr, re.M) == [
        f"-- sent to {shops}",
        "-- merged in DuckDB",
    ]


def test_a_saved_source_can_be_narrowed_or_combined(command, shops):
    assert rows(command("run", shops, "--where", "city=rome")) == ["rome,x,10"]
    assert sorted(rows(command("run", shops, "--combine"))) == ["x,13", "y,3"]


def test_a_join_gives_a_value_the_type_that_a_saved_input_declares(command, shops):
    inputs = ("-i", f"sales=library/{shops}", "-i", f"prices={shops}:select 'x' as sku, 2 as price")
    query = (
        "select sum(qty * price) as revenue, typeof({{ since }}) from sales join prices using (sku)"
    )

    result = command("run", query, *inputs, "-v", "since=2026-01-02", "--show-sql")

    assert rows(result) == ["20,DATE"]
    for heading in (f"sales: sent to {shops}", f"prices: sent to {shops}", "joined in DuckDB"):
        assert f"-- {heading}\n" in result.stderr


def test_a_saved_join_takes_its_inputs_values_and_names_their_hosts(command, headrace, name):
    fleet, viewer = saved_fleet(headrace, oslo=OSLO, gone=None), headrace.user([name])
    connection = headrace.admin.read(f"connections/{fleet}")
    headrace.admin.save(f"connections/{fleet}", connection | {"groups": {name: "view"}})
    days = {
        "connection": fleet,
        "query": "select day from sales where qty in ({{ counts }})",
        "parameters": {"counts": {"type": "integer", "list": True}},
    }
    inputs = {"sales": f"library/{fleet}", "days": days}
    join = {"inputs": inputs, "query": "select distinct day from days, sales"}
    headrace.admin.save(f"library/sources/{name}", join)

    result = command("run", name, "-v", "counts=3", "--show-sql", api=viewer)

    assert (result.exit_code, result.stdout.split()) == (3, ["day", "2026-01-02"])
    assert "sales/gone: unreachable" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-c", "c", "--where", "a=b"], "members of a collection"),
        (["-c", "c", "--hosts", "a", "--where", "a=1", "--where", "a=2"], "'a' twice"),
        (["-c", "c", "--hosts", "a", "--hosts-from", "b"], "only one of"),
        (["-c", "c", "--hosts", "library/a", "--member", "host=b"], "saved collection"),
        (["-c", "c", "--member", "host=a,password=marker"], "no field 'password'"),
        (["-c", "c", "--member", '"host=a'], "quotes"),
        (["-c", "c", "--input", "a=library/b"], "either --connection or --input"),
        (["--input", "a=select 1"], "CONNECTION:QUERY"),
        (["--input", "a=library/b", "--combine"], "do not apply to a join"),
        (["--member", "host=a"], "go with --connection"),
    ],
)
def test_options_that_do_not_fit_together_are_refused(command, arguments, words):
    result = command("run", "query", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr
    assert "marker" not in result.stderr


def test_a_partial_run_names_the_command_that_completes_it(command, headrace):
    fleet = saved_fleet(headrace, oslo=OSLO, late=None)
    partial = command("run", fleet, "-v", "since=2026-01-02")
    retry = partial.stderr.rpartition(": headrace ")[2].split()
    assert (partial.exit_code, command(*retry).exit_code) == (3, 3)

    shutil.move(headrace.files_dir / fleet / "oslo.db", headrace.files_dir / fleet / "late.db")
    whole = command(*retry)

    assert (rows(whole), whole.stderr) == (["oslo,y,3", "late,y,3"], "")


def test_drift_reports_what_differs(command, headrace):
    odd = "create table sales (sku text, qty real, till text); create table returns (sku text)"
    fleet = saved_fleet(headrace, oslo=OSLO, odd=odd, rome=ROME, gone=None)

    text = command("drift", fleet, "--collection", fleet)
    as_json = command("drift", fleet, "--collection", f"library/{fleet}", "--format", "json")

    assert (text.exit_code, as_json.exit_code) == (4, 4)
    assert text.stdout.splitlines() == [
        "The most common schema, on 2 hosts: oslo, rome",
        "",
        "Another schema, on 1 host: odd",
        "  has the extra table returns",
        "  lacks the column sales.day (date)",
        "  has sales.qty as real, not integer",
        "  has the extra column sales.till (text)",
    ]
    assert "gone: unreachable" in text.stderr
    assert text.stderr.endswith("2 schemas · 3 of 4 hosts answered\n")
    assert json.loads(as_json.stdout) == headrace.admin.read(
        f"schemas/{fleet}/drift", collection=fleet
    )


@pytest.mark.parametrize(("a", "b", "status"), [(OSLO, ROME, 0), (OSLO, None, 3), (None, None, 1)])
def test_drift_succeeds_only_if_every_member_answered(command, headrace, a, b, status):
    fleet = saved_fleet(headrace, a=a, b=b)
    assert command("drift", fleet, "--collection", fleet).exit_code == status


def test_probe_tells_a_single_hosts_error_once_and_with_its_code(command, headrace):
    result = command("probe", saved_fleet(headrace, gone=None))
    _, outcome, detail, code = result.stdout.strip().split("\t")
    assert (result.exit_code, outcome, code) == (1, "unreachable", "file_not_found")
    assert result.output.count(detail) == 1


def test_a_probe_is_not_complete_if_its_list_of_members_is_not(command, headrace, shops):
    fleet = saved_fleet(headrace, up=OSLO, gone=None)
    query = f"select '{shops}/rome.db' as host"
    listing = {"connection": fleet, "collection": {"library": fleet}, "query": query}
    result = command("probe", shops, "--hosts-from", json.dumps(listing))
    assert (result.exit_code, result.stdout.split()) == (3, [f"{shops}/rome.db", "answered"])


@pytest.fixture
def server(headrace):
    name = unique_name()
    body = {"type": "postgres", "host": "127.0.0.1", "database": "d", "user": "u", "password": "p"}
    headrace.admin.save(f"connections/{name}", body)
    return name


def test_one_login_changes_and_the_rest_stay(command, headrace, server):
    def logins(*arguments, **options):
        result = command("logins", arguments[0], server, *arguments[1:], **options)
        assert result.exit_code == 0, result.stderr
        assert "marker" not in result.output
        return result.stdout.splitlines()

    logins("set", "007", "--user", "bond", "--password-stdin", stdin="marker\n")
    logins("set", "a.b c", "--password-env", "SECRET", SECRET="marker")
    logins("set", "007", "--user", "james", "--keep-password")
    assert logins("list") == ["007\tjames\tset", "a.b c\t\tset"]

    logins("remove", "007")
    secrets = headrace.admin.read(f"connections/{server}")["secrets_set"]
    assert secrets == ["logins.a.b c.password", "password"]
    assert "no login for '007'" in command("logins", "remove", server, "007").stderr


@pytest.mark.parametrize(
    "how", [[], ["--password-stdin"], ["--password-env", "marker"], ["--password=marker"]]
)
def test_a_login_without_a_password_is_not_saved(command, headrace, server, how):
    result = command("logins", "set", server, "s07", *how, stdin="")
    assert (result.exit_code, "marker" in result.output) == (2, False)
    assert "logins" not in headrace.admin.read(f"connections/{server}")


def test_a_connection_without_users_has_no_logins(command, shops):
    result = command("logins", "set", shops, "oslo", "--password-stdin", stdin="p")
    assert (result.exit_code, result.stderr) == (1, "A sqlite connection has no logins.\n")


@pytest.mark.slow
def test_a_member_logs_in_with_the_password_from_stdin(command, headrace, postgres, name):
    database = postgres.create_database()
    connection = database.connection()
    headrace.admin.save(f"connections/{name}", connection | {"password": "wrong"})
    probe = ("probe", name, "--member", f"database={database.name},label=s07")
    assert command(*probe).exit_code == 1

    command("logins", "set", name, "s07", "--password-stdin", stdin=connection["password"] + "\r\n")

    assert command(*probe).exit_code == 0
