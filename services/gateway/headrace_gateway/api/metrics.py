"""Every service's Prometheus metrics, for admins. `headrace serve` exposes no other port."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from headrace_gateway.auth.authentication import Authenticator
from headrace_shared.clients.peers import Peers
from headrace_shared.core.services import Service
from headrace_shared.http.metrics import metrics
from headrace_shared.http.routing import provided, require_admin


async def _admins_only(
    request: Request, authenticator: Annotated[Authenticator, provided(Authenticator)]
) -> None:
    require_admin(await authenticator.caller(request), "read metrics")


router = APIRouter(prefix="/metrics", dependencies=[Depends(_admins_only)])
router.get("")(metrics)


@router.get("/{service}")
async def get_metrics_of(
    service: Service, request: Request, peers: Annotated[Peers, provided(Peers)]
) -> Response:
    if service == "gateway":
        return await metrics(request)
    reply = await peers.call(service, "GET", "/metrics")
    return Response(reply.content, media_type=reply.headers["content-type"])
