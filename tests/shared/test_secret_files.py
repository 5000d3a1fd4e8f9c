import importlib

import pytest
from pydantic import ValidationError

from headrace import HeadraceError
from headrace.endpoint import Endpoint
from headrace_catalog.settings import CatalogSettings
from headrace_cli.serve.keys import load_keys
from headrace_cli.serve.service import explain_settings
from headrace_shared.core.secret_files import SecretFileError, read_secret
from headrace_shared.core.services import SERVICES
from headrace_shared.core.settings import Settings

for service in SERVICES:
    importlib.import_module(f"headrace_{service.replace('-', '_')}.settings")

REQUIRED = ("SERVICE_KEY", "SECRET_KEY", "ADMIN_TOKEN")
SECRET = "marker-of-a-long-enough-key"


@pytest.fixture
def file(tmp_path, monkeypatch):
    for name in REQUIRED:
        monkeypatch.setenv(f"HEADRACE_{name}", "from-the-environment")
    return tmp_path / "secret"


@pytest.mark.parametrize(
    ("saved", "secret"),
    [
        (b"pass", "pass"),
        (b" pa ss \n", " pa ss "),
        (b"\xef\xbb\xbfpass\r\n  \r\n", "pass"),
        (b"BEGIN\r\nkey\r\n\r\nEND\r\n", "BEGIN\nkey\n\nEND"),
        ("blåbær\n".encode(), "blåbær"),
    ],
)
def test_only_the_final_newlines_are_dropped(file, saved, secret):
    file.write_bytes(saved)
    assert read_secret(file) == secret


@pytest.mark.parametrize(
    ("saved", "words"),
    [
        (None, "No such file"),
        (b"\n", "is empty"),
        ("marker".encode("utf-16"), "not UTF-8"),
        ("marker".encode("utf-16-le"), "not UTF-8"),
        (b"marker" * 200_000, "over 1,000,000"),
    ],
    ids=lambda each: repr(each)[:20],
)
def test_a_file_that_holds_no_secret_is_named_and_not_quoted(file, saved, words):
    if saved:
        file.write_bytes(saved)
    with pytest.raises(SecretFileError, match=words) as raised:
        read_secret(file)
    assert str(file) in str(raised.value)
    assert "marker" not in str(raised.value)


@pytest.mark.parametrize("kind", Settings.__subclasses__(), ids=lambda kind: kind.__name__)
def test_every_secret_setting_has_a_file_form(file, monkeypatch, kind):
    file.write_text(f"{SECRET}\n")
    names = [name for name, field in kind.model_fields.items() if "SecretStr" in str(field)]
    assert {"service_key", "database_url", "redis_url"} <= set(names) == set(kind.secret_names())
    monkeypatch.setenv("HEADRACE_OIDC_ISSUER", "https://127.0.0.1")
    monkeypatch.setenv("HEADRACE_OIDC_CLIENT_ID", "headrace")
    for name in names:
        monkeypatch.setenv(f"HEADRACE_{name.upper()}", "")
        monkeypatch.setenv(f"HEADRACE_{name.upper()}_FILE", str(file))
    settings = kind()
    assert {getattr(settings, name).get_secret_value() for name in names} == {SECRET}


def test_serve_and_the_client_read_their_files(file, tmp_path, monkeypatch):
    file.write_text(f"{SECRET}\n")
    keys = load_keys(tmp_path, {"HEADRACE_ADMIN_TOKEN_FILE": str(file)})
    assert keys["HEADRACE_ADMIN_TOKEN"].value == SECRET
    assert not (tmp_path / "keys" / "admin-token").exists()

    monkeypatch.setenv("HEADRACE_TOKEN", "")
    monkeypatch.setenv("HEADRACE_TOKEN_FILE", str(file))
    assert Endpoint.of(None, None).token == SECRET
    monkeypatch.setenv("HEADRACE_TOKEN", "another")
    with pytest.raises(HeadraceError, match="both set"):
        Endpoint.of(None, None)


def test_setting_both_forms_is_an_error(file, monkeypatch):
    monkeypatch.setenv("HEADRACE_SECRET_KEY_FILE", str(file))
    with pytest.raises(ValidationError) as raised:
        CatalogSettings()
    assert explain_settings(raised.value) == (
        "HEADRACE_SECRET_KEY_FILE: HEADRACE_SECRET_KEY is set too. Set only one of them"
    )
