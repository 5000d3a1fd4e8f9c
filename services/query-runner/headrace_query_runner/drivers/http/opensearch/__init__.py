"""OpenSearch and Elasticsearch, through their common search and scroll APIs."""
