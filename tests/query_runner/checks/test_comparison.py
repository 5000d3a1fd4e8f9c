from collections import Counter, defaultdict
from datetime import UTC, date, datetime
from decimal import Decimal as D
from fractions import Fraction
from itertools import combinations
from types import SimpleNamespace

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace_query_runner.checks.rows.comparison import compare_in_parts, comparison_of
from headrace_query_runner.checks.unmatched import UnmatchedRows
from headrace_query_runner.checks.unverifiable_keys import UnverifiableKeys
from headrace_shared.models.checks.compare import Compare
from headrace_shared.rows import canonical
from headrace_shared.steps.base import StepFailed

NAN, INF = float("nan"), float("inf")


@pytest.fixture(scope="module")
def compared(in_sandbox):
    def run(sources, keys=(), values=(), unverifiable=None, max_bytes=2**24, memory_bytes=2**30):
        tables = {name: canonical(pa.table(columns))[0] for name, columns in sources.items()}
        compare, unverifiable = Compare(keys=list(keys), values=list(values)), unverifiable or {}
        limits = {"timeout_seconds": 300, "memory_bytes": memory_bytes}
        counts, rows = Counter(), UnmatchedRows(len(keys), max_bytes)

        async def collect(sandbox):
            async for part in compare_in_parts(tables, unverifiable, compare, sandbox, **limits):
                counts.update(part.counts)
                rows.add(part.rows.append_column("change", pa.nulls(len(part.rows), pa.string())))

        in_sandbox(collect)
        return SimpleNamespace(
            comparison=comparison_of(counts, is_complete=not unverifiable),
            unmatched=rows.table().drop_columns("change"),
            is_truncated=rows.is_truncated,
        )

    return run


def test_each_unmatched_key_has_its_reason_and_each_sources_values(compared):
    result = compared(
        {
            "tills": {"sku": ["a", "b", "c", "c", None], "qty": [1, 2, 3, 3, None]},
            "ledger": {"sku": [None, "a", "b", "c", "d"], "qty": [None, 1, 5, 3, 4]},
        },
        ["sku"],
        [{"column": "qty"}],
    )
    columns = ["sku", "reason", "detail", "tills.qty", "ledger.qty", "tills._rows", "ledger._rows"]
    assert result.unmatched.column_names == columns
    assert [tuple(row.values()) for row in result.unmatched.to_pylist()] == [
        ("c", "duplicate", "more than once in tills", None, 3, 2, 1),
        ("d", "missing", "not in tills", None, 4, 0, 1),
        ("b", "different", "differs in qty", 2, 5, 1, 1),
    ]
    assert result.comparison.matched == 2


@pytest.mark.parametrize(
    ("one", "other", "options", "equal"),
    [
        ([D("2.50")], [D("2.5")], {}, True),
        ([D("2.00")], [2], {}, True),
        ([D("98765432.9876543219")], [D("98765432.9876543218")], {}, False),
        ([D("1.23")], [D("1.23001")], {}, False),
        ([2**63 - 1], [-(2**63)], {"tolerance": 1}, False),
        ([0.1 + 0.2], [0.3], {}, False),
        ([0.1, 0.2], [0.3], {"aggregate": "sum", "tolerance": 1e-9}, True),
        ([1e16, 1.0, -1e16, 1.0], [1.0, 1.0, 1e16, -1e16], {"aggregate": "sum"}, True),
        ([D("1.10")], [D("1.11")], {"tolerance": 0.01}, True),
        ([D("1.10")], [D("1.11")], {"tolerance": 0.0099}, False),
        ([1.0], [1.01], {"tolerance": 0.01}, True),
        ([1234567.0], [1234567.01], {"tolerance": 0.01}, True),
        ([1.0], [1.010000001], {"tolerance": 0.01}, False),
        ([9e15], [9e15 + 1], {"tolerance": 0.01}, False),
        ([1e308], [-1e308], {"tolerance": 1}, False),
        ([0.99], [1.0], {"relative_tolerance": 0.01}, True),
        ([99], [100], {"relative_tolerance": 0.01}, True),
        ([98], [100], {"relative_tolerance": 0.01}, False),
        ([NAN], [NAN], {}, True),
        ([NAN], [1.0], {"relative_tolerance": 1}, False),
        ([INF], [1.0], {"relative_tolerance": 0.5}, False),
        ([None], [0], {"tolerance": 5}, False),
        ([2], [2.0], {}, True),
        ([True], [1], {}, True),
        ([date(2026, 1, 1)], [datetime(2026, 1, 1)], {}, True),
        ([1, 0, 0], [2, 0, 0, 0, 0, 0], {"aggregate": "avg"}, True),
        ([10**17 + 1, 10**17], [10**17], {"aggregate": "avg"}, False),
        ([1.0, 2.0], [1.5], {"aggregate": "avg"}, True),
        (["a", "a", None], [7, 8], {"aggregate": "count"}, True),
        (["a", "a", None], [0.0, -0.0], {"aggregate": "distinct"}, True),
        (["a", "b"], ["b"], {"aggregate": "max"}, True),
    ],
)
def test_values_are_compared_without_rounding(compared, one, other, options, equal):
    result = compared({"a": {"x": one}, "b": {"x": other}}, values=[{"column": "x", **options}])
    assert (result.comparison.matched, result.comparison.different) == (equal, not equal)


