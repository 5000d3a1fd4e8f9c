"""Seeded queries over the sales of `shards`, each with one right answer in one order."""

import random

KEYS = [
    *("sku", "region", "customer", "paid", "day", "amount", "_source", "s.qty", "qty * 2"),
    *("coalesce(region, 'none')", "case when qty > 3 then 'many' else 'few' end", "lower(region)"),
    "qty / 3",
]
EXACT = ["qty", "customer", "amount", "qty * amount", "qty + customer", "abs(qty)"]
COMPARABLE = [*EXACT, "weight", "big", "sku", "region", "day"]
CONDITIONS = [
    *("qty > 2", "paid", "not paid", "amount is null", "region = 'north'", "customer in (1, 2, 3)"),
    *("day >= '2026-02-02'", "qty between 0 and {{ n }}", "id < 0", "sku <> {{ sku }}"),
    *("region like 'n%'", "region in ('East', 'south')", "region > 'o'"),
]
TABLES = [
    *["sales s"] * 4,
    "sales s join products p using (sku)",
    "sales s left join (select sku as code, kind from products) p on p.code = s.sku",
    "(select * from sales where qty > 4 union all select * from sales where paid) s",
]
PARAMETERS = {"n": {"type": "integer", "default": 5}, "sku": {"default": "p3"}}


class Queries:
    def __init__(self, seed, dialect):
        self._random = random.Random(seed)
        self._choice = self._random.choice
        self._dialect = dialect
        self._is_rich = dialect in ("postgres", "duckdb")

    def next(self):
        self._tables = self._choice(TABLES)
        return self._choice([self._groups] * 6 + [self._rows, self._distinct])()

    def _maybe(self, text, chance=0.4):
        return text if self._random.random() < chance else ""

    def _from(self):
        return f"from {self._tables}" + self._maybe(f" where {self._choice(CONDITIONS)}")

    def _keys(self, count):
        keys = [key for key in KEYS if key != "_source" or "union" not in self._tables]
        return self._random.sample(keys, count)

    def _paging(self, sort_keys):
        def directed(key):
            nulls = self._choice([" nulls first", " nulls last"]) * (self._dialect != "mysql")
            return f"{key}{self._maybe(' desc')}{self._maybe(nulls, 0.2)}"

        limit = f" limit {self._choice([0, 1, 3, 10, '{{ n }}'])}{self._maybe(' offset 2')}"
        return f" order by {', '.join(map(directed, sort_keys))}{self._maybe(limit, 0.6)}"

    def _rows(self):
        columns = [*self._keys(self._choice([1, 2, 3])), "id"]
        sort_keys = [*self._random.sample(COMPARABLE, self._choice([0, 1, 2])), len(columns)]
        return f"select {', '.join(columns)} {self._from()}{self._paging(sort_keys)}"

    def _distinct(self):
        keys = self._keys(self._choice([1, 2]))
        positions = range(1, len(keys) + 1)
        return f"select distinct {', '.join(keys)} {self._from()}{self._paging(positions)}"

    def _groups(self):
        keys = self._keys(self._choice([0, 1, 1, 1, 2]))
        measures = [self._measure() for _ in range(self._choice([1, 2, 3]))]
        items = [f"{key} as k{n}" for n, key in enumerate(keys)] + [f"{self._exact()} as m"]
        sql = f"select {', '.join([*items, *measures])} {self._from()}"
        if not keys:
            return sql + self._maybe(f" having {self._test()}", 0.2)
        named = [self._choice([key, f"k{n}", str(n + 1)]) for n, key in enumerate(keys)]
        sql += f" group by {', '.join(named)}" + self._maybe(f" having {self._test()}")
        first = self._choice([[], ["m"], [self._exact()]])
        return sql + self._paging([*first, *range(1, len(keys) + 1)])

    def _filtered(self, call):
        where = f" filter (where {self._choice(CONDITIONS)})" * (self._dialect != "mysql")
        return call + self._maybe(where, 0.25)

    def _exact(self):
        """A number that involves no rounding, so that it can decide an order."""
        function = self._choice(["count", "sum", "sum", "min", "max"])
        calls = [
            *[f"{function}({self._choice([*EXACT[:2], 'abs(qty)', 'weight'])})"] * 2,
            "count(*)",
            f"count(distinct {self._choice(COMPARABLE)})",
        ]
        return self._filtered(self._choice(calls))

    def _test(self):
        comparison = f"{self._exact()} {self._choice(['>', '<=', '<>'])} {self._choice([2, 7.5])}"
        others = [f"{self._exact()} is not null", f"{self._exact()} between 1 and {{{{ n }}}}"]
        return self._choice([comparison, f"{comparison} or {self._choice(others)}", *others])

    def _aggregate(self):
        number = self._choice([*EXACT, "weight", "big"])
        function = self._choice(["sum", "avg", "avg"])
        calls = [
            *[f"{function}({number})"] * 3,
            f"{function}(distinct {self._choice(EXACT)})",
            f"{self._choice(['min', 'max', 'count'])}({self._choice(COMPARABLE)})",
        ]
        if self._dialect != "sqlite":
            spread = self._choice(["stddev", "variance", "var_pop", "var_samp", "stddev_pop"])
            calls.append(f"{spread}({self._choice([*EXACT, 'weight'])})")
        if self._is_rich:
            kind, fraction = self._choice(["cont", "disc"]), self._choice([0, 0.25, 0.5, 0.9, 1])
            within = (
                f"within group (order by {self._choice([*EXACT, 'weight'])}{self._maybe(' desc')})"
            )
            calls.append(f"percentile_{kind}({fraction}) {within}")
            calls.append(f"{self._choice(['bool_and', 'bool_or'])}({self._choice(CONDITIONS)})")
        return self._filtered(self._choice(calls))

    def _measure(self):
        a, b, money = self._exact(), self._exact(), self._choice(["sum(amount)", "avg(amount)"])
        expressions = [
            f"{a} / nullif({b}, 0)",
            f"100.0 * {a} / nullif({b}, 0)",
            f"{money} / nullif(count(qty), 0)",
            f"{a} - 2 * {b}",
            f"{money} * 1.25 + {a}",
            "round(avg(qty), 1)",
            "round(sum(weight))",
            f"case when {self._test()} then {money} else {b} end",
            f"abs(-{a})",
            f"{a} > {b}",
            "sum(qty) % 4",
            f"cast({a} as {'signed' if self._dialect == 'mysql' else 'integer'})",
        ]
        if self._dialect != "sqlite":
            expressions.append(f"greatest({a}, {b})")
        if self._dialect in ("postgres", "mysql"):  # the others round here, and Headrace does not
            expressions += [f"floor({money})", f"round({money}, 1)", f"coalesce({money}, 0.005)"]
        return self._choice([self._aggregate(), self._aggregate(), self._choice(expressions)])
