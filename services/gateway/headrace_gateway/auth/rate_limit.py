"""Each user's requests in the current minute, counted across replicas when there is a Redis.

No request waits for Redis. Each replica counts locally and syncs once a second, so a user can
exceed the limit by a second's requests. Without Redis, each replica enforces the limit alone.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable

import structlog

from headrace_shared.core.errors import TooManyRequests

SYNC_EVERY_SECONDS = 1.0
REDIS_TIMEOUT_SECONDS = 5

log = structlog.get_logger()


class RateLimit:
    refusal = (
        "You have made {:,} requests this minute. Wait, or ask an admin to raise "
        "HEADRACE_REQUESTS_PER_MINUTE."
    )

    def __init__(self, per_minute: int, clock: Callable[[], float] = time.time) -> None:
        self._per_minute = per_minute
        self._clock = clock
        self._minute = 0
        self._counted: Counter[str] = Counter()
        self._unreported: Counter[str] = Counter()

    def admit(self, user: str) -> None:
        minute, second = divmod(int(self._clock()), 60)
        if minute != self._minute:
            self._minute, self._counted, self._unreported = minute, Counter(), Counter()
        if self._counted[user] >= self._per_minute:
            raise TooManyRequests(
                self.refusal.format(self._per_minute),
                code="rate_limited",
                retry_after_seconds=60 - second,
            )
        self._counted[user] += 1
        self._unreported[user] += 1

    async def sync_counts(self, redis_url: str) -> None:
        from redis.asyncio import Redis, RedisError

        # With a timeout of its own, the client can swallow a cancellation in Python 3.11.
        async with Redis.from_url(redis_url, socket_timeout=None) as redis:
            while True:
                await asyncio.sleep(SYNC_EVERY_SECONDS)
                minute, counted, reported = self._minute, self._counted, self._unreported
                self._unreported = Counter()
                users, pipeline = list(counted), redis.pipeline(transaction=False)
                for user in users:
                    pipeline.hincrby(f"headrace:requests:{minute}", user, reported[user])
                pipeline.expire(f"headrace:requests:{minute}", 120)
                try:
                    async with asyncio.timeout(REDIS_TIMEOUT_SECONDS):
                        totals = await pipeline.execute()
                except (RedisError, OSError) as error:
                    log.debug("redis_unavailable", cause=type(error).__name__)
                    continue
                for user, total in zip(users, totals, strict=False):
                    counted[user] = max(counted[user], total + self._unreported[user])


class SignInLimit(RateLimit):
    """Counts by address, and on each replica alone. It keeps a flood from reaching the provider."""

    refusal = (
        "Your address has made {:,} sign-in requests this minute. Wait, or ask an admin to raise "
        "HEADRACE_SIGN_INS_PER_MINUTE."
    )
