"""The routes under `/runs`: `start` starts a run, and `read` has the rest."""
