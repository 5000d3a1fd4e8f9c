from collections import Counter

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from headrace_query_runner.checks.checksums.buckets import (
    CHECKSUM_MODULUS,
    Totals,
    plan_fetch,
    zeros,
)

ROWS = st.lists(st.tuples(st.integers(0, 20), st.integers(0, 2)), max_size=25)


def bucket_of(key):
    return key % 8


def row_hash(row):
    return hash(row) % CHECKSUM_MODULUS


def totals_of(rows, hosts):
    """As if the rows were spread over that many hosts."""
    totals = Totals()
    for own in (rows[host::hosts] for host in range(hosts)):
        buckets = sorted({bucket_of(key) for key, _ in own})
        hashes = [[row_hash(row) for row in own if bucket_of(row[0]) == n] for n in buckets]
        sums = [sum(each) % CHECKSUM_MODULUS for each in hashes]
        columns = [buckets, list(map(len, hashes)), sums, [0] * len(buckets)]
        totals.add(pa.table([pa.array(each, pa.int64()) for each in columns], names=list("abcd")))
    return totals


@given(ROWS, ROWS, ROWS, st.booleans(), st.integers(1, 20))
def test_each_key_is_fetched_once_or_certainly_matches(both, one, other, allows_repeats, limit):
    one, other = both + one[:2], other[:2] + both[::-1]
    repeats = zeros()
    for key, count in Counter(key for key, _ in one).items():
        repeats[bucket_of(key)] += count - 1
    sides = [totals_of(one, hosts=1), totals_of(other, hosts=3)]
    plan = plan_fetch(
        sides, repeats, allows_repeats=allows_repeats, bytes_per_row=1, bytes_per_round=limit
    )

    def is_matched(key):
        own, theirs = (sorted(row for row in rows if row[0] == key) for rows in (one, other))
        return own == theirs and (allows_repeats or len(own) == 1)

    keys = {key for key, _ in one + other}
    fetched = [bucket for buckets in plan.rounds for bucket in buckets]
    assert sorted(fetched) == sorted({bucket_of(key) for key in keys if not is_matched(key)})
    assert plan.matched == sum(bucket_of(key) not in fetched for key in keys)
    for buckets in plan.rounds:
        size = sum(bucket_of(key) in buckets for key, _ in one + other)
        assert size <= limit or len(buckets) == 1


def test_every_row_is_fetched_if_the_repeats_are_not_known():
    sides = [totals_of([(1, 0), (2, 0)], hosts=1)] * 2
    plan = plan_fetch(sides, None, allows_repeats=True, bytes_per_row=1, bytes_per_round=9)
    assert (plan.rounds, plan.matched) == ([[1, 2]], 0)
