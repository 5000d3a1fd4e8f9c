"""Hides credentials that a server repeats in an error, a header or a row."""

import json
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import quote

from headrace_query_runner.drivers.http.base_url import path_within
from headrace_query_runner.drivers.http.client import WebClient, basic_credentials
from headrace_query_runner.drivers.http.replies import Reply
from headrace_shared.core.settings import MB
from headrace_shared.models.connections.web import WebConnection
from headrace_shared.models.runs import Exchange

HIDDEN = "***"
BODY_SHOWN_BYTES = MB
# A shorter secret, such as `admin`, is likelier to be a row's own value than an echo.
SHORTEST_HIDDEN_IN_ROWS = 12

_PRIVATE_HEADERS = {"set-cookie", "cookie", "authorization", "proxy-authorization"}


class Redactor:
    def __init__(self, connection: WebConnection) -> None:
        self._secret_forms = sorted(set(_secret_forms(connection)), key=len, reverse=True)

    def text(self, text: str) -> str:
        for form in self._secret_forms:
            text = text.replace(form, HIDDEN)
        return text

    def for_rows(self, reply: Reply) -> Reply:
        """Returns `reply` itself unless it contains a secret."""
        for form in self._secret_forms:
            if len(form) >= SHORTEST_HIDDEN_IN_ROWS and form.encode() in reply.body:
                reply = replace(reply, body=reply.body.replace(form.encode(), HIDDEN.encode()))
        return reply

    def exchange(self, reply: Reply, client: WebClient) -> Exchange:
        request, base = reply.request, str(client.base_url).rstrip("/")
        query = request.url.query.decode()
        url = f"/{path_within(client.base_url, request.url)}{'?' * bool(query)}{query}"

        def shown(name: str, value: str) -> str:
            is_private = name.lower() in _PRIVATE_HEADERS
            return HIDDEN if is_private else self.text(value).replace(base, "")

        sent = {name.lower(): shown(name, value) for name, value in request.headers.items()}
        # Cut after redacting, with room for a secret that lies across the edge.
        body = self.text(reply.text(2 * BODY_SHOWN_BYTES))
        return Exchange(
            method=request.method,
            url=self.text(url),
            request_headers=sent | dict.fromkeys(client.headers, HIDDEN),
            request_body=self.text(request.body.decode()) if request.body else None,
            status=reply.status,
            headers={name: shown(name, value) for name, value in reply.head.headers.items()},
            body=body[:BODY_SHOWN_BYTES],
            body_truncated=len(body) > BODY_SHOWN_BYTES or len(reply.body) > 2 * BODY_SHOWN_BYTES,
        )


def _secret_forms(connection: WebConnection) -> Iterator[str]:
    if connection.user:
        yield basic_credentials(connection.user, connection.secrets().get("password", ""))
    for secret in connection.sensitive_texts():
        in_json = json.dumps(secret)[1:-1]
        yield from (secret, in_json, in_json.replace("/", "\\/"), quote(secret, ""))
