"""Finds the stream in a request's path, and forwards the request to the replica that owns it."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request, Response

from headrace_shared.clients.peers import FORWARDED_HEADER, Peers
from headrace_shared.core.identity import Caller
from headrace_shared.http.routing import AnyCaller, provided
from headrace_shared.models.internal.resolved import Definition
from headrace_shared.models.streams.stream import Stream
from headrace_stream_window.streams.consumer import StreamConsumer
from headrace_stream_window.streams.manager import StreamManager

Manager = Annotated[StreamManager, provided(StreamManager)]


@dataclass(frozen=True)
class StreamContext:
    definition: Definition[Stream]
    request: Request
    caller: Caller
    manager: StreamManager
    peers: Peers

    async def forward_to_owner(self, *, to_wake: bool) -> Response | None:
        """The owner's response, or None if this replica should answer."""
        may_assign = to_wake and FORWARDED_HEADER not in self.request.headers
        url = await self.manager.other_replica(self.definition, to_wake=may_assign)
        return await self.peers.forward_to_replica(self.request, url) if url else None

    async def may_query(self) -> bool:
        return await self.manager.may_query(self.definition, self.caller)

    async def wake(self) -> StreamConsumer:
        return await self.manager.wake(self.definition, self.caller)


async def _stream_context(
    name: str,
    request: Request,
    caller: AnyCaller,
    manager: Manager,
    peers: Annotated[Peers, provided(Peers)],
) -> StreamContext:
    return StreamContext(await manager.find(name, caller), request, caller, manager, peers)


CurrentStream = Annotated[StreamContext, Depends(_stream_context)]
