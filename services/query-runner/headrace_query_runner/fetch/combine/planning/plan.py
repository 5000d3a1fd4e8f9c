"""A combined query, split into what each host computes and what the merge computes from that."""

from dataclasses import dataclass, field
from typing import Literal

from sqlglot import exp

from headrace_query_runner.fetch.combine.engines import Engine
from headrace_query_runner.fetch.combine.planning.query_text import Fragment

Function = Literal[
    "count",
    "sum",
    "avg",
    "min",
    "max",
    "bool_and",
    "bool_or",
    "var_pop",
    "var_samp",
    "stddev_pop",
    "stddev_samp",
    "percentile_cont",
    "percentile_disc",
]
Role = Literal[
    "key",  # the merge groups by it
    "value",  # the hosts also group by it, for a distinct aggregate or a percentile
    "column",  # it is returned or sorted by, and with groups it depends on the keys
    "star",
    "rows",  # how many rows have the keys and the value
    "count",
    "sum",
    "avg",
    "min",
    "max",
    "bool_and",
    "bool_or",
    "var_pop",
]
ORDERING = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
ROW_LEVEL: tuple[Role, ...] = ("key", "value", "column", "star")


@dataclass
class Partial:
    """A column of each host's result."""

    name: str
    role: Role
    argument: Fragment | None = None
    condition: Fragment | None = None
    is_matched: bool = False
    """The merge tests its values for equality."""
    is_ordered: bool = False
    """The merge sorts its values."""


@dataclass(frozen=True)
class Aggregate:
    function: Function
    text: str
    partials: dict[Role, str]
    """The names of the columns that it is merged from."""
    fraction: float = 0
    is_descending: bool = False


@dataclass(frozen=True)
class SortKey:
    node: exp.Expr
    is_descending: bool
    nulls_first: bool


@dataclass
class Plan:
    """In its trees, each column is `_source`, a partial or an aggregate, by its name here."""

    engine: Engine
    """The dialect of the fragments."""
    tree: exp.Select
    """The whole query as it was parsed."""
    with_clause: str
    tables: str
    """The `from` and `where` clauses, after the word `from`."""
    is_grouped: bool
    partials: dict[str, Partial] = field(default_factory=dict)
    aggregates: dict[str, Aggregate] = field(default_factory=dict)
    keys: list[str] = field(default_factory=list)
    outputs: list[tuple[str, exp.Expr]] = field(default_factory=list)
    is_distinct: bool = False
    having: exp.Expr | None = None
    order: list[SortKey] = field(default_factory=list)
    limit: int | None = None
    offset: int = 0
    aliases_used: set[str] = field(default_factory=set)
    """Names that were read as aliases. A table's column of the same name would have come first."""

    def with_role(self, *roles: Role) -> list[Partial]:
        return [partial for partial in self.partials.values() if partial.role in roles]

    def row_level_trees(self) -> list[exp.Expr]:
        """All that the hosts evaluate on each row."""
        fragments = (f for each in self.partials.values() for f in (each.argument, each.condition))
        clauses = map(self.tree.args.get, ("with_", "from_", "where"))
        joins = self.tree.args.get("joins") or []
        return [*{f.text: f.node for f in fragments if f}.values(), *filter(None, clauses), *joins]

    def shape(self) -> object:
        """Equal for two dialects' versions of a query if one merge serves both."""
        trees = [*(node for _, node in self.outputs), self.having, *(k.node for k in self.order)]
        return (
            list(self.partials),
            [
                (a.function, a.partials, a.fraction, a.is_descending)
                for a in self.aggregates.values()
            ],
            [tree and _outline(tree) for tree in trees],
            [key.is_descending for key in self.order],
            (self.keys, self.is_distinct, self.limit, self.offset),
        )


def _outline(tree: exp.Expr) -> list[tuple[str, str]]:
    """Without casts, since each dialect needs its own."""
    ignored = (exp.Cast, exp.Paren, exp.DataType)
    nodes = tree.dfs(prune=lambda node: isinstance(node, exp.DataType))
    return [
        (node.key, node.name if node.is_leaf() else "")
        for node in nodes
        if not isinstance(node, ignored)
    ]
