"""The routes of single sign-on. They need no token, set no cookie, and keep no state."""

from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse
from pydantic import TypeAdapter

from headrace_gateway.auth.authentication import Authenticator
from headrace_gateway.auth.oidc.attempts import Recipient
from headrace_gateway.auth.oidc.flow import SignInFlow, Started
from headrace_gateway.auth.rate_limit import SignInLimit
from headrace_gateway.settings import GatewaySettings
from headrace_shared.core.errors import NotFound, TooLarge
from headrace_shared.http.bodies import SMALL_BODY_BYTES, parse_json
from headrace_shared.http.routing import provided
from headrace_shared.http.validation import validated
from headrace_shared.models.base import Model, Port
from headrace_shared.models.internal.sign_ins import NewSession, SessionClient

RESPONSE_FIELDS = ("code", "state", "iss", "error", "error_description")
PRIVATE = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
FOR_PASTING = """\
Paste this line into the terminal where you ran `headrace login`:

{response}

If someone else sent you here, close this page. Giving them the line would sign them in as you.
"""

TheSettings = Annotated[GatewaySettings, provided(GatewaySettings)]


class StartRequest(Model):
    client: SessionClient
    port: Port | None = None


class FinishRequest(Model):
    attempt: str
    response: str


_START, _FINISH = TypeAdapter(StartRequest), TypeAdapter(FinishRequest)


async def _flow(
    request: Request, response: Response, limit: Annotated[SignInLimit, provided(SignInLimit)]
) -> SignInFlow:
    flow: SignInFlow | None = request.app.state.components.get(SignInFlow)
    if flow is None:
        raise NotFound(
            "This Headrace has no single sign-on. Ask an admin for a token.", code="sign_on_is_off"
        )
    limit.admit(request.client.host if request.client else "")
    response.headers.update(PRIVATE)
    return flow


async def _small_json(request: Request, settings: TheSettings) -> Any:
    """Anyone can send a body here, so far less is read than from a known user."""
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > SMALL_BODY_BYTES:
            raise TooLarge(f"A sign-in request may have up to {SMALL_BODY_BYTES:,} bytes.")
    return parse_json(body, settings)


TheFlow = Annotated[SignInFlow, Depends(_flow)]
SmallJson = Annotated[Any, Depends(_small_json)]

router = APIRouter(prefix="/auth")


@router.get("")
async def get_sign_on(settings: TheSettings) -> dict[str, str | None]:
    """Where a browser must open the console to use single sign-on. Null if that is off."""
    return {"console_url": f"{settings.base_url()}/" if settings.oidc_issuer else None}


@router.post("/start")
async def start_sign_in(flow: TheFlow, body: SmallJson) -> Started:
    request: StartRequest = validated(_START, body)
    return await flow.start(Recipient(request.client, request.port))


@router.get("/callback", dependencies=[Depends(_flow)])
async def pass_on_response(request: Request, settings: TheSettings) -> Response:
    """Signs nobody in. It hands the provider's response to the client, which has the attempt."""
    given = request.query_params
    response = urlencode({name: given[name] for name in RESPONSE_FIELDS if name in given})
    recipient = Recipient.of_state(given.get("state", ""))
    if recipient.client == "console":
        return RedirectResponse(f"{settings.base_url()}/#signed-on={response}", 303, PRIVATE)
    if recipient.port:
        return RedirectResponse(f"http://127.0.0.1:{recipient.port}/?{response}", 303, PRIVATE)
    return PlainTextResponse(FOR_PASTING.format(response=response), headers=PRIVATE)


@router.post("/finish")
async def finish_sign_in(
    flow: TheFlow, body: SmallJson, authenticator: Annotated[Authenticator, provided(Authenticator)]
) -> NewSession:
    request: FinishRequest = validated(_FINISH, body)
    session = await flow.finish(request.attempt, request.response)
    authenticator.clear_cache()  # the user's other sessions may have lost rights
    return session
