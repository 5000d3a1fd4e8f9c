"""The `normalise` steps and the filters of sources and pipelines, on Arrow tables."""
