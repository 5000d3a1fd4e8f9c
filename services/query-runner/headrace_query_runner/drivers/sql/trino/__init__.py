"""Trino, by its HTTP protocol: https://trino.io/docs/current/develop/client-protocol.html"""

from headrace_query_runner.drivers.sql.trino.driver import TrinoDriver

__all__ = ["TrinoDriver"]
