"""OpenSearch and Elasticsearch, by the search and scroll APIs that they share."""

from headrace_query_runner.drivers.http.opensearch.driver import (
    ElasticsearchDriver,
    OpenSearchDriver,
)

__all__ = ["ElasticsearchDriver", "OpenSearchDriver"]
