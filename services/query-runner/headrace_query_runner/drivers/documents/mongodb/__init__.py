"""MongoDB: a filter or an aggregation pipeline on one collection."""
