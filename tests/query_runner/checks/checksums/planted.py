"""Two seeded tables that differ in every way that a checksum might miss, for each engine."""

import random
import uuid
from datetime import date, datetime, time, timedelta
from decimal import Decimal

# Each column's type on PostgreSQL, on MySQL and MariaDB, and on DuckDB. They differ on purpose.
TYPES = {
    "id": ("bigint", "int", "hugeint"),
    "code": ("uuid", "char(36)", "uuid"),
    "name": ("text", "varchar(40)", "varchar collate nocase"),
    "note": ("varchar(40)", "text character set latin1", "varchar"),
    "qty": ("integer", "bigint", "smallint"),
    "amount": ("numeric", "decimal(14, 4)", "decimal(12, 3)"),
    "share": ("numeric(5, 2)", "decimal(3, 2)", "decimal(2, 2)"),
    "weight": ("float8", "double", "double"),
    "small": ("real", "float", "float"),
    "paid": ("boolean", "bit(1)", "boolean"),
    "day": ("date", "date", "timestamp"),
    "clock": ("time", "time(6)", "time"),
    "seen": ("timestamp", "datetime(6)", "timestamp_ns"),
    "sent": ("timestamptz", "timestamp(6) null", "timestamptz"),
    "blob": ("bytea", "varbinary(8)", "blob"),
}
FAMILIES = {"postgres": 0, "mariadb": 1, "mysql": 1, "duckdb": 2}
MICROSECOND = timedelta(microseconds=1)
WORDS = ["", " ", "a", "A", "é", "e", "1|a", "a|b", "|", "null", "<null>", "!0", "it's"]

# Each is the columns of one row in the first table, and then in the second.
PLANTED = [
    ({"name": None}, {"name": ""}),
    ({"name": None}, {"name": "<null>"}),
    ({"name": "a"}, {"name": "A"}),
    ({"name": "a"}, {"name": "a "}),
    ({"name": "é"}, {"name": "e"}),
    ({"name": "😀"}, {"name": "😁"}),
    ({"note": "é"}, {"note": "Ã©"}),
    ({"name": "a|", "note": "b"}, {"name": "a", "note": "|b"}),
    ({"name": "a", "note": None}, {"name": None, "note": "a"}),
    ({"name": "x|1|y", "note": None}, {"name": "x", "note": "y|!"}),
    ({"name": None}, {"name": "!"}),
    ({"qty": 7, "amount": None}, {"qty": None, "amount": Decimal(7)}),
    ({"qty": 5}, {"qty": -5}),
    ({"qty": 0}, {"qty": None}),
    ({"qty": 1, "amount": Decimal(10)}, {"qty": 11, "amount": Decimal(0)}),
    ({"amount": Decimal("2.5")}, {"amount": Decimal("-2.5")}),
    ({"amount": Decimal("12345678.001")}, {"amount": Decimal("12345678.002")}),
    ({"amount": Decimal(10)}, {"amount": Decimal(100)}),
    ({"share": Decimal("0.5")}, {"share": Decimal("0.05")}),
    ({"weight": 0.1 + 0.2}, {"weight": 0.3}),
    ({"weight": 1e20}, {"weight": 1e200}),
    ({"small": 1.0000001}, {"small": 1.0000002}),
    ({"paid": False}, {"paid": None}),
    ({"paid": False}, {"paid": True}),
    ({"day": date(2026, 1, 10)}, {"day": date(2026, 1, 1)}),
    ({"clock": time(10)}, {"clock": time(10, 0, 0, 1)}),
    ({"clock": time(10, 0, 10)}, {"clock": time(10, 0, 1)}),
    ({"seen": datetime(2026, 1, 1)}, {"seen": datetime(2026, 1, 1) + MICROSECOND}),
    ({"sent": datetime(2026, 1, 1)}, {"sent": datetime(2026, 1, 1) + MICROSECOND}),
    # Both are 02:30 in Oslo, on the night that its clocks go back.
    ({"sent": datetime(2026, 10, 25, 0, 30)}, {"sent": datetime(2026, 10, 25, 1, 30)}),
    ({"blob": b""}, {"blob": None}),
    ({"blob": b"a"}, {"blob": b"a\0"}),
]
EXPECTED = {"different": len(PLANTED) + 2, "missing": 2, "duplicate_keys": 3}


def random_row(generator, number):
    moment = datetime(2026, 1, 1) + MICROSECOND * generator.randrange(10**7) * 10 ** (number % 7)
    values = {
        "name": generator.choice(WORDS) + generator.choice(WORDS),
        "note": generator.choice(WORDS),
        "qty": generator.randrange(-100, 100),
        "amount": Decimal(generator.randrange(-(10**5), 10**5)) / 10 ** generator.randrange(4),
        "share": Decimal(generator.randrange(-99, 100)) / 100,
        "weight": generator.choice([0.0, 7.0, generator.uniform(-1e6, 1e6)]),
        "small": generator.uniform(1, 100),
        "paid": generator.random() < 0.5,
        "day": moment.date(),
        "clock": moment.time(),
        "seen": moment,
        "sent": moment,
        "blob": generator.randbytes(generator.randrange(4)),
    }
    keys = {"id": number * 7 - 500, "code": str(uuid.UUID(int=generator.getrandbits(128)))}
    return keys | {name: None if generator.random() < 0.1 else v for name, v in values.items()}


def tables(seed, count=300):
    """`same` has no repeated key. `one` and `other` differ as `EXPECTED` says."""
    generator = random.Random(seed)
    same = [random_row(generator, number) for number in range(count)]
    same[0] |= {"id": None, "code": None}
    one, other = list(same), list(same)
    places = iter(generator.sample(range(count), count))
    for (before, after), at in zip(PLANTED, places, strict=False):
        one[at], other[at] = same[at] | before, same[at] | after
    # Two values that swap rows. Their ids leave the same remainder, so they share a bucket.
    pair = [random_row(generator, count) | {"id": 10**6 + n * 16_381} for n in range(2)]
    one += [pair[0] | {"qty": 1}, pair[1] | {"qty": 2}]
    other += [pair[0] | {"qty": 2}, pair[1] | {"qty": 1}]
    one.append(random_row(generator, count + 1))
    other.append(random_row(generator, count + 2))
    in_both, twice, three_times = (same[next(places)] for _ in range(3))
    one += [in_both, twice]
    other += [in_both, three_times, three_times]
    generator.shuffle(other)
    return {"same": same, "one": one, "other": other}


def setup_sql(engine, rows_by_table):
    family = FAMILIES[engine]
    quote = "`" if family == 1 else '"'
    columns = ", ".join(f"{quote}{name}{quote} {kinds[family]}" for name, kinds in TYPES.items())
    statements = ["set time_zone = '+00:00'" if family == 1 else "set timezone = 'UTC'"]
    for table, rows in rows_by_table.items():
        values = (", ".join(literal(row[name], family) for name in TYPES) for row in rows)
        statements += [f"create table {table} ({columns})"]
        statements += [f"insert into {table} values ({'), ('.join(values)})"] if rows else []
    return "; ".join(statements)


def literal(value, family):
    match value:
        case None:
            return "null"
        case bytes():
            return ["'\\x{}'", "x'{}'", "from_hex('{}')"][family].format(value.hex())
        case float():
            return f"'{value!r}'"
        case bool() | int() | Decimal():
            return str(value)
    return "'" + str(value).replace("'", "''") + "'"
