"""The set-up that all five services share."""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from importlib.metadata import version

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException

from headrace_shared.core.errors import FieldError, MethodNotAllowed, NotFound, Problem
from headrace_shared.core.fair_semaphore import FairSemaphore
from headrace_shared.core.identity import Signer
from headrace_shared.core.services import Service
from headrace_shared.core.settings import MB, Settings
from headrace_shared.http.body_memory import BodyMemory
from headrace_shared.http.middleware import RequestLog, SignedCallsOnly, problem_response
from headrace_shared.http.tracing import tracing
from headrace_shared.http.validation import field_error, invalid

VERSION = version("headrace")

OpenComponents = Callable[[], AbstractAsyncContextManager[Sequence[object]]]
"""Opens the objects that live as long as the service. Routes get one with `provided`."""


def create_app(
    service: Service,
    settings: Settings,
    routers: Sequence[APIRouter],
    open_components: OpenComponents,
) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with tracing(service):
            async with open_components() as components:
                app.state.components = {type(each): each for each in (settings, *components)}
                yield

    app = FastAPI(
        title=service,
        version=VERSION,
        lifespan=lifespan,
        openapi_url=None if service == "gateway" else "/internal/openapi.json",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        separate_input_output_schemas=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={
            RequestValidationError: _invalid_request,
            HTTPException: _no_route,
            Problem: _problem,
        },
        telemetry={"tracing": False, "metrics": False, "logs": False, "operation_spans": False},
    )
    app.state.settings = settings
    app.state.body_memory = BodyMemory(settings.body_memory_mb * MB)
    app.state.parsing_slots = FairSemaphore(1)
    app.add_api_route("/healthz", _alive, include_in_schema=False)
    if service != "gateway":
        app.add_api_route("/internal/routes", _public_routes, include_in_schema=False)
        app.add_middleware(SignedCallsOnly, Signer(service, settings.service_key))
    app.add_middleware(RequestLog)
    for router in routers:
        app.include_router(router)
    return app


async def _alive() -> dict[str, str]:
    return {"status": "ok"}


async def _public_routes(request: Request) -> dict[str, list[str]]:
    """The methods of each path that the gateway may forward."""
    methods = defaultdict[str, list[str]](list)
    for route in iter_route_contexts(request.app.routes):
        if route.include_in_schema and (path := route.path_format or "").startswith("/v1/"):
            methods[path] += sorted(route.methods or ())
    return methods


async def _invalid_request(_request: Request, error: RequestValidationError) -> Response:
    error.__traceback__ = None  # its frames are in a cycle, which would keep the body in memory
    errors = []
    for each in error.errors():
        place, *location = each["loc"]
        if place == "body":
            errors.append(field_error({**each, "loc": location}, error.body))
        else:
            errors.append(FieldError(field=location[0], message=field_error(each, None).message))
    return problem_response(invalid(errors))


async def _no_route(_request: Request, error: HTTPException) -> Response:
    if allowed := (error.headers or {}).get("Allow"):
        return problem_response(MethodNotAllowed.only(allowed.split(", ")))
    return problem_response(NotFound("There is no such route. /docs lists them all."))


async def _problem(_request: Request, problem: Problem) -> Response:
    return problem_response(problem)
