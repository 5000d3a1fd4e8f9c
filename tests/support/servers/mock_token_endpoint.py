"""A mock OAuth token endpoint. Its tokens are unsigned JWTs, which Kafka takes by default."""

import base64
import json
import time
from urllib.parse import unquote_plus

from tests.query_runner.drivers.local_api import Answer, LocalApi

CLIENT_ID, CLIENT_SECRET = "head:race", "marker-7b2e +/%secret"


class MockTokenEndpoint(LocalApi):
    """Gives a token for whatever scope is asked, unless `answer` is set."""

    def __init__(self, tls=None):
        super().__init__(tls)
        self.answer = None
        self.expires_in = 3600
        self.issued = []
        self.routes["/token"] = lambda asked: self.answer or self._issue(asked)

    def login(self, **changes):
        """The fields of a Kafka connection."""
        client = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET, "scope": "kafka"}
        url = f"{self.url}/token"
        return {"sasl_mechanism": "OAUTHBEARER", "token_url": url, **client, **changes}

    def _issue(self, asked):
        login = base64.b64decode(asked.headers["authorization"].removeprefix("Basic ")).decode()
        if list(map(unquote_plus, login.split(":"))) != [CLIENT_ID, CLIENT_SECRET]:
            return Answer({"error": "invalid_client", "error_description": login}, 401)
        if asked.body["grant_type"] != ["client_credentials"]:
            return Answer({"error": "unsupported_grant_type"}, 400)
        claims = {"sub": "headrace", "scope": asked.body["scope"], "exp": time.time() + 3600}
        parts = [json.dumps(each).encode() for each in ({"alg": "none"}, claims)]
        token = "".join(f"{base64.urlsafe_b64encode(each).decode().rstrip('=')}." for each in parts)
        self.issued.append(token)
        return {"access_token": token, "token_type": "Bearer", "expires_in": self.expires_in}
