"""The routes of previews and of each pipeline. The catalog serves the definition itself."""
