"""Signing in and out with single sign-on."""

import os
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

import typer

from headrace import HeadraceError, Unauthenticated, saved_sessions
from headrace.api import Api
from headrace.endpoint import Endpoint
from headrace_cli.session import anonymous
from headrace_cli.terminal import fail, inform, messages, plain, warn

WAIT_MINUTES = 10


def login(
    no_browser: Annotated[
        bool,
        typer.Option(
            "--no-browser",
            help="Print a link to open on any machine, and ask for the line that it ends with. "
            "This is the default over SSH and without a display.",
        ),
    ] = False,
) -> None:
    """Sign in to HEADRACE_URL with single sign-on, for other commands and the Python client."""
    from headrace_cli.commands.login.browser import has_browser

    with anonymous() as api:
        earlier = saved_sessions.load(api.url)
        authorise = _by_pasting if no_browser or not has_browser() else _in_a_browser
        attempt, response = authorise(api)
        session = api.post("/auth/finish", {"attempt": attempt, "response": response})
        saved_sessions.save(api.url, session["token"])
        if earlier:
            with suppress(HeadraceError):  # it expires anyway
                _revoke(api.url, earlier)
    until = datetime.fromisoformat(session["expires_at"]).astimezone()
    inform(f"Signed in to {api.url} as {session['user']}, until {until:%Y-%m-%d %H:%M %Z}.")
    for variable in os.environ.keys() & {"HEADRACE_TOKEN", "HEADRACE_TOKEN_FILE"}:
        warn(f"{variable} is set, and commands use it instead. Run: unset {variable}")


def logout() -> None:
    """Revoke the session that `headrace login` saved for HEADRACE_URL, and delete it."""
    with anonymous() as api:
        if (token := saved_sessions.load(api.url)) is None:
            inform(f"You are not signed in to {api.url}.")
            return
        saved_sessions.remove(api.url)
        try:
            _revoke(api.url, token)
        except HeadraceError as error:
            fail(f"The session is deleted from this machine, but was not revoked. {error}")
    inform("Signed out.")


def _in_a_browser(api: Api) -> tuple[str, str]:
    from headrace_cli.commands.login.browser import Listener

    with Listener() as listener:
        started = _start(api, "If no browser opens, open this link:", listener.server_port)
        response = listener.response_to(started["url"], WAIT_MINUTES * 60)
    if response is None:
        fail(f"No browser came back in {WAIT_MINUTES} minutes. Try `headrace login --no-browser`.")
    return started["attempt"], response


def _by_pasting(api: Api) -> tuple[str, str]:
    """The browser must hand something back, so a link that is sent to a victim gains nothing."""
    started = _start(api, "Open this link in a browser, on any machine:")
    response = typer.prompt("Paste the line that it shows after you sign in", err=True)
    return started["attempt"], "".join(response.split())


def _start(api: Api, instruction: str, port: int | None = None) -> Any:
    started = api.post("/auth/start", {"client": "terminal", "port": port})
    if not started["url"].startswith(("https://", "http://")):
        fail("The server's link to its provider is not a web address.")
    messages().print(plain(f"{instruction}\n\n{started['url']}\n"))
    return started


def _revoke(url: str, token: str) -> None:
    with Api(Endpoint.of(url, token)) as api, suppress(Unauthenticated):  # it has ended already
        api.delete("/v1/me/session")
