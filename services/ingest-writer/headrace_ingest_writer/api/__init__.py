"""The routes under `/v1/pipelines/{name}`. The catalog serves the definition itself."""
