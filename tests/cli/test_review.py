"""`headrace apply --dry-run`, with and without `--skip-secrets`."""

import re
import subprocess
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace_cli.definitions.diff import lines_of
from tests.support.api import refused, succeeded
from tests.support.command import environment_for, in_process
from tests.support.headrace import COMMAND

PAGE = (Path(__file__).parents[2] / "docs" / "how-to" / "review-a-change.md").read_text()
REVIEW = ("--dry-run", "--skip-secrets")
KAFKA = {"type": "kafka", "bootstrap_servers": "127.0.0.1:1"}
SHOP = {"type": "postgres", "host": "127.0.0.1"}


@pytest.fixture
def admin(empty_headrace):
    return empty_headrace.admin


@pytest.fixture
def apply(admin, tmp_path):
    def applied(definitions, *options, status=0, api=admin):
        (file := tmp_path / "a.yaml").write_text(yaml.safe_dump(definitions, sort_keys=False))
        result = in_process(api, "apply", "-f", file, *options)
        assert result.returncode == status, result.stderr
        assert "marker" not in (result.stdout + result.stderr).lower()
        return result.stdout if status == 0 else result.stderr

    return applied


def sources(**by_name):
    by_name = {name: {"connection": "shop", **each} for name, each in by_name.items()}
    return {"connections": {"shop": SHOP}, "library": {"sources": by_name}}


def losses(output):
    return [line[4:] for line in output.splitlines() if line.startswith("!")]


@pytest.mark.slow
def test_the_how_to_prints_what_it_shows(admin, tmp_path):
    def typed(commands, api=admin):
        environment = environment_for(api)
        environment["PATH"] = f"{COMMAND.parent}:{environment['PATH']}"
        if "HEADRACE_TOKEN_FILE" in commands:
            del environment["HEADRACE_TOKEN"]
        shell = ["bash", "-ec", f"exec 2>&1; {commands}"]
        return subprocess.check_output(shell, cwd=tmp_path, env=environment, text=True)

    token, review, merge, schema = re.findall(
        r"```sh\n(.*?)```\s*(?:```text\n(.*?)```)?", PAGE, re.S
    )
    (text,) = re.findall(r"```yaml\n(.*?)```", PAGE, re.S)
    (patch,) = re.findall(r"```diff\n(.*?)```", PAGE, re.S)
    file, password = tmp_path / "headrace.yaml", tmp_path / "secrets" / "shop-password"
    password.parent.mkdir()
    file.write_text(text)
    password.write_text("marker\n")
    assert in_process(admin, "apply", "-f", file).returncode == 0
    typed(token[0])

    old, new, anchor, added = (line[1:] for line in patch.splitlines(keepends=True))
    file.write_text(text.replace(old, new).replace(anchor, anchor + added))
    password.unlink()
    assert typed(review[0]) == review[1]

    password.write_text("marker")
    assert typed(merge[0]) == merge[1]
    typed(schema[0])
    assert "json-schema.org" in (tmp_path / "headrace.schema.json").read_text()


def test_a_diff_has_old_and_new_values_with_the_defaults_that_change(apply):
    lines = [f"  c{n}," for n in range(12)]
    before = {"query": "\n".join(["select", *lines, "1"]), "max_rows": 5}
    assert "+   max_rows: 5\n" in apply(sources(a=before), "--dry-run")
    apply(sources(a=before))

    after = {
        "query": before["query"].replace("c6", "c6 \x1b[2J\u202e"),
        "description": "17",
        "normalise": [{"op": "trim", "column": "c1"}],
    }
    assert apply(sources(a=after), "--dry-run").splitlines() == [
        "update library/sources/a (description, max_rows, normalise, query)",
        '+   description: "17"',
        "    query: |-",
        "      …",
        *(f"      {line}" for line in lines[3:6]),
        "-       c6,",
        "+       c6 \\x1b[2J\\u202e,",
        *(f"      {line}" for line in lines[7:10]),
        "      …",
        "+   normalise:",
        '+     - {"op": "trim", "column": "c1"}',
        "-   max_rows: 5",
        "+   max_rows: 1000000",
        "!   What the definition omits goes back to its default: max_rows.",
        "",
    ]


