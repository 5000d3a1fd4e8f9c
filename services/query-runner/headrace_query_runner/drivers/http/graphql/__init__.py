"""GraphQL over HTTP."""

from headrace_query_runner.drivers.http.graphql.driver import GraphqlDriver

__all__ = ["GraphqlDriver"]
