"""A Kafka connection's secrets for HTTP servers: the registry's password and the OAuth secret."""

import json

import pytest

from tests.support.api import refused
from tests.support.command import in_process
from tests.support.ports import free_port

SECRET = "marker-secret"
KAFKA = {"type": "kafka", "bootstrap_servers": "127.0.0.1:9092"}


def with_registry(url, **given):
    login = {"password": given["secret"]} if given else {}
    return KAFKA | {"schema_registry": {"url": url, "user": "reader", **login}}


def with_oauth(url, **given):
    login = {"client_secret": given["secret"]} if given else {}
    return KAFKA | {"sasl_mechanism": "OAUTHBEARER", "token_url": url, "client_id": "me", **login}


each_secret = pytest.mark.parametrize(
    ("body", "path"), [(with_registry, "schema_registry.password"), (with_oauth, "client_secret")]
)


@each_secret
def test_it_is_never_returned_is_kept_when_left_out_and_is_cleared_by_null(
    headrace, name, body, path
):
    admin, url = headrace.admin, "https://one.example"
    saved = admin.save(f"connections/{name}", body(url, secret=SECRET))
    assert saved["secrets_set"] == [path]
    exported = admin.read("definitions")["definitions"]["connections"][name]
    assert exported["secrets_set"] == [path]
    shown = json.dumps([saved, exported])
    assert SECRET not in shown
    assert "***" not in shown
    assert admin.save(f"connections/{name}", saved) == saved
    assert admin.save(f"connections/{name}", exported) == saved
    assert admin.save(f"connections/{name}", body(f"{url}/v2"))["secrets_set"] == [path]
    assert admin.save(f"connections/{name}", body(url, secret=None))["secrets_set"] == []


@each_secret
@pytest.mark.parametrize("url", ["https://127.0.0.2:{port}", "https://127.0.0.1:{other}"])
def test_it_does_not_follow_its_url_to_another_server(headrace, name, body, path, url):
    admin, port = headrace.admin, free_port()
    url = url.format(port=port, other=free_port())
    admin.save(f"connections/{name}", body(f"https://127.0.0.1:{port}", secret=SECRET))
    problem = refused(admin.put(f"/v1/connections/{name}", json=body(url)), 422)
    assert problem["errors"][0]["field"] == path
    draft = body(url) | {"name": name, "bootstrap_servers": f"127.0.0.1:{port}"}
    probe = admin.post("/v1/probes", json={"connection": draft})
    assert path in refused(probe, 422)["detail"]
    applied = admin.post(
        "/v1/definitions", json={"definitions": {"connections": {name: body(url)}}}
    )
    assert path in json.dumps(refused(applied, 422))
    assert admin.save(f"connections/{name}", body(url, secret="new"))["secrets_set"] == [path]


@each_secret
def test_it_leaves_loopback_over_http_only_if_allowed(headrace, name, body, path):
    admin, remote = headrace.admin, body("http://one.example", secret=SECRET)
    problem = refused(admin.put(f"/v1/connections/{name}", json=remote), 422)
    assert "Use https://" in problem["detail"]
    local = admin.save(f"connections/{name}", body("http://127.0.0.1:1", secret=SECRET))
    assert "plaintext_use" not in local
    allowed = admin.save(f"connections/{name}", remote | {"allow_plaintext": True})
    assert allowed["plaintext_use"] == "allowed"


@pytest.mark.slow
def test_the_command_line_applies_and_exports_them(empty_headrace, tmp_path):
    admin, file = empty_headrace.admin, tmp_path / "bus.yaml"
    file.write_text("""
        connections:
          bus:
            type: kafka
            bootstrap_servers: 127.0.0.1:9092
            sasl_mechanism: OAUTHBEARER
            token_url: https://login.example
            client_id: 1234
            client_secret: 918273645
            schema_registry: {url: "https://one.example", user: 42, password: 918273645}
    """)
    applied = in_process(admin, "apply", "-f", file)
    saved = admin.read("connections/bus")
    assert saved["secrets_set"] == ["client_secret", "schema_registry.password"]

    file.write_text(in_process(admin, "export").stdout)
    assert "918273645" not in applied.stdout + applied.stderr + file.read_text()
    assert in_process(admin, "apply", "-f", file).returncode == 0
    assert admin.read("connections/bus") == saved

    admin.delete("/v1/connections/bus")
    advice = in_process(admin, "apply", "-f", file).stderr
    assert "has no schema_registry.password" in advice


def test_removing_the_registry_removes_its_password(headrace, name):
    admin, url = headrace.admin, "https://one.example"
    admin.save(f"connections/{name}", with_registry(url, secret=SECRET))
    assert admin.save(f"connections/{name}", KAFKA)["secrets_set"] == []
    assert admin.save(f"connections/{name}", with_registry(url))["secrets_set"] == []


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"bootstrap_servers": "kafka.example:9092"}, "Set `tls` to true, or"),
        ({"token_url": None}, "needs `token_url`"),
        ({"user": "me"}, "takes no `user`"),
        ({"sasl_mechanism": "PLAIN", "user": "me"}, "Only the `sasl_mechanism` OAUTHBEARER"),
        ({"sasl_extensions": {"auth": "x"}}, "not an extension"),
        ({"sasl_extensions": {"pool": "a\x01b"}}, "printable"),
        ({"schema_registry": {"url": "https://one.example", "password": "x"}}, "needs a `user`"),
    ],
)
def test_a_login_that_cannot_work_is_refused(headrace, name, changes, advice):
    body = with_oauth("https://one.example", secret=SECRET) | changes
    problem = refused(headrace.admin.put(f"/v1/connections/{name}", json=body), 422)
    assert advice in problem["detail"]
