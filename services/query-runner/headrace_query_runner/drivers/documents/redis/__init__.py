"""Redis: one command that only reads, or the values of all the keys that match a pattern."""

from headrace_query_runner.drivers.documents.redis.driver import RedisDriver

__all__ = ["RedisDriver"]
