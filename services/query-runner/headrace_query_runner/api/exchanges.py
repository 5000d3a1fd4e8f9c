"""What a run asked an HTTP API, and what came back."""

from fastapi import Request, Response

from headrace_query_runner.api.runs import Finder, OtherReplicas
from headrace_shared.core.errors import Forbidden, Gone, NotFound
from headrace_shared.http.routing import AnyCaller, public_router, refusals
from headrace_shared.models.runs import Exchanges

router = public_router("runs")


@router.get(
    "/runs/{id}/exchanges", response_model=Exchanges, responses=refusals(NotFound, Forbidden, Gone)
)
async def get_run_exchanges(
    id: str,
    request: Request,
    caller: AnyCaller,
    finder: Finder,
    peers: OtherReplicas,
) -> Exchanges | Response:
    """The requests of a REST or GraphQL run and their replies, while the run is in memory."""
    found = await finder.find(id, caller)
    if found.replica_url:
        return await peers.forward_to_replica(request, found.replica_url)
    if found.live is None:
        raise Gone("This run has left memory, and replies are never stored.", code="rows_gone")
    if not found.reader.may_query(found.connection_ids):
        raise Forbidden(
            "A raw reply holds what its source leaves out, so reading it needs `query` on the "
            "connection."
        )
    return found.live.exchanges.shown()
