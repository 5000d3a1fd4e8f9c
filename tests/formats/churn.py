"""Seeded random inserts, updates, deletes and changes of key, for a table that is captured."""

import random

TABLE = """create table churn (id int primary key, total numeric(12,2) not null, note text,
    seen_at timestamptz, body text)"""


def random_changes(count):
    """The statements, and how many messages Debezium makes of them."""
    chance, is_large, statements, messages = random.Random(21), {}, [], 0
    for step in range(count):
        key, other = chance.sample(range(1, 80), 2)
        note = chance.choice(["null", "''", f"e'#{step}\\t\\\\ é'"])
        values = f"{chance.randrange(-(10**9), 10**9)} / 100.0, {note}, clock_timestamp()"
        action = chance.choice(["update", "update", "delete", "move"])
        if key not in is_large:
            is_large[key] = chance.random() < 0.3
            body = f"repeat('{step:04}', 600)" if is_large[key] else "null"
            statements.append(f"insert into churn values ({key}, {values}, {body})")
        elif action == "delete":
            del is_large[key]
            statements.append(f"delete from churn where id = {key}")
            messages += 1
        elif action == "move" and other not in is_large:
            is_large[other] = is_large.pop(key)
            statements.append(f"update churn set id = {other} where id = {key}")
            messages += 2
        else:
            update = f"update churn set (total, note, seen_at) = ({values})"
            statements.append(f"{update} where id = {key}")
    return statements, messages + count
