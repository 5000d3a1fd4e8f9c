"""The cache of schemas: in this process, and in Redis for the other replicas."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import TYPE_CHECKING, Any

import structlog
from pydantic import BaseModel, SecretStr

from headrace_shared.core.byte_cache import ByteCache
from headrace_shared.core.settings import MB
from headrace_shared.models.results import Failure, TableSchema

if TYPE_CHECKING:
    from redis.asyncio import Redis

KEY_PREFIX = "headrace:schema:"
KEPT_SECONDS = 7 * 86_400
LOCAL_CACHE_BYTES = 32 * MB
REDIS_TIMEOUT_SECONDS = 1

log = structlog.get_logger()


class CachedSchema(BaseModel):
    tables: list[TableSchema]
    refreshed_at: datetime
    tried_at: datetime
    error: Failure | None = None


class SchemaCache:
    """Without Redis, or while it is down, each replica uses its local cache."""

    def __init__(self, redis_url: SecretStr | None) -> None:
        self._local = ByteCache[str](LOCAL_CACHE_BYTES)  # as JSON, a fraction of the objects' size
        self._redis: Redis | None = None
        if redis_url:
            from redis import asyncio as redis

            # With a timeout of its own, the client can swallow a cancellation in Python 3.11.
            self._redis = redis.Redis.from_url(redis_url.get_secret_value(), socket_timeout=None)

    async def get(self, key: str) -> CachedSchema | None:
        shared = await self._try_redis(lambda redis: redis.get(KEY_PREFIX + key))
        copies = map(CachedSchema.model_validate_json, filter(None, [self._local.get(key), shared]))
        return max(copies, key=lambda schema: schema.tried_at, default=None)

    async def put(self, key: str, schema: CachedSchema) -> None:
        text = schema.model_dump_json()
        self._local.put(key, text, len(text))
        await self._try_redis(lambda redis: redis.set(KEY_PREFIX + key, text, KEPT_SECONDS))

    async def claim(self, key: str, seconds: float) -> bool:
        """True for only one of the replicas that ask within that time."""
        claim, ms = f"headrace:schema-renewal:{key}", max(round(seconds * 1000), 1)
        won = await self._try_redis(
            lambda redis: redis.set(claim, 1, px=ms, nx=True), otherwise=True
        )
        return bool(won)

    def keep_only(self, keys: set[str]) -> None:
        self._local.keep_only(keys)

    async def close(self) -> None:
        await self._try_redis(lambda redis: redis.aclose())

    async def _try_redis(
        self, command: Callable[["Redis"], Awaitable[Any]], *, otherwise: Any = None
    ) -> Any:
        if self._redis is None:
            return otherwise
        from redis import RedisError

        try:
            async with asyncio.timeout(REDIS_TIMEOUT_SECONDS):
                return await command(self._redis)
        except (RedisError, OSError) as error:
            log.debug("redis_unavailable", cause=type(error).__name__)
            return otherwise
