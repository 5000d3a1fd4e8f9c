"""What is particular to a PostgreSQL output."""

import asyncpg
import pytest

from headrace_cli.demo.tidepool_stand_in import Answer, Column
from tests.ingest_writer.pipelines import COLUMNS, NOTE, TABLE, N, Pipeline, numbered
from tests.ingest_writer.shops import AFTER, CURSOR, NEW_SALES, after_another_run
from tests.support.servers.database import Database
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def pipeline(headrace, warehouse, name):
    with Pipeline(headrace.admin, warehouse, name) as made:
        yield made


def details(pipeline):
    return [letter["error"]["detail"] for letter in pipeline.dead_letters()]


@pytest.mark.parametrize("mode", ["append", "upsert"])
def test_a_refused_row_is_set_aside_alone_and_once_though_the_reply_is_lost(
    pipeline, warehouse, mode
):
    warehouse.execute("""
        create type state as enum ('new', 'paid');
        create table shops (id int primary key); insert into shops values (1);
        create table sales (n bigint primary key check (n <> 1), code text unique, state state,
            shop int references shops deferrable initially deferred, words tsvector);
        create function veto() returns trigger language plpgsql as $$
            begin if new.n = 7 then raise 'not seven'; end if; return new; end $$;
        create trigger veto before insert on sales for each row execute function veto()""")
    odd = [{"code": "a"}, {}, {"code": "a"}, {"state": "lost"}, {"shop": 2}, {"code": "\0"}]
    odd += [{"words": "'"}, {}, {"shop": 1}]
    warehouse.drop_replies(1)

    pipeline.save({"table": "sales", "mode": mode})
    pipeline.post([each | {"n": n} for n, each in enumerate(odd)])

    pipeline.reaches(rows_written=2, rows_dead_lettered=7, lag=0)
    assert warehouse.relay.replies_dropped == 1
    assert warehouse.execute("select n from sales order by n") == [(0,), (8,)]
    causes = [
        "sales_n_check",
        "(code)=(a)",
        '"lost"',
        "(shop)=(2)",
        "0x00",
        "tsvector",
        "not seven",
    ]
    found = details(pipeline)
    assert [sum(cause in detail for detail in found) for cause in causes] == [1] * 7

    warehouse.execute("insert into shops values (2)")
    assert pipeline.replay(all=True) == {"replayed": 7, "left": 0}
    pipeline.reaches(rows_written=3, dead_letter_rows=6, lag=0)


def test_a_character_that_the_database_cannot_store_refuses_only_its_row(pipeline, postgres, name):
    latin = Database(postgres, f"latin_{name[-8:]}")
    postgres.execute(f"create database {latin.name} template template0 encoding 'LATIN1'")
    latin.execute("create table orders (n bigint, note text)")
    pipeline.connect(database=latin.name)

    pipeline.save().post([{"n": 1, "note": "blå\\"}, {"n": 2, "note": "😀"}])

    pipeline.reaches(rows_written=1, rows_dead_lettered=1)
    assert latin.execute("select * from orders") == [(1, "blå\\")]
    postgres.execute(f"drop database {latin.name} with (force)")


def test_a_batch_of_refused_rows_does_not_time_out(pipeline, warehouse):
    warehouse.execute("alter table orders add check (n % 1000 = 0)")

    pipeline.save().post(numbered(5000))

    pipeline.reaches(rows_written=5, rows_dead_lettered=4995, batches_written=1)


@pytest.mark.parametrize("columns", [None, [N, NOTE]])
def test_defaults_and_generated_columns_are_respected(pipeline, warehouse, columns):
    warehouse.execute("""create table sales (id bigint generated always as identity, n bigint,
        line serial, note text default 'none', twice bigint generated always as (2 * n) stored)""")

    pipeline.save({"table": "sales", "columns": columns}).post(numbered(2))
    pipeline.reaches(rows_written=2)
    pipeline.post([{"n": 2, "note": None}, {"n": 3}, {"n": 4, "note": "own", "twice": 0, "id": 0}])

    pipeline.reaches(rows_written=5, rows_dead_lettered=0)
    notes = ["none", "none", None, "none", "own"]
    expected = [(n + 1, n, n + 1, note, 2 * n) for n, note in enumerate(notes)]
    assert warehouse.execute("select * from sales order by n") == expected


