"""Runs one comparison by rows and by checksums."""

from tests.support.api import succeeded


def compared(api, sources, options=None, **compare):
    check = {"sources": sources, "compare": {"values": "all", **compare}}
    return succeeded(api.post("/v1/runs", json={"check": check, **(options or {})}))


def result_of(run):
    """All that must not depend on the method."""
    comparison = run["comparison"] | {"method": None, "rows_fetched": None}
    hosts = [(host["source"], host["host"], host["outcome"]) for host in run["hosts"]]
    fields = ("status", "error", "complete", "incomplete_reasons", "columns", "rows")
    return {"comparison": comparison, "hosts": hosts} | {name: run[name] for name in fields}


def by_both_methods(api, sources, options=None, **compare):
    """Gives the run by checksums, which must have the same result as the run by rows."""
    by_rows, by_checksums = (
        compared(api, sources, options, method=method, **compare)
        for method in ("rows", "checksums")
    )
    assert result_of(by_checksums) == result_of(by_rows)
    if not by_rows["error"]:
        assert by_rows["comparison"]["method"] == "rows"
        assert by_checksums["comparison"]["method"] == "checksums"
    return by_checksums


def counts(run):
    names = ("different", "missing", "duplicate_keys", "unknown")
    return {name: run["comparison"][name] for name in names if run["comparison"][name]}
