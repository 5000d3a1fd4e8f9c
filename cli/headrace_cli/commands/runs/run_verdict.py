"""Shows a check's result: what it compared, what has changed, and its verdict."""

from typing import Any

from headrace_cli.commands.runs.run_report import Run
from headrace_cli.terminal import Exit, inform, messages, plain

MAX_VALUE_COLUMNS_SHOWN = 3

_EXIT_BY_VERDICT = {
    "match": Exit.SUCCESS,
    "mismatch": Exit.MISMATCH,
    "inconclusive": Exit.INCOMPLETE,
}


def print_verdict(run: Run) -> Exit:
    for line in filter(None, [compared_line(run), changes_line(run)]):
        messages().print(plain(line))
    messages().print(plain(verdict_line(run), "bold"))
    return _EXIT_BY_VERDICT[run["comparison"]["verdict"]]


def verdict_line(run: Run) -> str:
    comparison = run["comparison"]
    if _is_alert(run):
        rows = "{matched:,} passed, {different:,} failed, {unknown:,} unknown".format(**comparison)
        too_few = ", too few rows" if comparison["missing"] else ""
        return f"{comparison['verdict']}: {rows}{too_few}"
    counted = ("matched", "different", "missing", "unknown", "duplicate_keys")
    return f"{comparison['verdict']}: {_counts(comparison, *counted)}"


def compared_line(run: Run) -> str | None:
    comparison = run["comparison"]
    if comparison["columns"] is None:
        return None
    columns, keys = ", ".join(comparison["columns"]), ", ".join(comparison["keys"])
    if _is_alert(run):
        return f"Tested {columns} in each row" if columns else None
    what = f"Compared {columns or 'only the keys'}" + (f" by {keys}" if keys else "")
    return f"{what} · method: {comparison['method']} · {comparison['rows_fetched']:,} rows fetched"


def changes_line(run: Run) -> str | None:
    """Only a saved check remembers its last run."""
    comparison, changes = run["comparison"], ("new", "persisting", "resolved", "accepted")
    if not (run["check"] and any(comparison[each] for each in changes)):
        return None
    return f"{'Failures' if _is_alert(run) else 'Differences'}: {_counts(comparison, *changes)}"


def for_the_screen(run: Run, page: dict[str, Any]) -> dict[str, Any]:
    """A page of a comparison's rows, without the columns that would only crowd the table."""
    names = [column["name"] for column in page["columns"]]
    hidden = {len(names) - 1} if not run["check"] and names[-1] == "change" else set()
    compared = run["comparison"]["columns"] or []
    if len(compared) > MAX_VALUE_COLUMNS_SHOWN and not _is_alert(run):
        different = [row for row in page["rows"] if row[names.index("reason")] == "different"]
        agreeing = []
        for column in compared:
            group = [names.index(n) for s in run["source_runs"] if (n := f"{s}.{column}") in names]
            if group and all(row[at] == row[group[0]] for row in different for at in group):
                hidden.update(group)
                agreeing.append(column)
        if agreeing and page["rows"]:
            inform(f"Not shown, as no row here differs in them: {', '.join(agreeing)}.")
    shown = [at for at in range(len(names)) if at not in hidden]
    return {
        "columns": [page["columns"][at] for at in shown],
        "rows": [[row[at] for at in shown] for row in page["rows"]],
    }


def _is_alert(run: Run) -> bool:
    """A check with a verdict and one source has an `expect`."""
    return len(run["source_runs"]) == 1


def _counts(comparison: dict[str, Any], *keys: str) -> str:
    """Leaves out a count that is null. A warning then says why."""
    known = [key for key in keys if comparison[key] is not None]
    return ", ".join(f"{comparison[key]:,} {key.replace('_', ' ')}" for key in known)
