"""Saving a connection's `ssh`. Nothing here connects."""

from functools import partial

import pytest
from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from headrace_shared.models.connections import CONNECTION_TYPES
from headrace_shared.models.connections.ssh_keys import load_private_key, plain_host_keys
from headrace_shared.net.ssh.failures import host_not_reached
from tests.support.api import refused

ED25519, ECDSA = ed25519.Ed25519PrivateKey.generate(), ec.generate_private_key(ec.SECP256R1())
RSA = rsa.generate_private_key(65537, 2048)


def private(key=ED25519, form=forms.PrivateFormat.OpenSSH, encryption=None):
    return key.private_bytes(forms.Encoding.PEM, form, encryption or forms.NoEncryption()).decode()


def public(key=ED25519):
    return (
        key.public_key().public_bytes(forms.Encoding.OpenSSH, forms.PublicFormat.OpenSSH).decode()
    )


def tunnelled(body=None, **ssh):
    given = {"host": "127.0.0.1", "user": "tunnel", "private_key": private(), "host_key": public()}
    return (body or {"type": "postgres", "host": "localhost"}) | {"ssh": given | ssh}


@pytest.mark.parametrize(
    "pasted",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n"),
        str.strip,
        lambda text: "\ufeff" + text,
        lambda text: "\n    " + text.replace("\n", " \n    "),
    ],
)
def test_a_private_key_is_read_however_it_was_pasted(pasted):
    for key, form in [
        (ED25519, forms.PrivateFormat.OpenSSH),
        (ECDSA, forms.PrivateFormat.PKCS8),
        (RSA, forms.PrivateFormat.TraditionalOpenSSL),
    ]:
        assert public(load_private_key(pasted(private(key, form)))) == public(key)


def test_host_keys_are_read_from_pub_files_and_from_ssh_keyscan():
    scanned = (
        f"# bastion:22 SSH-2.0-OpenSSH_10.0\r\n[bastion]:2222 {public(RSA)}\r\n\r\n"
        f"|1|c2FsdA==|aGFzaA== {public(ECDSA)}\r\n{public()} root@bastion"
    )
    assert plain_host_keys(scanned).splitlines() == [public(ECDSA), public(), public(RSA)]


LOCKED = forms.BestAvailableEncryption(b"passphrase")
MISTAKES = {
    "passphrase": ("private_key", private(RSA, forms.PrivateFormat.PKCS8, LOCKED)),
    "is a public key": ("private_key", public()),
    "not its path": ("private_key", "~/.ssh/id_ed25519"),
    "PuTTY": ("private_key", "PuTTY-User-Key-File-3: ssh-ed25519\nEncryption: none"),
    "Copy the whole file": ("private_key", private()[:200]),
    "is a private key": ("host_key", private()),
    "only a fingerprint": ("host_key", "SHA256:" + "a" * 43),
    "Copy all of it": ("host_key", public()[:-9]),
    "@revoked": ("host_key", f"@revoked bastion {public()}"),
    "probe the connection without it": ("host_key", None),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistaken_key_is_refused_and_not_quoted(headrace, name, words):
    field, text = MISTAKES[words]
    reply = headrace.admin.put(f"/v1/connections/{name}", json=tunnelled(**{field: text}))
    (error,) = refused(reply, 422)["errors"]
    assert error["field"] == f"ssh.{field}"
    assert words in error["message"]
    assert not text or text.splitlines()[-1] not in reply.text


def test_the_private_key_is_a_secret(headrace, name):
    admin, path = headrace.admin, f"connections/{name}"
    saved = admin.save(path, tunnelled())
    assert saved["secrets_set"] == ["ssh.private_key"]
    assert saved["ssh"] == {"host": "127.0.0.1", "port": 22, "user": "tunnel", "host_key": public()}
    exported = admin.read("definitions")["definitions"]["connections"][name]
    assert (exported["secrets_set"], "PRIVATE" in str(exported)) == (["ssh.private_key"], False)
    stored = b"".join(file.read_bytes() for file in headrace.data_dir.glob("catalog*"))
    assert name.encode() in stored
    assert private().splitlines()[2].encode() not in stored

    assert admin.save(path, saved | {"host": "127.0.0.2"})["secrets_set"] == ["ssh.private_key"]
    assert admin.save(path, saved | {"ssh": None})["secrets_set"] == []


def test_stored_headers_do_not_follow_to_another_bastion(headrace, name):
    api, path = {"type": "rest", "url": "http://localhost"}, f"connections/{name}"
    put = partial(headrace.admin.put, f"/v1/{path}")
    headrace.admin.save(path, tunnelled(api | {"headers": {"X-Key": "secret"}}))
    for moved in api, tunnelled(api, port=2222), tunnelled(api, host_key=public(RSA)):
        assert "With this `ssh`, give X-Key again" in refused(put(json=moved), 422)["detail"]
    assert "headers.X-Key" in headrace.admin.save(path, tunnelled(api, user="other"))["secrets_set"]


def test_every_type_that_has_no_tunnel_refuses_one(headrace, name):
    schemas = {d["type"]: d["connection_schema"] for d in headrace.admin.read("drivers")["items"]}
    others = {kind for kind in CONNECTION_TYPES if "ssh" not in schemas[kind]["properties"]}
    assert {"sqlserver", "vertica", "mongodb", "kafka", "tidepool", "sqlite"} <= others
    for kind in others:
        reply = headrace.admin.put(f"/v1/connections/{name}", json=tunnelled({"type": kind}))
        assert f"the type {kind} cannot use `ssh`" in refused(reply, 422)["detail"]


@pytest.mark.parametrize(
    ("reason", "code"),
    [
        ("Name or service not known", "name_not_resolved"),
        ("Temporary failure in name resolution", "name_not_resolved"),
        ("Connection timed out", "connect_timeout"),
        ("No route to host", "host_unreachable"),
    ],
)
def test_the_bastions_reason_decides_the_code(reason, code):
    assert host_not_reached(reason).failure.code == code
