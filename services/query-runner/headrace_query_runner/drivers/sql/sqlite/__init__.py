"""SQLite files under the files folder."""

from headrace_query_runner.drivers.sql.sqlite.driver import SqliteDriver

__all__ = ["SqliteDriver"]
