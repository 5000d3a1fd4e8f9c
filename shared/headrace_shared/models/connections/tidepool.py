"""A connection to Tidepool."""

from typing import Literal

from headrace_shared.models.connections.base import BaseConnection
from headrace_shared.models.connections.plaintext import HttpPlaintextRule
from headrace_shared.models.connections.urls import BaseUrl, HeaderSecret, host_of, is_plain_http


class TidepoolConnection(HttpPlaintextRule, BaseConnection):
    type: Literal["tidepool"]
    url: BaseUrl
    """Where the server listens, such as `https://live.example`. Redirects are not followed."""
    token: HeaderSecret = None
    """An ingest or admin token, for a server that guards writes."""
    read_token: HeaderSecret = None
    """For a server that guards reads with a token of their own. It only describes tables."""

    def has_exposed_credential(self) -> bool:
        return is_plain_http(self.url) and bool(self.secrets())

    def own_hosts(self) -> list[str]:
        return [host_of(self.url)]
