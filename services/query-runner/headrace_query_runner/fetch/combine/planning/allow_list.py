"""What a combined query may contain. Each row that it reads must come from one member alone."""

import re

from sqlglot import exp

from headrace_query_runner.fetch.combine.engines import CannotCombine
from headrace_query_runner.fetch.combine.planning.query_text import QueryText, Span, quoted
from headrace_query_runner.fetch.union import SOURCE_COLUMN
from headrace_shared.sql.analysis.parsed import cte_query

# Built-in functions whose result depends only on their arguments, or on the clock.
_ROW_FUNCTIONS = """
    abs acos asin atan atan2 cbrt ceil ceiling cos degrees div exp floor ln log log10 log2 mod pi
    pow power radians round sign sin sqrt tan trunc truncate width_bucket
    cast coalesce convert field greatest if ifnull iif isnull least max min nullif try_cast typeof
    ascii btrim char_length character_length chr concat concat_ws contains crc32 ends_with format
    hex initcap instr lcase left length locate lower lpad ltrim md5 mid octet_length position printf
    regexp_extract regexp_like regexp_matches regexp_replace regexp_substr repeat replace reverse
    right rpad rtrim split_part starts_with strpos substr substring substring_index translate trim
    ucase upper
    adddate age convert_tz curdate date date_add date_bin date_diff date_format date_part date_sub
    date_trunc datediff datetime day dayname dayofmonth dayofweek dayofyear epoch extract
    from_unixtime hour isodow julianday last_day make_date make_interval minute month monthname now
    quarter second str_to_date strftime strptime subdate time time_bucket timestamp timestampadd
    timestampdiff timezone to_char to_date to_number to_timestamp today unix_timestamp unixepoch
    utc_date utc_timestamp week weekday weekofyear year yearweek
    array_length cardinality json_array_length json_contains json_extract json_extract_path_text
    json_extract_string json_length json_type json_typeof json_unquote json_valid json_value
    jsonb_array_length jsonb_extract_path_text jsonb_typeof
"""
_TYPES = "binary char character decimal float numeric timestamptz varchar varying"
_KEYWORDS = """
    all and any array as between by case distinct else exclude exists filter from group having ilike
    in index interval join lateral like limit materialized not offset on or regexp select then union
    using values when where xor zone
"""
_ALLOWED = {*_ROW_FUNCTIONS.split(), *_TYPES.split(), *_KEYWORDS.split()}
_TABLE_FUNCTIONS = {
    *("generate_series", "unnest", "json_each", "jsonb_each", "json_array_elements"),
    *("json_array_elements_text", "jsonb_array_elements", "jsonb_array_elements_text"),
}
_CALLED = re.compile(r'(\.\s*)?(?<![\w$"])([\w$]+|"+)\s*\(')

_ROW_CLAUSES = {"expressions", "from_", "joins", "where", "with_"}
_TOP_CLAUSES = _ROW_CLAUSES | {"distinct", "group", "having", "order", "limit", "offset"}
_CLAUSE_NAMES = {
    "group": "group by",
    "order": "order by",
    "locks": "for update",
    "operation_modifiers": "select SQL_…",
}
_REFUSED_NODES: dict[type[exp.Expr], str] = {
    exp.Rollup: "rollup",
    exp.Cube: "cube",
    exp.GroupingSets: "grouping sets",
    exp.TableSample: "tablesample",
    exp.Pivot: "pivot",
    exp.Intersect: "intersect",
    exp.Except: "except",
    exp.Parameter: "a session variable",
    exp.SessionParameter: "a server variable",
    exp.PositionalColumn: "a positional column",
}
_AFTERWARDS = "Combine the groups that it needs, and do the rest in `summarise`."
_AS_A_JOIN = "Each member would see only its own rows in it. If that is right, write it as a join."


def check_text(text: QueryText) -> None:
    if re.search(r"\)\s*over\b", text.outline):
        raise CannotCombine("a window function", _AFTERWARDS)
    if "/*" in text.outline:
        raise CannotCombine("a comment that the server executes", "Remove it.")


def check_tree(text: QueryText, tree: exp.Expr) -> exp.Select:
    if not isinstance(tree, exp.Select):
        raise CannotCombine(
            f"`{tree.key}` at the top of a query",
            "Write one `select`. A `union all` may stand in a subquery in its `from`.",
        )
    for node in tree.walk():
        if name := _REFUSED_NODES.get(type(node)):
            raise CannotCombine(name if " " in name else f"`{name}`", _AFTERWARDS)
        if isinstance(node, exp.Join) and node.method == "POSITIONAL":
            raise CannotCombine("`positional join`", "Join on columns.")
        if isinstance(node, exp.With) and node.args.get("recursive"):
            raise CannotCombine("`with recursive`", "Put it in a view on each member.")
        if isinstance(node, exp.Select | exp.Union):
            _check_query(text, node, is_top=node is tree)
    _require_stored_rows(tree)
    return tree


