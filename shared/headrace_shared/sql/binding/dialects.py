"""How each kind of SQL quotes its text and marks a bound value."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from headrace_shared.sql.binding.statements import Value
from headrace_shared.sql.scanner import Syntax, quoted

ANSI = Syntax()


@dataclass(frozen=True)
class Slot:
    """One occurrence of a bound value in a statement."""

    position: int
    """Counted from 1."""
    value: Value
    is_compared: bool
    """It is an operand of a comparison or of `in`, so the other operand has a type."""


@dataclass(frozen=True)
class Dialect:
    syntax: Syntax = ANSI
    marker: Callable[[Slot], str] = lambda _: "?"
    is_numbered: bool = False
    """A name that is used twice then gets the same marker, which `group by` needs."""
    own_markers: str | None = r"\?"
    """Matches the database's own placeholders. In a user's SQL they would capture bound values."""
    no_rows: str = "select null where 1 = 0"
    """What an empty list becomes inside `in (…)`. It may hold `{typed_null}`."""
    binds_arrays: bool = False
    """A list can be one value: in `any(…)`, and in `in (…)` when it is empty or long."""
    infers_text_type: bool = False
    """Text that is compared takes the other side's type, as a literal would."""
    concatenation: str = "'%' || {{ name }} || '%'"
    interval: str = "{{ name }} * interval '1' day"
    reads: tuple[str, ...] = ("select", "with")
    """The keywords that a query may start with."""


_POSTGRES_SYNTAX = Syntax(
    string="|".join(
        [
            r"(?<![\w$])[eE]" + quoted("'", backslash_escapes=True),
            quoted("'"),
            r"(?<![\w$])(?P<tag>\$(?:[^\W\d]\w*+)?\$).*?(?:(?P=tag)|\Z)",
        ]
    ),
    line_comment=r"--[^\r\n]*",
    comments_nest=True,
)


def postgres_marker(slot: Slot) -> str:
    """Casts to the value's type as a literal: `current_date - 7` needs an int4."""
    kind, value = slot.value.type, slot.value.value
    items = value if isinstance(value, tuple) else (value,)
    if kind == "text" and slot.is_compared:
        return f"(${slot.position})"  # takes the other side's type, which may be an enum or a uuid
    if kind == "integer":
        name = "int4" if all(abs(item or 0) < 2**31 for item in items) else "int8"
    elif any(isinstance(item, datetime) and item.tzinfo for item in items):
        name = "timestamptz"
    else:
        name = "float8" if kind == "float" else kind
    return f"(${slot.position}::{name}{'[]' if isinstance(value, tuple) else ''})"


def _duckdb_marker(slot: Slot) -> str:
    if slot.value.value is not None or slot.value.type == "text":
        return f"${slot.position}"
    return f"(${slot.position}::{'double' if slot.value.type == 'float' else slot.value.type})"


POSTGRES = Dialect(
    syntax=_POSTGRES_SYNTAX,
    marker=postgres_marker,
    is_numbered=True,
    own_markers=r"(?<![\w$])\$\d+",
    binds_arrays=True,
    infers_text_type=True,
    reads=("select", "with", "values", "table", "show", "explain"),
)
DUCKDB = Dialect(
    syntax=_POSTGRES_SYNTAX,
    marker=_duckdb_marker,
    is_numbered=True,
    own_markers=r"(?<![\w$])\$\w+|\?",
    reads=(
        *("select", "with", "from", "values", "pivot", "unpivot"),
        *("describe", "summarize", "show", "explain"),
    ),
)
MYSQL = Dialect(
    syntax=Syntax(
        string=quoted("'", backslash_escapes=True) + "|" + quoted('"', backslash_escapes=True),
        name=quoted("`"),
        line_comment=r"(?:#|--(?![^\x00- ]))[^\n]*",
        block_comment_start=r"/\*(?!M?!)",  # the server runs the text inside /*! */
    ),
    no_rows="select null from dual where 1 = 0",
    concatenation="concat('%', {{ name }}, '%')",
    interval="interval {{ name }} day",
    reads=("select", "with", "values", "table", "show", "explain", "describe", "desc"),
)
SQLITE = Dialect(
    syntax=Syntax(name="|".join([quoted('"'), quoted("`"), r"\[[^\]]*+\]?"])),
    marker=lambda slot: "cast(? as numeric)" if slot.value.type == "decimal" else "?",
    own_markers=r"\?|(?<![\w$:])[:@$]\w+",
    reads=("select", "with", "values", "explain", "pragma"),
)
