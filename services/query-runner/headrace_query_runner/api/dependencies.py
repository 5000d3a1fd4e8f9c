"""The components from `app.py` that several routes take as parameters."""

from typing import Annotated

from headrace_query_runner.runs.lifecycle import Runs
from headrace_query_runner.runs.readers.access import RunFinder
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_shared.clients.catalog import CatalogClient
from headrace_shared.clients.peers import Peers
from headrace_shared.http.routing import provided

Catalog = Annotated[CatalogClient, provided(CatalogClient)]
Finder = Annotated[RunFinder, provided(RunFinder)]
LocalRuns = Annotated[Runs, provided(Runs)]
PeerClient = Annotated[Peers, provided(Peers)]
Settings = Annotated[QueryRunnerSettings, provided(QueryRunnerSettings)]
