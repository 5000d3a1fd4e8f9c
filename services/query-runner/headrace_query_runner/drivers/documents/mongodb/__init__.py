"""MongoDB: a filter or an aggregation pipeline on one collection."""

from headrace_query_runner.drivers.documents.mongodb.driver import MongoDriver

__all__ = ["MongoDriver"]
