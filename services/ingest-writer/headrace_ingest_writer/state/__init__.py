"""The ingest writer's tables, and transactions on them."""
