"""Sessions without a provider: the catalog is told of a person, as the gateway would tell it."""

from pydantic import SecretStr

from headrace_shared.core.identity import CALLER_HEADER, SYSTEM, Signer
from tests.support.api import Api, succeeded
from tests.support.headrace import unique_name

ISSUER = "https://id.example.com"


def start_session(headrace, subject=None, *, lifetime_seconds=3600, **fields):
    """The catalog's reply."""
    subject = subject or unique_name()
    person = {"issuer": ISSUER, "subject": subject, "username": subject, "description": ""}
    body = {
        "person": person | {"groups": [], "admin": False} | fields,
        "client": "console",
        "lifetime_seconds": lifetime_seconds,
    }
    signer = Signer("gateway", SecretStr(headrace.settings["SERVICE_KEY"]))
    signed = {CALLER_HEADER: signer.sign(SYSTEM, "catalog", internal=True)}
    url = f"{headrace.url_of('catalog')}/internal/sessions"
    return headrace.anonymous.post(url, json=body, headers=signed)


def signed_in(headrace, subject=None, **fields):
    """A client with a new session."""
    session = succeeded(start_session(headrace, subject, **fields))
    api = Api(headrace.url, session["token"], name=session["user"])
    headrace._clients.append(api)
    return api
