"""The routes under `/v1/pipelines/{name}`, and `/v1/previews`. The catalog serves the definition itself."""
