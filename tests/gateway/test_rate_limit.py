import pytest

from headrace_gateway.auth import rate_limit
from headrace_gateway.auth.rate_limit import RateLimit
from headrace_shared.core.background import running
from headrace_shared.core.errors import TooManyRequests
from tests.support.cancelling import ends_wherever_it_is_cancelled
from tests.support.waiting import eventually_async


def test_each_user_has_a_limit_of_their_own_each_minute():
    now = 75
    limit = RateLimit(2, lambda: now)
    for user in ("a", "a", "b"):
        limit.admit(user)
    with pytest.raises(TooManyRequests) as refusal:
        limit.admit("a")
    assert refusal.value.retry_after_seconds == 45

    now = 120
    limit.admit("a")


async def test_replicas_count_together_through_redis(redis_server, name, monkeypatch):
    monkeypatch.setattr(rate_limit, "SYNC_EVERY_SECONDS", 0.01)
    first, second = RateLimit(10_000, lambda: 0), RateLimit(10_000, lambda: 0)
    for _ in range(9_999):
        first.admit(name)

    def second_refuses():
        try:
            second.admit(name)
        except TooManyRequests:
            return True

    async with running(first.sync_counts(redis_server.url), second.sync_counts(redis_server.url)):
        await eventually_async(second_refuses)


async def test_trading_counts_ends_when_it_is_cancelled(redis_server, monkeypatch):
    monkeypatch.setattr(rate_limit, "SYNC_EVERY_SECONDS", 0)
    await ends_wherever_it_is_cancelled(lambda: RateLimit(1).sync_counts(redis_server.url))