@settings(derandomize=True, max_examples=60)
@given(st.text(), st.text(), st.text() | st.lists(st.text()))
def test_no_text_starts_a_line_or_drives_the_terminal(field, old, new):
    old, new = ({"value": value, "hidden": False} for value in (old, new))
    change = {"action": "update", "kind": "a", "name": "b", "fields": [field], "not_compared": []}
    change |= {"differences": [{"field": field, "old": old, "new": new}], "losses": []}
    heading, *lines = "\n".join(lines_of(change, {})).splitlines()
    assert all(line[:4] in ("    ", "-   ", "+   ") for line in lines)
    assert "".join([heading, *lines]).replace("\t", "").isprintable()


def test_a_value_from_a_variable_or_a_file_is_never_shown(admin, apply, tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", "marker-1")
    (tmp_path / "key").write_text("marker-2\n")
    parameter = {"default": "${KEY}", "allowed": ["${KEY}"]}
    keyed = {"query": "select '${KEY}', '${file:key}'", "parameters": {"p": parameter}}
    created = apply(sources(a=keyed), "--dry-run")
    assert "+   query: (from ${KEY}, ${file:key})\n" in created
    apply(sources(a=keyed))
    stored = admin.read("library/sources/a")
    assert stored["query"] == "select 'marker-1', 'marker-2'"
    admin.save("library/sources/a", stored | {"query": stored["query"] + " -- from the console"})

    for options in (REVIEW, ["--dry-run"]):
        plain = apply(sources(a={"query": "select 1"}), *options)
        assert "-   query: (hidden)\n+   query: select 1\n" in plain
        assert "-   parameters.p.default: (hidden)\n" in apply(sources(), "--prune", *options)
        copied = apply({"checks": {"c": {"sources": {"s": {"copy_of": "library/a"}}}}}, *options)
        assert "+   sources.s.query: (hidden)\n" in copied
        assert "+   sources.s.connection: shop\n" in copied

    schedule = {"cron": "@daily", "values": {"p": "other"}}
    check = {"sources": {"s": {"copy_of": "library/a"}}, "schedule": schedule}
    assert "Choose from '***'" in apply({"checks": {"c": check}}, *REVIEW, status=1)
    retyped = sources(a=keyed | {"parameters": {"p": {"type": "integer", "default": "${KEY}"}}})
    assert "***" in apply(retyped, "--dry-run", status=1)
    assert "parameters.p.type: integer" in apply(retyped, *REVIEW)
    (tmp_path / "key").write_text("select {{ marker }}")
    assert "'***' is not among" in apply(sources(a={"query": "${file:key}"}), status=1)


def test_applying_again_hides_a_stored_value_and_changes_nothing(admin, apply, monkeypatch):
    monkeypatch.setenv("TEXT", "marker")
    admin.save("groups/a", {"description": "marker"})
    audit = admin.read("audit")

    assert apply({"groups": {"a": {"description": "${TEXT}"}}}) == ""

    assert admin.read("audit") == audit
    assert "-   description: (hidden)" in apply({"groups": {"a": {}}}, *REVIEW)


def test_a_login_that_the_file_omits_stays_hidden(apply, monkeypatch):
    monkeypatch.setenv("NAME", "marker")
    apply({"connections": {"shop": SHOP | {"logins": {"s1": {"user": "${NAME}"}}}}})

    for options in (REVIEW, ["--dry-run"], []):
        assert apply({"connections": {"shop": SHOP}}, *options) == ""

    assert "logins.s1.user: (hidden)" in apply({"connections": {}}, "--prune", *REVIEW)


def test_a_review_reads_nothing_and_needs_no_secret_for_new_definitions(admin, apply):
    definitions = sources(a={"query": "select '${UNSET}'"}, b={"query": "${file:b.sql}"})
    ssh = {"host": "b", "user": "u", "private_key": "${file:key}", "host_key": "${file:b.pub}"}
    definitions["connections"] = {
        "shop": SHOP | {"host": "${HOST}", "port": "${PORT}", "password": "${file:absent}"},
        "api": {"type": "rest", "url": "${URL}", "headers": {"X-Key": "${KEY}"}},
        "far": SHOP | {"ssh": ssh},
        "ca": SHOP | {"tls": "verify-ca", "ca_certificate": "${file:absent}"},
    }
    definitions["library"]["variables"] = {"n": {"type": "date", "value": "${DAY}"}}
    schedule = {"cron": "@daily", "webhook": "${HOOK}"}
    definitions["checks"] = {
        "c": {"sources": {"a": {"copy_of": "library/a"}}, "expect": "true", "schedule": schedule}
    }

    shown = apply(definitions, *REVIEW)

    for reference in re.findall(r"\$\{.*?\}", str(definitions)):
        assert f"(from {reference})" in shown
    assert "localhost" not in shown
    assert admin.read("connections")["items"] == []


def test_a_review_refuses_what_the_real_apply_would(apply):
    exposed = {"type": "rest", "url": "http://api.example", "token": "${TOKEN}"}
    assert "readable form" in apply({"connections": {"api": exposed}}, *REVIEW, status=1)
    misspelt = {"connections": {"shop": SHOP | {"host": "${HOST}", "prot": 1}}}
    assert "prot: This field is unknown" in apply(misspelt, *REVIEW, status=1)
    unknown = {"connections": {"shop": SHOP | {"type": "${TYPE}"}}}
    assert "checked without its value" in apply(unknown, *REVIEW, status=1)


def test_a_review_token_can_neither_save_nor_test_a_guess(
    empty_headrace, admin, apply, monkeypatch
):
    monkeypatch.setenv("NAME", "stock")
    api = {"type": "rest", "url": "https://a.example", "headers": {"X-Key": "right"}}
    apply({"connections": {"api": api | {"description": "${NAME}"}}})
    reviewer = empty_headrace.token_of("admin", ["review"])

    def reviewed(**fields):
        return apply({"connections": {"api": api | fields}}, *REVIEW, api=reviewer)

    assert reviewed(description="${NAME}").startswith("keep connections/api\n")
    assert reviewed(headers={"X-Key": "wrong"}) == reviewed()
    assert reviewed(description="stock").replace("stock", "guess") == reviewed(description="guess")
    assert "+   url: https://b.example" in reviewed(url="https://b.example")
    for options in ((), ["--dry-run"]):
        assert "--skip-secrets" in apply({"groups": {"a": {}}}, *options, status=1, api=reviewer)
    refused(reviewer.get("/v1/definitions"), 403)
    body = {"definitions": {"groups": {"a": {}}}, "dry_run": False}
    refused(reviewer.post("/v1/definitions/review", json=body), 422)


def test_a_review_compares_no_guess_whatever_it_calls_hidden(admin, apply, monkeypatch):
    monkeypatch.setenv("PORT", "5439")
    apply({"connections": {"shop": SHOP | {"port": "${PORT}"}}})

    def reviewed(port, hidden):
        body = {"definitions": {"connections": {"shop": SHOP | {"port": port}}}, "hidden": hidden}
        reply = succeeded(admin.post("/v1/definitions/review", json=body))
        return str(reply).replace(str(port), "the guess")

    for hidden in (None, [["connections", "shop", "port"]]):
        for kind in (int, str):
            assert reviewed(kind(5439), hidden) == reviewed(kind(5440), hidden)


def test_a_review_token_is_refused_on_every_other_route(empty_headrace):
    reviewer = empty_headrace.token_of("admin", ["review"])
    documented = succeeded(empty_headrace.anonymous.get("/openapi.json"))["paths"]
    let_in = {
        f"{method} {path}"
        for path, methods in documented.items()
        for method in methods
        if reviewer.request(method, re.sub(r"\{\w+\}", "a", path)).status_code != 403
    }
    assert let_in == {"post /v1/definitions/review", "get /v1/drivers"}


def test_skipping_secrets_is_only_for_a_dry_run_and_follows_no_link(admin, apply, tmp_path):
    assert "needs --dry-run" in apply({"groups": {"a": {}}}, "--skip-secrets", status=2)
    (tmp_path / "private").write_text("marker: 1")
    (tmp_path / "b.yaml").symlink_to("private")
    result = in_process(admin, "apply", "-f", tmp_path, *REVIEW)
    assert (result.returncode, "b.yaml is reached by a symbolic link" in result.stderr) == (1, True)


def test_an_update_says_what_it_would_lose(apply, monkeypatch):
    monkeypatch.setenv("TOPIC", "marker")
    source = {"connection": "shop", "query": "select 1"}
    count = {"measures": {"n": {"op": "count"}}}
    output = {"type": "tidepool", "connection": "live", "table": "t"}

    def definitions(is_before):
        def was(before, after):
            return before if is_before else after

        logins = {"s1": was({"password": "marker"}, None)}
        kafka = {"type": "kafka", "connection": "events", "topic": was("${TOPIC}", "b")}
        return {
            "groups": {"g": {}},
            "users": {"u": was({"groups": ["g"]}, {"groups": []})},
            "connections": {
                "shop": SHOP | {"password": was("marker", None), "logins": logins},
                "events": KAFKA | was({}, {"bootstrap_servers": "127.0.0.1:2"}),
                "live": {"type": "tidepool", "url": "http://127.0.0.1:1"},
            },
            "streams": {
                "s": {"connection": "events", "topic": "t", "rollups": {was("a", "b"): count}}
            },
            "checks": {"c": {"sources": {"a": source}, "expect": was("true", "1 = 1")}},
            "pipelines": {"p": {"input": kafka, "output": output, "paused": True}},
        }

    apply(definitions(is_before=True))
    assert losses(apply(definitions(is_before=False), "--dry-run")) == [
        "The user loses the access of these groups: g.",
        "This deletes the login of s1.",
        "This deletes the saved secret 'password'.",
        "Changing the servers empties the windows of this connection's streams: s.",
        "If the servers are another cluster, its pipelines stop at a gap: p.",
        "The rollup a is removed or renamed, and loses its history.",
        "Changing the condition starts the check's history again. Every difference will be new, "
        "and all acceptances will end.",
        "The pipeline will leave the topic ***. Messages there that it has not yet read will not "
        "be written.",
    ]


def test_a_prune_says_what_goes_with_each_definition(empty_headrace, admin, apply):
    definitions = sources(a={"query": "select 1 as n", "chart": {"type": "figure", "y": ["n"]}})
    definitions["connections"]["live"] = {"type": "tidepool", "url": "http://127.0.0.1:1"}
    output = {"type": "tidepool", "connection": "live", "table": "t"}
    definitions["pipelines"] = {"p": {"input": {"type": "http"}, "output": output, "paused": True}}
    apply(definitions)
    succeeded(empty_headrace.user(admin=True).post("/v1/me/pins", json={"source": "library/a"}))
    succeeded(admin.post("/v1/pipelines/p/messages", json=[{"n": 1}, {"n": 2}]))
    nothing = {"users": {}, "library": {"sources": {}}, "pipelines": {}}
    try:
        assert "2 undelivered rows" in apply(nothing, "--prune", *REVIEW, status=1)
        assert losses(apply(nothing, "--prune", "--force", *REVIEW)) == [
            "The pipeline is in none of the files, and is deleted.",
            "The pipeline's status and its cursors are deleted.",
            "This deletes 2 undelivered rows and 0 rows in dead letters.",
            "The source is in none of the files, and is deleted.",
            "This deletes 1 pinned chart.",
            "The user is in none of the files, and is deleted.",
            "This deletes 1 token.",
            "This deletes 1 pinned chart.",
        ]
        assert admin.read("pipelines/p/status")["outbox_rows"] == 2
    finally:
        admin.delete("/v1/pipelines/p?force=true")
