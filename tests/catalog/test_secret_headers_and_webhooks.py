"""A connection's headers and a check's webhook are secrets."""

import json

import pytest

from tests.query_runner.checks.receiver import Receiver
from tests.query_runner.drivers.local_api import Answer, LocalApi
from tests.support.api import refused, succeeded
from tests.support.command import headrace_command
from tests.support.headrace import Headrace
from tests.support.waiting import eventually

KEY, TENANT = "marker-key-in-a-header", "marker-tenant-in-a-header"
HEADERS = {"X-Api-Key": KEY, "X.Tenant": TENANT}
NEVER, EVERY_SECOND = "0 0 29 2 *", "* * * * * *"


@pytest.fixture
def api():
    with LocalApi() as server:
        server.routes["/"] = [{"n": 1}]
        yield server


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


@pytest.fixture
def saved(headrace, api, name):
    body = {"type": "rest", "url": api.url, "headers": HEADERS}
    return headrace.admin.save(f"connections/{name}", body)


def sent_headers(admin, api, name, **options):
    assert admin.run({"connection": name, "query": {}}, **options)["rows"] == [[1]]
    return {key: value for key, value in api.asked[-1].headers.items() if key.startswith("x")}


def check_on(connection, **schedule):
    source = {"connection": connection, "query": {}}
    return {"sources": {"a": source, "b": source}, "compare": {"keys": ["n"]}, "schedule": schedule}


@pytest.mark.parametrize("kind", ["rest", "graphql", "opensearch", "prometheus"])
def test_a_reply_names_the_headers_without_their_values(admin, api, name, kind):
    saved = admin.save(f"connections/{name}", {"type": kind, "url": api.url, "headers": HEADERS})
    assert saved["secrets_set"] == ["headers.X-Api-Key", "headers.X.Tenant"]
    assert "marker" not in json.dumps([saved, admin.read(f"connections/{name}")])
    assert admin.save(f"connections/{name}", saved) == saved


def test_each_header_is_kept_until_it_is_replaced_or_cleared(headrace, api, saved, name):
    def after(**changes):
        headrace.admin.save(
            f"connections/{name}", headrace.admin.read(f"connections/{name}") | changes
        )
        return sent_headers(headrace.admin, api, name, max_age_seconds=600)

    assert after() == {"x-api-key": KEY, "x.tenant": TENANT}
    assert after(headers={"x-api-KEY": "new"}) == {"x-api-key": "new", "x.tenant": TENANT}
    assert after(headers={"x-api-KEY": "newer"}) == {"x-api-key": "newer", "x.tenant": TENANT}
    assert after(headers={"X.Tenant": None, "X-Flag": ""}) == {"x-api-key": "newer", "x-flag": ""}
    assert after(description="edited") == {"x-api-key": "newer", "x-flag": ""}
    assert after(headers=None) == {}


def test_a_changed_header_does_not_get_the_old_ones_schema(headrace, api, name):
    api.routes["/api/v1/label/__name__/values"] = lambda asked: {
        "status": "success",
        "data": [asked.headers["x-scope-orgid"]],
    }
    api.routes["/api/v1/labels"] = {"status": "success", "data": []}
    for tenant in ("one", "two"):
        body = {"type": "prometheus", "url": api.url, "headers": {"X-Scope-OrgID": tenant}}
        headrace.admin.save(f"connections/{name}", body)
        tables = headrace.admin.read(f"schemas/{name}")["tables"]
        assert [table["name"] for table in tables] == [tenant]


def test_no_run_error_or_log_repeats_a_header(headrace, api, name):
    accept, shop = "application/vnd.shop+json", "shop-of-this-connection"
    descriptive = {"Accept": accept, "X-Tenant-Id": shop}
    headers = {"Authorization": f"Key {KEY}", "Cookie": f"a={TENANT}; b=1", "X-N": "1"}
    body = {"type": "rest", "url": api.url, "headers": headers | descriptive}
    headrace.admin.save(f"connections/{name}", body)
    row = {"key": KEY, "cookie": TENANT, "n": 1, "media": accept, "shop": shop}
    api.routes["/echo"] = lambda asked: Answer([row], int(asked.param("status")))

    good, bad = runs = [
        headrace.admin.run({"connection": name, "query": {"path": f"echo?status={status}"}})
        for status in (200, 501)
    ]

    assert api.asked[0].headers["authorization"] == f"Key {KEY}"
    assert good["rows"] == [["***", "***", 1, accept, shop]]
    assert good["incomplete_reasons"] == ["values_lost"]
    assert good["request"]["connection"]["headers.Cookie"] == "***"
    assert "501" in bad["error"]["detail"]
    exchanges = [headrace.admin.read(f"runs/{run['id']}/exchanges") for run in runs]
    assert KEY not in (shown := json.dumps([runs, exchanges]) + headrace.logs())
    assert TENANT not in shown


