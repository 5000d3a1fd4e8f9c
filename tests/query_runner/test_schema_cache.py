from datetime import UTC, datetime

from pydantic import SecretStr

from headrace_query_runner.fetch.schemas.cache import LOCAL_CACHE_BYTES, CachedSchema, SchemaCache
from headrace_shared.models.results import TableSchema
from tests.support.cancelling import ends_wherever_it_is_cancelled


async def test_the_schema_read_longest_ago_leaves_when_they_do_not_all_fit():
    now, cache = datetime.now(UTC), SchemaCache(None)
    table = TableSchema(name="x" * (LOCAL_CACHE_BYTES // 3), columns=[])
    copy = CachedSchema(tables=[table], refreshed_at=now, tried_at=now)

    await cache.put("read again", copy)
    await cache.put("forgotten", copy)
    await cache.get("read again")
    await cache.put("latest", copy)

    kept = [await cache.get(key) == copy for key in ("read again", "forgotten", "latest")]
    assert kept == [True, False, True]


async def test_a_call_to_redis_ends_when_it_is_cancelled(redis_server, name):
    cache = SchemaCache(SecretStr(redis_server.url))

    async def read_for_ever():
        while True:
            await cache.get(name)

    await ends_wherever_it_is_cancelled(read_for_ever)
    await cache.close()
