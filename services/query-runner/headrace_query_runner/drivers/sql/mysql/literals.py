"""MySQL's text protocol has no bound values, so each is written as a literal."""

from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal

from headrace_shared.sql.binding.statements import Statement
from headrace_shared.sql.scanner import Syntax

Literal = Callable[[object], str]

_ESCAPES = str.maketrans({"'": "''", "\\": "\\\\"})


def with_literals(statement: Statement, syntax: Syntax, literal: Literal) -> str:
    literals = (f"{literal(each.value)} " for each in statement.values)
    parts = []
    for kind, text in syntax.scan(str(statement.query)):
        first, *others = text.split("?") if kind == "code" else [text]
        parts += [first, *(next(literals) + other for other in others)]
    return "".join(parts)


def native(value: object) -> str:
    """Text goes as hex, which no sql_mode can misread."""
    match value:
        case None:
            return "null"
        case str():
            return f"_utf8mb4 0x{value.encode().hex()}" if value else "''"
        case datetime():
            return f"timestamp '{_local_text(value)}'"
        case date():
            return f"date '{value}'"
        case Decimal():
            return f"{value:f}"
        case float():
            return f"{value:.17e}"
        case _:
            return str(value)


def plain(datetime_type: str) -> Literal:
    """For a server with no hex strings. A doubled quote is safe in every sql_mode."""

    def literal(value: object) -> str:
        match value:
            case str():
                return f"('{value.translate(_ESCAPES)}')"  # or it would join an adjacent string
            case datetime():
                return f"cast('{_local_text(value)}' as {datetime_type})"
            case date():
                return f"cast('{value}' as date)"
            case _:
                return native(value)

    return literal


def _local_text(moment: datetime) -> str:
    return moment.replace(tzinfo=None).isoformat(" ")
