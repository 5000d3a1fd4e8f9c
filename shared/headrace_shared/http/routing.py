"""Routers and dependencies for declaring a service's routes."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request

from headrace_shared.core.errors import PROBLEM_MEDIA_TYPE, Forbidden, Problem
from headrace_shared.core.identity import Caller
from headrace_shared.http.bodies import JsonRoute


def public_router(tag: str) -> APIRouter:
    """Routes under `/v1`. Each function's name is its operation id, so name it for a client."""
    return APIRouter(prefix="/v1", tags=[tag], route_class=JsonRoute)


def internal_router() -> APIRouter:
    """Routes for other services, which the gateway neither lists nor forwards."""
    return APIRouter(prefix="/internal", include_in_schema=False, route_class=JsonRoute)


def provided(kind: type) -> Any:
    """Injects a component of the service, as in `Annotated[Database, provided(Database)]`."""

    async def component(request: Request) -> object:
        return request.app.state.components[kind]

    return Depends(component)


def refusals(*kinds: type[Problem]) -> dict[int | str, dict[str, Any]]:
    """For `responses=`. The gateway adds the errors that any route can give."""
    content = {PROBLEM_MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDetails"}}}
    return {kind.status: {"description": kind.code, "content": content} for kind in kinds}


def require_admin(caller: Caller, action: str = "do this") -> None:
    if not caller.admin:
        raise Forbidden(f"Only an admin may {action}.")


async def _caller(request: Request) -> Caller:
    caller: Caller = request.scope["caller"]
    return caller


async def _admin(request: Request) -> Caller:
    caller = await _caller(request)
    require_admin(caller)
    return caller


AnyCaller = Annotated[Caller, Depends(_caller)]
Admin = Annotated[Caller, Depends(_admin)]
