"""Finds the keys of `group by` where a query repeats them in another spelling."""

from collections.abc import Callable, Hashable

from sqlglot import exp


class Keys:
    """`s.sku` is the same as `(SKU)`, but not as `p.sku`."""

    def __init__(self, folded: Callable[[exp.Expr], str]) -> None:
        self._folded = folded
        self._numbers: dict[Hashable, int] = {}
        self._by_form: dict[int, list[tuple[str, list[str]]]] = {}

    def add(self, name: str, tree: exp.Expr) -> None:
        form = self._forms(tree)[id(tree)]
        self._by_form.setdefault(form, []).append((name, _qualifiers(tree)))

    def within(self, tree: exp.Expr) -> dict[int, str]:
        """The name of each node that is a key, by the node's `id`."""
        forms, found = self._forms(tree), {}
        for node in tree.walk(prune=lambda each: id(each) in found):
            if candidates := self._by_form.get(forms[id(node)]):
                own = _qualifiers(node)
                # After `using (sku)`, both `sku` and `p.sku` may be keys, with different values.
                same = [name for name, other in candidates if other == own]
                alike = [name for name, other in candidates if all(map(_may_be_same, own, other))]
                if (same or alike) and not isinstance(node, exp.Literal):
                    found[id(node)] = (same or alike)[0]
        return found

    def _forms(self, tree: exp.Expr) -> dict[int, int]:
        """A number for each node, equal for nodes that differ only in qualifiers and brackets."""
        forms: dict[int, int] = {}

        def of(value: object) -> Hashable:
            if isinstance(value, list):
                return tuple(map(of, value))
            return forms[id(value)] if isinstance(value, exp.Expr) else str(value)

        for node in reversed(list(tree.bfs())):
            if isinstance(node, exp.Paren):
                forms[id(node)] = forms[id(node.this)]
                continue
            parts: Hashable = frozenset((k, of(v)) for k, v in node.args.items() if v)
            if isinstance(node, exp.Column) and not node.is_star:
                parts = self._folded(node.this)
            elif isinstance(node, exp.Var | exp.Anonymous):
                parts = (node.name.lower(), of(node.expressions))
            forms[id(node)] = self._numbers.setdefault((node.key, parts), len(self._numbers))
        return forms


def _qualifiers(tree: exp.Expr) -> list[str]:
    return [column.table.lower() for column in tree.find_all(exp.Column, bfs=False)]


def _may_be_same(first: str, second: str) -> bool:
    return first == second or not (first and second)