@pytest.mark.parametrize(
    ("one", "other", "options", "words"),
    [
        ([17], ["17"], {}, """"type": "integer"} to `normalise` of 'b'"""),
        ([0.5], [D("0.5")], {}, "float in 'a' and decimal in 'b'"),
        ([2**53 + 1], [1.0], {}, "no type holds every digit"),
        ([D(10**30)], [D("1e-20")], {}, "no type holds every digit"),
        ([datetime(2026, 1, 1)], [datetime(2026, 1, 1, tzinfo=UTC)], {}, "timestamptz in 'b'"),
        (["1"], ["1"], {"aggregate": "sum"}, "takes numbers"),
        ([[1]], [[1]], {}, "is json"),
    ],
)
def test_types_that_cannot_be_compared_are_named(compared, one, other, options, words):
    with pytest.raises(StepFailed) as failure:
        compared({"a": {"x": one}, "b": {"x": other}}, values=[{"column": "x", **options}])
    assert failure.value.code == "type_mismatch"
    assert words in failure.value.detail


def test_a_column_that_a_source_lacks_is_named_with_those_that_it_has(compared):
    with pytest.raises(StepFailed, match=r"sources\.b: .* 'sku'\. The columns are 'code', 'n'"):
        compared({"a": {"sku": [1]}, "b": {"code": [1], "n": [1]}}, ["sku"])


def test_any_name_can_be_a_key_or_a_value(compared):
    columns = {"reason": [1], 'a"; --': [1]}
    values = [{"column": 'a"; --', "aggregate": aggregate} for aggregate in ("min", "max")]
    result = compared({"a": columns, "b": columns | {'a"; --': [2]}}, ["reason"], values)
    assert result.unmatched.to_pylist()[0]["detail"] == 'differs in a"; --_min, a"; --_max'
    assert result.unmatched.column_names[:4] == ["reason_1", "reason", "detail", 'a.a"; --_min']


def test_the_counts_are_of_all_keys_when_only_some_rows_fit(compared):
    sources = {"a": {"id": pa.arange(0, 50_000)}, "b": {"id": [0]}}
    result = compared(sources, ["id"], max_bytes=2**20)
    assert (result.comparison.missing, result.comparison.matched) == (49_999, 1)
    assert result.is_truncated
    assert 0 < result.unmatched.num_rows < 49_999


def test_a_comparison_in_many_parts_has_the_same_result(compared):
    keys = [NAN, -0.0, None, *(n / 4 for n in range(1, 300))]
    sources = {
        "a": {"id": keys + keys[:5], "qty": [n % 7 for n in range(len(keys) + 5)]},
        "b": {"id": [-NAN, 0.0, *keys[2:-9]], "qty": [n % 3 for n in range(len(keys) - 9)]},
    }
    whole, in_parts = (
        compared(sources, ["id"], [{"column": "qty"}], memory_bytes=each) for each in (2**30, 2**14)
    )
    assert (whole.comparison.duplicate_keys, whole.comparison.missing) == (5, 9)
    assert in_parts.comparison == whole.comparison
    assert repr(in_parts.unmatched.to_pylist()) == repr(whole.unmatched.to_pylist())


