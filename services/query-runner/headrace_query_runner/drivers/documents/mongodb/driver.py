"""The MongoDB driver."""

import asyncio
import importlib

from headrace_query_runner.drivers.base import DriverMetadata, Query, Values
from headrace_query_runner.drivers.documents.mongodb.query import (
    MongoQuery,
    marked,
    pipeline_of,
    with_literals,
)
from headrace_query_runner.drivers.documents.queries import Filler, parsed
from headrace_query_runner.drivers.network.driver import HostDriver, PooledSession
from headrace_shared.core.errors import Invalid
from headrace_shared.models.connections.stores import MongoConnection
from headrace_shared.models.sources.parameters import PLACEHOLDER
from headrace_shared.sql.binding.statements import Statement


class MongoDriver(HostDriver[MongoConnection]):
    metadata = DriverMetadata(
        "MongoDB",
        "not_relational",
        "server",
        module="pymongo",
        extra="mongodb",
        limits=(
            "The schema comes from each collection's first 100 documents.",
            "It runs no JavaScript (`$where`, `$function`, `$accumulator`).",
        ),
    )
    query_model = MongoQuery

    def prepare(self, connection: MongoConnection, query: Query, values: Values) -> Statement:
        given, filler = parsed(MongoQuery, query), Filler(marked(values))
        if PLACEHOLDER.search(given.collection):
            raise Invalid.at("query.collection", "A parameter cannot name a collection.")
        stages = [
            {name: with_literals(x) if name == "$project" else x for name, x in stage.items()}
            for stage in given.pipeline
        ]
        statement = filler.statement(
            given,
            filter=filler.document(given.filter, "filter"),
            pipeline=filler.document(stages, "pipeline"),
            projection=filler.document(with_literals(given.projection), "projection"),
            limit=filler.count(given.limit, "limit"),
        )
        pipeline_of(statement.filled, connection.named_time_zone)
        return statement

    def check_fans_out(self, connection: MongoConnection) -> None:
        if connection.discovery != "none":
            raise Invalid.at(
                "collection",
                "With `discovery`, the client connects to hosts that are not checked against "
                "`allowed_hosts`. To fan out, set it to none.",
            )

    async def dial(self, connection: MongoConnection) -> PooledSession:
        await asyncio.to_thread(importlib.import_module, "pymongo")
        from headrace_query_runner.drivers.documents.mongodb.session import open_session

        return await open_session(connection)
