"""The SQL of each type of connection. A driver adds how it marks a bound value."""

from dataclasses import replace

from headrace_shared.sql.binding.dialects import DUCKDB, MYSQL, POSTGRES, SQLITE, Dialect
from headrace_shared.sql.scanner import Syntax, quoted

_ESCAPED_STRING = quoted("'", backslash_escapes=True)
_ESCAPED_STRINGS = "|".join(quoted(mark, backslash_escapes=True) for mark in "'\"")
_TRIPLE_QUOTED = r"(?P<three>'''|\"\"\")(?:\\.|(?!(?P=three)).)*+(?P=three)?"
_RAW_STRING = r"""(?<!\w)[rR](?:'[^']*+'?|"[^"]*+"?)"""
_ALTERNATIVE_QUOTES = (
    r"(?<![\w$#])[nN]?[qQ]'(?:\[.*?\]'|\{.*?\}'|\(.*?\)'|<.*?>'|(?P<edge>\S).*?(?P=edge)'|.*)"
)

ATHENA = Dialect(
    syntax=Syntax(name=quoted('"') + "|" + quoted("`")),
    reads=("select", "with", "values", "show", "describe", "explain"),
)
BIGQUERY = Dialect(
    syntax=Syntax(
        string=f"{_TRIPLE_QUOTED}|{_ESCAPED_STRINGS}",
        name=quoted("`", backslash_escapes=True),
        line_comment=r"(?:--|#)[^\n]*",
    ),
    own_markers=r"\?|(?<!@)@\w+",
    reads=("select", "with", "from"),
)
CLICKHOUSE = Dialect(
    syntax=Syntax(
        string="|".join(
            [
                quoted("'", backslash_escapes=True),
                r"(?<![\w$])(?P<tag>\$\w*+\$).*?(?:(?P=tag)|\Z)",
                r"\u2018[^\u2019]*+\u2019?",  # it reads typographic quotes as quotes
            ]
        ),
        name="|".join(
            [*(quoted(mark, backslash_escapes=True) for mark in '"`'), r"\u201c[^\u201d]*+\u201d?"]
        ),
        line_comment=r"(?:--|//|#[ !])[^\n]*",
        comments_nest=True,
    ),
    own_markers=r"\{\s*+\w++\s*+:[^{}]*+\}",
    interval="toIntervalDay({{ name }})",
    reads=("select", "with", "show", "describe", "desc", "explain"),
)
DATABRICKS = Dialect(
    syntax=Syntax(
        string=f"{_RAW_STRING}|{_ESCAPED_STRINGS}",
        name=quoted("`"),
        line_comment=r"--(?:\\\n|[^\n])*+",
        comments_nest=True,
    ),
    own_markers=r"""\?(?!::)|(?<![\w'":\])]):\w+""",
    reads=("select", "with", "values", "show", "describe", "desc", "explain"),
)
DB2 = Dialect(syntax=Syntax(comments_nest=True), reads=("select", "with", "values"))
EXASOL = Dialect(
    syntax=Syntax(name=quoted('"') + r"|\[[^\]]*+\]?"),
    reads=("select", "with", "values", "describe", "desc"),
)
ORACLE = Dialect(
    syntax=Syntax(string=_ALTERNATIVE_QUOTES + "|" + quoted("'")),
    own_markers=r"""(?<![\w'":]):\w+""",
)
REDSHIFT = replace(POSTGRES, syntax=replace(POSTGRES.syntax, string=_ESCAPED_STRING))
SNOWFLAKE = Dialect(
    syntax=Syntax(
        string=_ESCAPED_STRING + r"|(?<![\w$])\$\$.*?(?:\$\$|\Z)",
        line_comment=r"(?:--|//)[^\n]*",
    ),
    own_markers=r"""\?|(?<![\w'":\])]):\d+""",
    reads=("select", "with", "show", "describe", "desc", "explain"),
)
SQLSERVER = Dialect(
    syntax=Syntax(name=quoted('"') + r"|\[(?:[^\]]++|\]\])*+\]?", comments_nest=True),
    concatenation=MYSQL.concatenation,
)
# There `--` starts a comment with no space after it, and `#` starts none.
STARROCKS = replace(MYSQL, syntax=replace(MYSQL.syntax, line_comment=r"--[^\r\n]*"))
TRINO = Dialect(
    syntax=Syntax(line_comment=r"--[^\r\n]*"),
    reads=("select", "with", "values", "table", "show", "describe", "explain"),
)
VERTICA = Dialect(syntax=POSTGRES.syntax, reads=("select", "with", "show", "explain", "at"))

DIALECTS: dict[str, Dialect] = {
    **dict.fromkeys(("postgres", "timescaledb", "greenplum", "yugabytedb"), POSTGRES),
    **dict.fromkeys(("mysql", "mariadb", "tidb", "singlestore"), MYSQL),
    **dict.fromkeys(("duckdb", "csv", "excel", "json", "parquet"), DUCKDB),
    "athena": ATHENA,
    "bigquery": BIGQUERY,
    "clickhouse": CLICKHOUSE,
    "cockroachdb": POSTGRES,
    "databricks": DATABRICKS,
    "db2": DB2,
    "exasol": EXASOL,
    "oracle": ORACLE,
    "redshift": REDSHIFT,
    "snowflake": SNOWFLAKE,
    "sqlite": SQLITE,
    "sqlserver": SQLSERVER,
    "starrocks": STARROCKS,
    "trino": TRINO,
    "vertica": VERTICA,
}