def test_an_upsert_keeps_the_columns_that_it_does_not_send(pipeline, warehouse):
    warehouse.execute("""create table sales (n bigint primary key, note text, seen int default 0);
        insert into sales values (1, 'old', 5)""")

    pipeline.save({"table": "sales", "mode": "upsert"}).post([{"n": 1, "note": "new"}, {"n": 2}])

    pipeline.reaches(rows_written=2)
    assert warehouse.execute("select * from sales order by n") == [(1, "new", 5), (2, None, 0)]


@pytest.mark.parametrize("mode", ["append", "upsert"])
def test_names_stay_names(pipeline, warehouse, mode):
    names = ["staged", "number", "found", "each_row", "Order {Total}", "$$'; --", "target"]
    columns = ", ".join(f'"{name}" int' for name in names)
    table = '"My Shop"."a.""b"'
    warehouse.execute(f"""create schema "My Shop"; create table {table} ({columns},
        primary key (staged, each_row)) partition by list (staged);
        create table part partition of {table} default""")

    pipeline.save({"table": table, "mode": mode}).post([{n: i for i, n in enumerate(names)}])

    pipeline.reaches(rows_written=1)
    assert warehouse.execute(f"select * from {table}") == [tuple(range(len(names)))]


def test_tables_that_cannot_take_the_rows_are_named_before_any_batch(pipeline, warehouse, shops):
    warehouse.execute("""create view shown as select * from orders;
        create table numbered (n bigint generated always as identity primary key);
        create table parent (n bigint primary key);
        create table child (n bigint references parent on delete cascade)""")

    def refusal(code, **output):
        return pipeline.save(output).reaches(state="failed", code=code)["error"]["detail"]

    assert "needs a primary key" in refusal("mapping_misfit", mode="upsert")
    assert "a view will not do" in refusal("table_not_found", table="shown")
    assert "always generated" in refusal("mapping_misfit", table="numbered")
    pipeline.from_source(shops.source(), "replace")
    assert "foreign key" in refusal("mapping_misfit", table="parent", mode="append")


def test_a_user_who_may_not_create_the_bookkeeping_table_is_given_the_statement(
    pipeline, warehouse, name
):
    user = f'"{name}"'
    warehouse.execute(f"""create role {user} login password 'writer-secret';
        revoke create on schema public from public;
        alter table orders enable row level security;
        create policy anything on orders using (true)""")
    pipeline.connect(user=name, password="wrong-secret")
    pipeline.save().post(numbered(2))
    assert "secret" not in pipeline.reaches(state="failed", code="login_refused")["error"]["detail"]

    pipeline.connect(user=name, password="writer-secret")
    detail = pipeline.reaches(state="failed", code="bookkeeping_table_missing")["error"]["detail"]
    warehouse.execute(detail.partition("Run: ")[2])
    pipeline.reaches(state="failed", code="permission_denied", outbox_rows=2)
    warehouse.execute(f"grant insert on orders to {user}")

    pipeline.reaches(state="running", rows_written=2, rows_dead_lettered=0)


def test_old_keys_are_pruned_but_not_one_whose_batch_is_in_the_outbox(pipeline, warehouse, name):
    pipeline.save(buffer={"seconds": 0, "max_messages": 1}).post(numbered(3))
    pipeline.reaches(batches_written=3)
    assert warehouse.execute("select count(*) from headrace_batches") == [(1,)]

    def lose_the_reply_and_the_database():
        warehouse.relay.target = "127.0.0.1", warehouse.closed_port
        return True

    warehouse.relay.drops_reply = lose_the_reply_and_the_database
    pipeline.post(numbered(3, 4))
    eventually(lambda: warehouse.relay.replies_dropped)
    pipeline.save(paused=True).reaches(state="paused", outbox_rows=1)
    warehouse.execute(f"""
        insert into headrace_batches values ('{name}', 'ended', 1), ('other', '', 1);
        update headrace_batches set written_at = now() - interval '1 year'""")
    warehouse.behave()
    warehouse.start()

    pipeline.save(paused=False).reaches(rows_written=4, rows_dead_lettered=0, lag=0)
    assert pipeline.numbers() == [0, 1, 2, 3]
    runs = warehouse.execute("select pipeline from headrace_batches order by pipeline = 'other'")
    assert runs == [(name,), ("other",)]


def test_a_server_that_has_become_read_only_is_waited_for(pipeline, warehouse):
    database = f"alter database {warehouse.database.name}"
    pipeline.save().reaches(state="running")
    warehouse.database.server.execute(f"{database} set default_transaction_read_only = on")
    warehouse.disconnect()
    pipeline.post(numbered(2))
    pipeline.reaches(state="retrying", code="postgres_read_only")

    warehouse.database.server.execute(f"{database} reset default_transaction_read_only")

    pipeline.reaches(state="running", rows_written=2, rows_dead_lettered=0)