def check_functions(text: QueryText, tree: exp.Select, clauses: dict[str, Span]) -> None:
    """Judged by name, since sqlglot knows neither every aggregate nor those that users define."""
    aliases = {alias.name.lower() for alias in tree.find_all(exp.TableAlias) if alias.columns}
    tables = [clauses["with_"], clauses["from_"]]
    for found in _CALLED.finditer(text.outline):
        name, at = found[2], found.start(2)
        is_in_tables = any(span.start <= at < span.end for span in tables)
        is_known = name in _ALLOWED or at in text.calls
        is_known |= is_in_tables and (name in _TABLE_FUNCTIONS or name in aliases)
        if found[1] or not is_known:
            raise CannotCombine(
                f"the function {quoted(text.sql[at : found.end(2)])}",
                "It is not among those known to read one row at a time, so it might aggregate. "
                "Put it in a view on each member, or use it in `summarise`.",
            )


def check_row_level(node: exp.Expr, text: QueryText) -> None:
    """For SQL that each member evaluates on its own rows."""
    if call := node.find(exp.AnonymousAggFunc):
        raise CannotCombine(
            f"the aggregate {quoted(text.text(text.calls[int(call.name)].span))} in that place",
            "An aggregate may stand in the outermost `select`, `having` and `order by`.",
        )
    if any(column.name.lower() == SOURCE_COLUMN for column in node.find_all(exp.Column)):
        raise CannotCombine(
            f"`{SOURCE_COLUMN}` in a condition or an expression",
            "It may be selected, grouped by, sorted by or counted with `count(distinct _source)`. "
            "To choose members, use the collection's `where`.",
        )
    if any(not _is_table(query) for query in node.find_all(exp.Select, exp.Union)):
        raise CannotCombine("a subquery in an expression", _AS_A_JOIN)


def _check_query(text: QueryText, query: exp.Select | exp.Union, *, is_top: bool) -> None:
    clauses = {name for name, clause in query.args.items() if clause}
    if isinstance(query, exp.Union):
        if query.args.get("distinct"):
            raise CannotCombine("`union` without `all`", "Use `union all`, and group its rows.")
        clauses -= {"this", "expression", "by_name"}
    if others := sorted(clauses - (_TOP_CLAUSES if is_top else _ROW_CLAUSES)):
        name = _CLAUSE_NAMES.get(others[0], others[0].rstrip("_"))
        raise CannotCombine(f"`{name}`" if is_top else f"`{name}` inside a subquery", _AFTERWARDS)
    if is_top:
        distinct = query.args.get("distinct")
        if distinct and distinct.args.get("on"):
            raise CannotCombine("`distinct on`", _AFTERWARDS)
    elif call := query.find(exp.AnonymousAggFunc):
        called = quoted(text.text(text.calls[int(call.name)].span))
        raise CannotCombine(f"the aggregate {called} inside a subquery", _AFTERWARDS)
    elif not _is_table(query):
        raise CannotCombine("a subquery in an expression", _AS_A_JOIN)


def _is_table(query: exp.Expr) -> bool:
    """Whether it stands where a table does, and not in an expression."""
    while isinstance(query.parent, exp.Subquery | exp.Union | exp.Lateral):
        query = query.parent
    return isinstance(query.parent, exp.From | exp.Join | exp.CTE) and query.arg_key == "this"


def _require_stored_rows(tree: exp.Select) -> None:
    """Rows that come from no table would appear once for each member."""
    pending: list[exp.Expr | None] = [tree]
    seen: set[int] = set()
    while pending:
        node = pending.pop()
        if node is not None and id(node) in seen:
            continue
        seen.add(id(node))
        joins = (node.args.get("joins") if node else None) or []
        pending += [join.this for join in joins if join.side in ("RIGHT", "FULL")]
        match node:
            case exp.Select():
                first = node.args.get("from_")
                pending.append(first and first.this)
            case exp.Union():
                pending += [node.left, node.right]
            case exp.Subquery():
                pending.append(node.this)
            case exp.Table() if isinstance(node.this, exp.Identifier):
                pending += filter(None, [cte_query(node)])
            case _:
                raise CannotCombine(
                    "rows that come from no table",
                    "Each member would repeat them. Start `from` with a table, and join the rest.",
                )
