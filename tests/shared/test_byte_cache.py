from hypothesis import given
from hypothesis import strategies as st

from headrace_shared.core.byte_cache import ByteCache

CAP = 100


@given(st.lists(st.tuples(st.integers(0, 5), st.none() | st.integers(1, 120))))
def test_it_holds_the_latest_used_that_fit(moves):
    cache, expected = ByteCache(CAP), {}

    for key, nbytes in moves:
        known = expected.pop(key, None)
        if nbytes is None:
            assert cache.get(key) == known
        else:
            cache.put(key, nbytes, nbytes)
        if (size := nbytes or known) and size <= CAP:
            expected[key] = size
        while sum(expected.values()) > CAP:
            del expected[next(iter(expected))]

    cache.keep_only({0, 1, 2})
    assert [cache.get(key) for key in range(6)] == [*map(expected.get, range(3)), None, None, None]
