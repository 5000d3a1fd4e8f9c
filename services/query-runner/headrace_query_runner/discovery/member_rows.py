"""A member query's rows as members. An unusable row is a failed member, and is never dropped."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal, InvalidOperation

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter, ValidationError

from headrace_query_runner.fetch.failures import RunFailed
from headrace_shared.core.notices import Code, Notice, name_hosts
from headrace_shared.models.base import Label
from headrace_shared.models.internal.resolved import ResolvedMember
from headrace_shared.models.results import NUMBERS, Failure
from headrace_shared.models.sources.members import Member, Tags
from headrace_shared.rows import as_text, type_name

ADDRESS_COLUMNS = ("host", "port", "database", "schema", "connection")

_SECRET_NAME = re.compile(
    r"passw(?:or)?d|passphrase|credential|(?:private|api|access)[\W_]?key"
    r"|(?<![a-z])(?:pass|pwd?|secret|token)(?![a-z])",
    re.IGNORECASE,
)
_PASSWORD = re.compile(r"^[^:]*:.*@|(?:password|pwd)\s*=", re.IGNORECASE)  # in a connection string
_LABEL: TypeAdapter[str] = TypeAdapter(Label)
_BOOLEANS = {"true": "1", "false": "0"}  # as MySQL and SQLite give them


def without_secrets(rows: pa.Table) -> tuple[pa.Table, list[Notice]]:
    secret = list(filter(_SECRET_NAME.search, rows.column_names))
    text = (
        f"{name_hosts(secret)} was left out, as rows never supply a password. Put each member's "
        "in its connection's `logins`."
    )
    return rows.drop_columns(secret), [Notice(Code.SECRET_COLUMN, text)] if secret else []


def selected_rows(rows: pa.Table, where: Sequence[Tags]) -> pa.Table:
    """The members' columns of the rows that match, and each row's `number`. Raises `RunFailed`."""
    if not rows.num_rows:  # its columns may be unknown
        return pa.table({})
    columns = {name.lower(): rows[name] for name in rows.column_names}
    used = ("label", *ADDRESS_COLUMNS, *(tag.lower() for tags in where for tag in tags))
    # Every driver numbers a repeated name, so this is all that shows of one.
    if name := next((name for name in used if {name, f"{name}_1"} <= columns.keys()), None):
        raise _unusable(
            f"It has both '{name}' and '{name}_1', as when two columns have one name. Leave out "
            "or rename the one that is not meant."
        )
    if columns.keys().isdisjoint(ADDRESS_COLUMNS):
        raise _unusable(
            f"It has no column named {', '.join(ADDRESS_COLUMNS[:-1])} or {ADDRESS_COLUMNS[-1]}, "
            f"only {name_hosts(columns) or 'none'}. Rename its columns with `as`."
        )
    keep = pa.repeat(True, rows.num_rows)
    for tag, wanted in (pair for tags in where for pair in tags.items()):
        if tag.lower() not in columns:
            raise _unusable(
                f"`where` has the tag '{tag}', but the query has no such column. It has "
                f"{name_hosts(columns, at_most=20)}. Select the column, or correct `where`."
            )
        keep = pc.and_(keep, _equals(columns[tag.lower()], wanted))
    positions = pc.indices_nonzero(keep)
    fields = (name for name in ("label", *ADDRESS_COLUMNS) if name in columns)
    texts = {name: _text(columns[name].take(positions)) for name in fields}
    return pa.table(texts | {"number": pc.add(positions, 1)})


def members_from(rows: pa.Table) -> list[ResolvedMember]:
    """Takes the result of `selected_rows`."""
    given = [{name: value for name, value in row.items() if value} for row in rows.to_pylist()]
    numbers = [fields.pop("number") for fields in given]
    return list(_with_distinct_labels(numbers, list(map(_member, numbers, given))))


def connection_names(members: Iterable[ResolvedMember]) -> set[str]:
    return {each.member.connection for each in members if each.member and each.member.connection}


def failing_with(
    failures: Mapping[str, Failure], members: Iterable[ResolvedMember]
) -> Iterator[ResolvedMember]:
    """`failures` has those of the connections that cannot be used."""
    for each in members:
        failure = failures.get(each.member.connection or "") if each.member else None
        yield each.model_copy(update={"member": None, "error": failure}) if failure else each


def _member(number: int, fields: Mapping[str, str]) -> ResolvedMember:
    # An address is stored as the member's label, so one with a password must not get that far.
    if field := next(
        (name for name in ADDRESS_COLUMNS if _PASSWORD.search(fields.get(name, ""))), None
    ):
        return _invalid(
            number, fields, f"has a password in its `{field}`, which belongs in `logins`"
        )
    try:
        member = Member.model_validate(fields)
        return ResolvedMember(label=member.source_label, member=member)
    except ValidationError as invalid:
        first = invalid.errors()[0]
    fault = f"has a wrong `{first['loc'][0]}`. {first['msg']}" if first["loc"] else "has no address"
    return _invalid(number, fields, fault)


def _invalid(number: int, fields: Mapping[str, str], fault: str) -> ResolvedMember:
    error = Failure(
        code="invalid_member",
        detail=f"Row {number} of the member query {fault}. Correct the row, or leave it out.",
    )
    try:
        return ResolvedMember(
            label=_LABEL.validate_python(fields.get("label")), member=None, error=error
        )
    except ValidationError:
        return ResolvedMember(label=f"row {number}", member=None, error=error, has_own_label=False)


def _with_distinct_labels(
    numbers: Sequence[int], members: Sequence[ResolvedMember]
) -> Iterator[ResolvedMember]:
    taken = {each.label for each in members if each.has_own_label}
    first_rows: dict[str, int] = {}
    for number, each in zip(numbers, members, strict=True):
        if each.has_own_label and (first := first_rows.setdefault(each.label, number)) != number:
            error = Failure(
                code="duplicate_member",
                detail=f"Rows {first} and {number} of the member query have the same label, so "
                "their rows could not be told apart. Correct one, or leave it out.",
            )
            label = f"{each.label} (row {number})"
            each = ResolvedMember(label=label, member=None, error=error, has_own_label=False)
        while not each.has_own_label and each.label in taken:
            each = each.model_copy(update={"label": f"{each.label}*"})
        yield each


def _text(column: pa.ChunkedArray) -> pa.Array:
    """Trimmed, as a `char(n)` column is padded."""
    return pc.utf8_trim_whitespace(as_text(column)).combine_chunks()


def _equals(column: pa.ChunkedArray, wanted: str) -> pa.Array:
    """Numbers and booleans are compared by value, so 17 matches a decimal's 17.00."""
    texts, matching = _text(column), [wanted]
    if type_name(column.type) in (*NUMBERS, "boolean") and (number := _number(wanted)) is not None:
        matching = [
            each for each in texts.unique().drop_null().to_pylist() if _number(each) == number
        ]
    return pc.is_in(texts, pa.array(matching, pa.string()))


def _number(text: str) -> Decimal | None:
    try:
        number = Decimal(_BOOLEANS.get(text.lower(), text))
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


def _unusable(detail: str) -> RunFailed:
    return RunFailed("invalid_member_query", f"The member query cannot list members. {detail}")
