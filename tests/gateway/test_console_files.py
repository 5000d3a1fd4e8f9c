"""What the gateway serves at `/`, with and without a built console."""

import pytest

from headrace_gateway.api import console
from headrace_shared.core.errors import NotFound


@pytest.fixture
def built(tmp_path, monkeypatch):
    monkeypatch.setattr(console, "BUILT", tmp_path)
    return tmp_path


def test_without_a_console_the_page_says_how_to_get_one(built):
    assert b"make console" in console.get_console().body


def test_each_page_has_a_nonce_of_its_own(built):
    (built / "index.html").write_text(console.NONCE_PLACEHOLDER)
    first, second = console.get_console(), console.get_console()
    assert first.body != second.body
    assert f"'nonce-{first.body.decode()}'" in first.headers["content-security-policy"]


@pytest.mark.parametrize("name", ["absent.js", "..", "../index.html"])
def test_only_the_built_assets_are_served(built, name):
    (built / "assets").mkdir()
    (built / "index.html").touch()
    with pytest.raises(NotFound):
        console.get_console_asset(name)
