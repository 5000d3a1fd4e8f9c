"""What the fence lets through stays under the base URL, however a server decodes the path."""

import posixpath
from urllib.parse import unquote

import httpx
from hypothesis import given
from hypothesis import strategies as st

from headrace_query_runner.drivers.http.base_url import path_within, under

BASE = httpx.URL("https://api.example/v1")
PIECES = ["/", "/", "..", ".", "%2e", "%2E%2e", "%2f", "%252e", "%5c", "a", "v1", "?", "@", ";"]


@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_an_admitted_path_is_under_the_base(path):
    url = under(BASE, path)
    assert (url.scheme, url.netloc) == (BASE.scheme, BASE.netloc)
    if path_within(BASE, url) is not None:
        seen = url.raw_path.decode().partition("?")[0]
        for _ in range(3):
            seen = unquote(seen).replace("\\", "/")
            assert f"{posixpath.normpath(seen)}/".startswith("/v1/")


def test_the_same_server_may_be_spelled_another_way():
    assert path_within(BASE, httpx.URL("https://API.example:443/v1/a..b?up=../..")) == "a..b"
    assert path_within(BASE, httpx.URL("http://api.example/v1/a")) is None