HOSTS = ["h1", "h2", None]
ROWS = st.lists(
    st.tuples(
        st.sampled_from(HOSTS),
        st.sampled_from([1, 2, None]),
        st.sampled_from([None, 0, 10, 15, 30]),
    ),
    max_size=9,
)
AGGREGATES = {
    None: lambda values: values[0],
    "sum": sum,
    "min": min,
    "max": max,
    "avg": lambda values: sum(values) / len(values),
    "count": len,
    "distinct": lambda values: len(set(values)),
}


@st.composite
def sources(draw):
    """Variations on one table, each with its missing hosts: none, some, or "any"."""
    common, made = draw(ROWS), {}
    for name in "abc"[: draw(st.integers(2, 3))]:
        rows = common[draw(st.integers(0, 2)) :] + draw(ROWS)[:2]
        absent_hosts = draw(st.sampled_from([[], [], ["h1"], ["h2", None], "any"]))
        made[name] = (rows, absent_hosts, draw(st.booleans()))
    return made


def naive_reasons(made, aggregate, tolerance, relative):
    amounts = defaultdict(lambda: {name: [] for name in made})
    for name, (rows, _, _) in made.items():
        for host, sku, tenths in rows:
            amounts[host, sku][name].append(None if tenths is None else Fraction(tenths, 10))

    def value(given):
        present = [amount for amount in given if amount is not None]
        counts = aggregate in ("count", "distinct")
        return AGGREGATES[aggregate](present) if present or counts else None

    def differ(a, b):
        if a is None or b is None:
            return a != b
        return abs(a - b) > max(Fraction(tolerance), Fraction(relative) * max(abs(a), abs(b)))

    def reason(of, sure, standing):
        if aggregate is None and any(len(of[name]) > 1 for name in standing):
            return "duplicate"
        if any(of[name] for name in standing) and not all(of[name] for name in sure):
            return "missing"
        values = [value(of[name]) for name in sure if of[name]]
        return "different" if any(differ(*pair) for pair in combinations(values, 2)) else None

    reasons = {}
    for (host, sku), of in amounts.items():
        sure = [name for name, (_, out, _) in made.items() if out != "any" and host not in out]
        standing = [
            name for name, (_, _, rows_are_valid) in made.items() if rows_are_valid or name in sure
        ]
        in_doubt = "unknown" if reason(of, made, made) else "matched"
        reasons[host, sku] = reason(of, sure, standing) or in_doubt
    return reasons


@pytest.mark.slow
@settings(max_examples=120)
@given(
    sources(),
    st.sampled_from(list(AGGREGATES)),
    st.sampled_from(["0", "0", "0.5", "1"]),
    st.sampled_from(["0", "0", "0.5"]),
)
def test_it_agrees_with_a_naive_comparison(compared, made, aggregate, tolerance, relative):
    tables, unverifiable = {}, {}
    for scale, (name, (rows, absent_hosts, rows_are_valid)) in enumerate(made.items(), start=1):
        amounts = [None if row[2] is None else D(row[2]) / 10 for row in rows]
        tables[name] = {
            "host": pa.array([row[0] for row in rows], pa.string()),
            "sku": pa.array([row[1] for row in rows], pa.int64()),
            "amount": pa.array(amounts, pa.decimal128(38, scale)),
        }
        if absent_hosts == "any":
            unverifiable[name] = UnverifiableKeys(rows_are_valid=rows_are_valid)
        elif absent_hosts:
            unverifiable[name] = UnverifiableKeys(
                "host", pa.chunked_array([absent_hosts]), rows_are_valid
            )
    value = {"tolerance": float(tolerance), "relative_tolerance": float(relative)}

    result = compared(
        tables,
        ["host", "sku"],
        [{"column": "amount", "aggregate": aggregate, **value}],
        unverifiable,
    )

    expected = naive_reasons(made, aggregate, tolerance, relative)
    found = [((row["host"], row["sku"]), row["reason"]) for row in result.unmatched.to_pylist()]
    assert Counter(found) == Counter(item for item in expected.items() if item[1] != "matched")
    counts = Counter(expected.values())
    certain = counts["duplicate"] + counts["missing"] + counts["different"]
    assert result.comparison.model_dump(exclude_none=True) == {
        "verdict": "mismatch" if certain else "inconclusive" if unverifiable else "match",
        "duplicate_keys": counts["duplicate"],
        **{reason: counts[reason] for reason in ("matched", "different", "missing", "unknown")},
    }
