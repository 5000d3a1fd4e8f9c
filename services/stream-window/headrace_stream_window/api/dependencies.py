"""What routes share: finding a stream, and the replica that must answer for it."""

from typing import Annotated

from fastapi import Depends, Request, Response

from headrace_shared.clients.peers import FORWARDED_HEADER, Peers
from headrace_shared.http.routing import AnyCaller, provided
from headrace_shared.models.internal.resolved import Definition
from headrace_shared.models.streams.columns import StreamColumn
from headrace_shared.models.streams.stream import Stream
from headrace_stream_window.storage.store import Storage
from headrace_stream_window.streams.consumer import StreamConsumer, origin_of
from headrace_stream_window.streams.manager import StreamManager


class StreamContext:
    """The stream in a request's path, which its caller can see."""

    def __init__(
        self,
        definition: Definition[Stream],
        request: Request,
        caller: AnyCaller,
        streams: StreamManager,
        peers: Peers,
    ) -> None:
        self.definition = definition
        self.streams = streams
        self._request = request
        self._caller = caller
        self._peers = peers

    async def forward_to_owner(self, *, to_wake: bool) -> Response | None:
        """None when this replica is to answer."""
        may_pass_on = to_wake and FORWARDED_HEADER not in self._request.headers
        url = await self.streams.other_replica(self.definition, to_wake=may_pass_on)
        return await self._peers.forward_to_replica(self._request, url) if url else None

    async def may_query(self) -> bool:
        return await self.streams.may_query(self.definition, self._caller)

    async def wake(self) -> StreamConsumer:
        return await self.streams.wake(self.definition, self._caller)


async def _stream_context(
    name: str,
    request: Request,
    caller: AnyCaller,
    streams: Annotated[StreamManager, provided(StreamManager)],
    peers: Annotated[Peers, provided(Peers)],
) -> StreamContext:
    return StreamContext(await streams.find(name, caller), request, caller, streams, peers)


CurrentStream = Annotated[StreamContext, Depends(_stream_context)]


async def known_columns(
    definition: Definition[Stream], streams: StreamManager, storage: Storage
) -> list[StreamColumn]:
    """Without waking the stream."""
    if definition.document.columns is not None:
        return definition.document.columns
    if consumer := streams.consumer_of(definition):
        return consumer.snapshot.columns or []
    inferred = await storage.inferred(origin_of(definition))
    return inferred.columns if inferred else []