def test_a_kept_header_does_not_follow_the_url_to_another_server(headrace, api, saved, name):
    admin, path = headrace.admin, f"/v1/connections/{name}"
    with LocalApi() as other:
        other.routes = api.routes
        moved = saved | {"url": other.url, "headers": {"X-Api-Key": "other"}}
        for reply in (
            admin.put(path, json=moved),
            admin.post("/v1/probes", json={"connection": moved}),
            admin.post("/v1/definitions", json={"definitions": {"connections": {name: moved}}}),
        ):
            assert "X.Tenant" in refused(reply, 422)["detail"]
        assert other.asked == []

        succeeded(admin.put(path, json=saved | {"url": f"{api.url}/v2"}))
        succeeded(admin.put(path, json=moved | {"headers": {"X-Api-Key": "o", "X.Tenant": None}}))
        assert sent_headers(admin, other, name) == {"x-api-key": "o"}


def test_a_probe_of_an_edit_has_the_headers_that_a_save_would_keep(headrace, api, saved):
    def probed(**changes):
        succeeded(headrace.admin.post("/v1/probes", json={"connection": saved | changes}))
        return {key: value for key, value in api.asked[-1].headers.items() if key[0] == "x"}

    assert probed() == {"x-api-key": KEY, "x.tenant": TENANT}
    assert probed(headers={"X-Api-Key": None, "X-B": "b"}) == {"x.tenant": TENANT, "x-b": "b"}
    assert probed(headers=None) == {}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"headers": {"X-A": "marker\n"}}, "one line"),
        ({"headers": {"X-A": "marker", "x-a": "marker"}}, "twice"),
        ({"headers": {"Authorization": "marker"}, "token": "marker"}, "`token`"),
        ({"headers": ["marker"]}, "object"),
        ({"url": 7}, "url"),
        ({"secrets_set": 7}, "secrets_set"),
    ],
)
def test_a_bad_edit_is_refused_without_its_value(headrace, saved, name, fields, cause):
    reply = headrace.admin.put(f"/v1/connections/{name}", json=saved | fields)
    assert cause in refused(reply, 422)["detail"]
    assert "marker" not in reply.text


def test_a_copy_does_not_lose_a_header_or_a_webhook_in_silence(headrace, saved, receiver, name):
    admin = headrace.admin
    check = admin.save(f"checks/{name}", check_on(name, cron=NEVER, webhook=receiver.url))
    retyped = {"type": "graphql", "url": saved["url"], "secrets_set": saved["secrets_set"]}
    for path, body, lost in [
        (f"connections/{name}-copy", saved | {"name": None}, "headers.X-Api-Key"),
        (f"connections/{name}", retyped, "headers.X-Api-Key"),
        (f"checks/{name}-copy", check | {"name": None}, "schedule.webhook"),
    ]:
        assert lost in refused(admin.put(f"/v1/{path}", json=body), 422)["detail"]
    refused(admin.get(f"/v1/checks/{name}-copy"), 404)
    assert admin.read(f"connections/{name}") == saved

    cleared = check | {"schedule": check["schedule"] | {"webhook": None}}
    assert admin.save(f"checks/{name}", cleared)["secrets_set"] == []
    assert admin.save(f"checks/{name}", check | {"schedule": None})["secrets_set"] == []


@pytest.mark.slow
def test_they_outlast_an_export_and_a_new_key_and_are_never_stored_in_clear(api, receiver):
    first_key, second_key = "secret-key-number-1", "secret-key-number-2"
    with Headrace(SECRET_KEY=first_key) as suite:
        admin = suite.admin
        admin.save("connections/api", {"type": "rest", "url": api.url, "headers": HEADERS})
        admin.save("checks/same", check_on("api", cron=NEVER, webhook=receiver.url))
        assert admin.read("checks/same")["secrets_set"] == ["schedule.webhook"]

        suite.restart(SECRET_KEY=second_key)
        run = admin.run({"connection": "api", "query": {}})
        assert (run["error"]["code"], api.asked) == ("credential_unreadable", [])
        exported = headrace_command(admin, "export").stdout
        edited = exported.replace(NEVER, f"'{EVERY_SECOND}'")
        applied = headrace_command(admin, "apply", "-f", "-", stdin=edited)
        assert applied.stdout == "update checks/same (schedule)\n", applied.stderr
        error = eventually(lambda: admin.read("checks/same/status")["webhook_error"])
        assert "No secret key opens the stored webhook." in error

        keys = {"HEADRACE_SECRET_KEY": second_key, "HEADRACE_OLD_SECRET_KEYS": first_key}
        rotation = headrace_command(None, "keys", "rotate", "--data-dir", suite.data_dir, **keys)
        assert rotation.stdout == "Secrets now under the current key: 3\n"
        eventually(lambda: receiver.taken)
        assert sent_headers(admin, api, "api") == {"x-api-key": KEY, "x.tenant": TENANT}

        elsewhere = exported.replace("api:", "api2:").replace("same:", "same2:")
        warnings = headrace_command(admin, "apply", "-f", "-", "--dry-run", stdin=elsewhere).stderr
        assert "no headers.X-Api-Key" in warnings and "no schedule.webhook" in warnings

        shown = [
            admin.get(f"/v1/{path}").text for path in ("checks", "connections", "audit", "runs")
        ]
        assert "marker" not in "".join([*shown, exported, suite.logs()])
        assert not [file for file in suite.data_dir.glob("*.db*") if b"marker" in file.read_bytes()]
