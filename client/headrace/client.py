"""The blocking client and the async one. Each only sends the requests of `operations`."""

import inspect
from collections.abc import Callable, Coroutine, Generator
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import httpx

from headrace import operations
from headrace.api import Api
from headrace.endpoint import Endpoint
from headrace.operations import Operation
from headrace.replies import translating_errors

P = ParamSpec("P")
T = TypeVar("T")


def connect(url: str | None = None, token: str | None = None) -> "Client":
    """A client whose token Headrace has accepted.

    The defaults are `HEADRACE_URL`, or else `http://127.0.0.1:8080`, and `HEADRACE_TOKEN`, or else
    the session that `headrace login` saved for the URL.
    """
    client = Client(Endpoint.of(url, token))
    try:
        client._perform(operations.authenticate())
    except BaseException:
        client.close()
        raise
    return client


def connect_async(url: str | None = None, token: str | None = None) -> "AsyncClient":
    """`connect` for asyncio. Await it, or use it in `async with`."""
    return AsyncClient(Endpoint.of(url, token))


def _blocking(operation: Callable[P, Operation[T]]) -> Callable[Concatenate["Client", P], T]:
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._perform(operation(*args, **kwargs))

    _describe(method, operation)
    return method


def _awaitable(
    operation: Callable[P, Operation[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._perform(operation(*args, **kwargs))

    _describe(method, operation)
    return method


def _describe(method: Any, operation: Callable[..., object]) -> None:
    """Gives the method its operation's name, help and arguments, for `help()` and notebooks."""
    own, given = inspect.signature(method), inspect.signature(operation)
    method.__signature__ = given.replace(
        parameters=[own.parameters["self"], *given.parameters.values()],
        return_annotation=given.return_annotation.__args__[-1],
    )
    method.__name__ = method.__qualname__ = operation.__name__
    method.__doc__ = operation.__doc__


class Client:
    """Threads can share one. Ctrl+C during a call cancels its run, unless the run is shared."""

    run = _blocking(operations.run)
    sql = _blocking(operations.sql)
    check = _blocking(operations.check)
    retry = _blocking(operations.retry)
    result = _blocking(operations.result)

    def __init__(self, endpoint: Endpoint) -> None:
        self.api = Api(endpoint)

    def __repr__(self) -> str:
        return f"<headrace.Client {self.api.url}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.api.close()

    def _perform(self, operation: Operation[T]) -> T:
        request = next(operation)
        while True:
            reply = self.api.send(request.method, request.path, **request.http_options())
            try:
                request = operation.send(reply)
            except StopIteration as end:
                outcome: T = end.value
                return outcome


class AsyncClient:
    """Tasks can share one. Cancelling a call cancels its run, unless the run is shared."""

    run = _awaitable(operations.run)
    sql = _awaitable(operations.sql)
    check = _awaitable(operations.check)
    retry = _awaitable(operations.retry)
    result = _awaitable(operations.result)

    def __init__(self, endpoint: Endpoint) -> None:
        self._url = endpoint.url
        self._http = httpx.AsyncClient(**endpoint.http_options())

    def __repr__(self) -> str:
        return f"<headrace.AsyncClient {self._url}>"

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        try:
            await self._perform(operations.authenticate())
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._http.aclose()

    async def _perform(self, operation: Operation[T]) -> T:
        request = next(operation)
        while True:
            options = request.http_options()
            with translating_errors(self._url):
                reply = await self._http.request(request.method, request.path, **options)
            try:
                request = operation.send(reply)
            except StopIteration as end:
                outcome: T = end.value
                return outcome