async def test_a_deadlock_is_retried(pipeline, warehouse):
    warehouse.execute("alter table orders add primary key (n); insert into orders values (0), (1)")
    waiting = "select from pg_stat_activity where datname = current_database() "
    waiting += "and wait_event_type = 'Lock'"
    other = await asyncpg.connect(warehouse.database.url)
    try:
        # The writer is the first to look for a deadlock, and so is the one that is cancelled.
        await other.execute("begin; set deadlock_timeout = '1h'; delete from orders where n = 1")
        pipeline.save({"mode": "upsert"}).post([{"n": n, "note": "ours"} for n in (0, 1)])
        eventually(lambda: warehouse.execute(waiting))
        await other.execute("set deadlock_timeout = '5s'; delete from orders where n = 0; commit")
    finally:
        await other.close()

    pipeline.reaches(rows_written=2, rows_dead_lettered=0)
    assert warehouse.execute("select * from orders order by n") == [(0, "ours"), (1, "ours")]


def test_a_batch_is_not_rounded_into_a_column_that_changed_while_it_waited(
    pipeline, warehouse, name
):
    warehouse.execute(f"""create table prices (price numeric(9,4));
        create role "{name}" login password 'writer-secret';
        grant create on schema public to "{name}" """)
    pipeline.connect(user=name, password="writer-secret")
    pipeline.save({"table": "prices"}).post([{"price": 1.2345}])
    pipeline.reaches(code="permission_denied", outbox_rows=1)

    warehouse.execute(f"""alter table prices alter price type numeric(9,2);
        grant insert on prices to "{name}" """)

    pipeline.reaches(rows_written=0, dead_letter_rows=1)
    assert "the table has changed" in details(pipeline)[0]


def test_a_batch_that_was_made_for_tidepool_is_not_sent_to_postgres(
    pipeline, warehouse, tidepool, name
):
    tidepool.create_table(TABLE, COLUMNS)
    tidepool.misbehave(Answer(401), times=1000)
    pipeline.api.save(f"connections/{name}-live", tidepool.connection())
    pipeline.save({"type": "tidepool", "connection": f"{name}-live"}).post(numbered(2))
    pipeline.reaches(code="token_refused", outbox_rows=2)

    pipeline.save({"type": "postgres", "connection": f"{name}-out"}).reaches(dead_letter_rows=2)
    pipeline.replay(all=True)

    pipeline.reaches(rows_written=2, dead_letter_rows=0)
    assert pipeline.numbers() == [0, 1]


def test_a_fleet_is_copied_into_one_table_with_a_cursor_for_each_shop(pipeline, warehouse, shops):
    warehouse.create_table("sales", {"_source": Column("string", False), "n": "int64"})
    shops.sell("oslo", 1, 50)
    shops.sell("rome", 1)
    source = shops.source(NEW_SALES, parameters=AFTER)
    pipeline.from_source(source, "incremental", cursor=CURSOR).save({"table": "sales"})
    pipeline.reaches(rows_written=3)

    shops.sell("rome", 2)

    pipeline.reaches(rows_written=4)
    after_another_run(pipeline)
    expected = [("oslo", 1), ("oslo", 50), ("rome", 1), ("rome", 2)]
    assert warehouse.execute("select * from sales order by 1, 2") == expected


def test_a_replace_is_whole_or_leaves_the_table_as_it_was(pipeline, warehouse, shops):
    warehouse.execute("alter table orders add check (n < 9)")
    shops.sell("oslo", 1, 2)
    pipeline.from_source(shops.source(), "replace").save()
    eventually(lambda: pipeline.status()["batches_written"])

    assert {len(pipeline.numbers()) for _ in range(10)} == {2}
    shops.sell("rome", 3, 9)

    detail = pipeline.reaches(code="replace_refused")["error"]["detail"]
    assert "orders_n_check" in detail
    assert pipeline.numbers() == [1, 2]


def test_it_works_through_a_pooler(pipeline, warehouse, pgbouncer):
    warehouse.execute("alter table orders add primary key (n)")
    pipeline.connect(port=pgbouncer.port)

    pipeline.save({"mode": "upsert"}, buffer={"seconds": 0, "max_messages": 2}).post(numbered(9))

    pipeline.reaches(rows_written=9)
    assert pipeline.numbers() == list(range(9))
