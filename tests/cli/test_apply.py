import re
from pathlib import Path

import pytest
import yaml

from tests.query_runner.fleets import sqlite_fleet
from tests.support.api import refused, succeeded
from tests.support.command import headrace_command, in_process

EXAMPLES = Path(__file__).parents[2] / "examples"
SECRETS = {"STORES_PASSWORD": "marker-1", "ERP_PASSWORD": "marker-2", "TIDEPOOL_TOKEN": "marker-3"}
BOTH = ("-f", EXAMPLES / "shops.yaml", "-f", EXAMPLES / "web-shop.yaml")


@pytest.fixture
def admin(empty_headrace):
    return empty_headrace.admin


def apply(api, *arguments, **options):
    result = headrace_command(api, "apply", *arguments, **{**SECRETS, **options})
    assert result.returncode == 0, result.stderr
    return result


def test_the_examples_apply_and_applying_again_changes_nothing(admin):
    planned = apply(admin, *BOTH, "--dry-run").stdout
    assert admin.read("connections")["items"] == []

    assert apply(admin, *BOTH).stdout.splitlines() == re.findall(r"(?m)^create .*", planned)
    assert "marker" not in planned
    assert "create checks/tills-against-ledger\n" in planned
    assert admin.read("locations/malmo")["properties"]["store_id"] == "00501"
    assert admin.read("locations/oslo")["properties"]["country"] == "NO"

    audit = admin.read("audit")
    assert apply(admin, *BOTH).stdout == ""
    assert admin.read("audit") == audit
    assert apply(admin, *BOTH, ERP_PASSWORD="new").stdout == "update connections/erp (password)\n"


@pytest.mark.slow
def test_an_export_has_no_secret_and_applies_unchanged(admin):
    apply(admin, *BOTH)
    exported = headrace_command(admin, "export").stdout
    assert "marker" not in exported
    assert "row_budget" not in exported

    assert apply(admin, "-f", "-", "--prune", stdin=exported).stdout == ""
    assert admin.read("connections/stores")["secrets_set"] == ["password"]

    admin.delete("/v1/pipelines/orders")
    admin.delete("/v1/connections/live")
    assert "connections/live has no token" in apply(admin, "-f", "-", stdin=exported).stderr


def test_an_export_keeps_every_field_of_a_check(empty_headrace, tmp_path):
    admin = empty_headrace.admin
    source = {
        "connection": sqlite_fleet(empty_headrace, {"a": ""})["connection"],
        "query": "select 1",
    }
    checks = {
        "alert": {
            "sources": {"one": source},
            "expect": "true",
            "min_rows": 0,
            "schedule": {"cron": "@yearly", "webhook_format": "slack", "notify_after_runs": 3},
        },
        "same": {
            "sources": {"one": source, "two": source},
            "compare": {"keys": ["id"], "values": "all", "method": "rows"},
            "keep_differences_days": 0.5,
        },
    }
    (file := tmp_path / "checks.yaml").write_text(yaml.safe_dump({"checks": checks}))
    assert in_process(admin, "apply", "-f", file).returncode == 0

    in_process(admin, "export", "-o", file)

    assert yaml.safe_load(file.read_text())["checks"] == checks
    again = in_process(admin, "apply", "-f", file)
    assert (again.returncode, again.stdout) == (0, "")


@pytest.mark.slow
def test_prune_deletes_only_in_the_sections_that_are_given(admin):
    apply(admin, *BOTH)
    result = apply(admin, "-f", "-", "--prune", stdin="checks: {}\nusers: {}\n")
    assert result.stdout == "delete checks/tills-against-ledger\n"
    assert "Not pruned" in result.stderr

    in_use = headrace_command(
        admin, "apply", "-f", "-", "--prune", stdin="connections: {}\nstreams: {}"
    )
    assert (in_use.returncode, "is in use" in in_use.stderr) == (1, True)
    assert admin.read("streams/clicks")


def test_mistakes_are_told_by_file_and_line_and_nothing_is_saved(admin, tmp_path):
    (tmp_path / "a.yaml").write_text(
        "groups:\n  fine: {}\n"
        "connections:\n  shop:\n    type: postgres\n    host: db\n    prot: 5432\n"
    )
    (tmp_path / "b.yml").write_text(
        "library:\n  sources:\n    good: {connection: shop, query: select 1}\n"
        "    bad:\n      connection: shop\n      query: select 1\n"
        "      normalise:\n        - op: trim\n"
    )
    result = headrace_command(admin, "apply", "-f", tmp_path)
    assert result.returncode == 1
    assert result.stderr.replace(f"{tmp_path}/", "").splitlines() == [
        "a.yaml:7: connections.shop.prot: This field is unknown. Check its spelling, or remove it.",
        "b.yml:8: library.sources.bad.normalise[0].column: This field is required.",
        "Nothing was changed.",
    ]
    refused(admin.get("/v1/groups/fine"), 404)


@pytest.mark.slow
def test_an_analyst_applies_what_they_could_save(empty_headrace, admin):
    apply(admin, *BOTH)
    analyst = empty_headrace.user(["analysts"])
    source = "library:\n  sources:\n    mine: {connection: stores, query: select 1}\n"
    assert apply(analyst, "-f", "-", stdin=source).stdout == "create library/sources/mine\n"
    result = headrace_command(analyst, "apply", "-f", "-", stdin="groups: {mine: {}}")
    assert "Only an admin" in result.stderr


@pytest.mark.slow
def test_a_fleet_with_logins_and_nested_sources_survives_an_export(admin):
    passwords = {f"{name}_PASSWORD": "marker" for name in ("SHOPS", "SHOP_007", "OLD_SHOPS")}
    nested_sql = """
        library:
          sources:
            dollars:
              query: select * from a
              inputs:
                a:
                  connection: shops
                  query: select '$${TEXT}', '${FILLED}'
    """
    fleet = ("-f", EXAMPLES / "fleet.yaml", "-f", "-")
    apply(admin, *fleet, stdin=nested_sql, FILLED="filled", **passwords)
    before = admin.read("definitions")["definitions"]
    pilots = before["library/collections"]["pilot-shops"]
    assert [each["label"] for each in pilots["hosts"]] == ["007", "Bodø sentrum", "1.5"]
    assert pilots["hosts"][0]["tags"] == {"country": "no", "open": "true"}
    dollars = before["library/sources"]["dollars"]
    assert dollars["inputs"]["a"]["query"] == "select '${TEXT}', 'filled'"

    exported = headrace_command(admin, "export").stdout
    assert "marker" not in exported
    assert apply(admin, "-f", "-", "--prune", stdin=exported).stdout == ""

    nothing = {kind: {} for kind in before}
    succeeded(admin.post("/v1/definitions", json={"definitions": nothing, "prune": True}))
    elsewhere = apply(admin, "-f", "-", stdin=exported)
    assert "Add `password: ${NAME}` to the login '007'" in elsewhere.stderr
    after = admin.read("definitions")["definitions"]
    for kind in ("library/sources", "library/collections"):
        assert after[kind] == before[kind]
