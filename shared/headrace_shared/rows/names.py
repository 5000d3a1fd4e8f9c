"""Makes column names unique."""

from collections.abc import Iterable


def distinct_names(names: Iterable[str], reserved: Iterable[str] = ()) -> list[str]:
    """Number each repeated or reserved name: `x, x_1, x` gives `x, x_1, x_2`.

    The first column with a name keeps it. Names that differ only in case count as repeats,
    because DuckDB cannot tell them apart. A column with no name is named for its position.
    """
    given = list(names)
    used = {name.lower() for name in reserved}
    taken = used | {name.lower() for name in given}
    last_number: dict[str, int] = {}
    distinct = []
    for position, name in enumerate(given, start=1):
        candidate = name
        if not name or name.lower() in used:
            candidate = stem = name or f"column_{position}"
            while candidate.lower() in taken:
                number = last_number[stem.lower()] = last_number.get(stem.lower(), 0) + 1
                candidate = f"{stem}_{number}"
        used.add(candidate.lower())
        taken.add(candidate.lower())
        distinct.append(candidate)
    return distinct
