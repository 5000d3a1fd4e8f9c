"""What is particular to a PostgreSQL output."""

import asyncpg
import pytest

from headrace_cli.demo.tidepool_stand_in import Answer, Column
from tests.ingest_writer.change_events import event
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
            begin if new.n = 7 then raise 'not seven' using errcode = 'U0007'; end if;
            return new; end $$;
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
        "u0000",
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
        create table late (n bigint primary key deferrable);
        create table ruled (n bigint); create rule none as on insert to ruled do instead nothing;
        create table archive () inherits (orders);
        create table parent (n bigint primary key) partition by list (n);
        create table part partition of parent default;
        create table child (n bigint references part on delete cascade)""")

    def refusal(code, **output):
        return pipeline.save(output).reaches(state="failed", code=code)["error"]["detail"]

    assert "needs a primary key" in refusal("mapping_misfit", mode="upsert")
    assert "a view will not do" in refusal("table_not_found", table="shown")
    assert "always generated" in refusal("mapping_misfit", table="numbered")
    assert "deferrable" in refusal("mapping_misfit", table="late")
    assert "rules" in refusal("mapping_misfit", table="ruled")
    pipeline.from_source(shops.source(), "replace")
    assert "foreign key" in refusal("mapping_misfit", table="parent", mode="append")
    assert "inherit" in refusal("mapping_misfit", table="orders")


def test_a_user_who_may_not_create_the_bookkeeping_table_is_given_the_statement(
    pipeline, warehouse, shops, name
):
    user = f'"{name}"'
    warehouse.execute(f"""create role {user} login password 'writer-secret';
        revoke create on schema public from public;
        alter table orders enable row level security;
        create policy small on orders using (n < 2)""")
    pipeline.connect(user=name, password="wrong-secret")
    pipeline.save().post(numbered(3))
    assert "secret" not in pipeline.reaches(state="failed", code="login_refused")["error"]["detail"]

    pipeline.connect(user=name, password="writer-secret")
    detail = pipeline.reaches(state="failed", code="bookkeeping_table_missing")["error"]["detail"]
    warehouse.execute(detail.partition("Run: ")[2])
    pipeline.reaches(state="failed", code="permission_denied", outbox_rows=3)
    warehouse.execute(f"grant insert on orders to {user}")

    pipeline.reaches(state="running", rows_written=2, rows_dead_lettered=1)
    assert "row-level security" in details(pipeline)[0]
    pipeline.from_source(shops.source(), "replace").save()
    assert "row security" in pipeline.reaches(code="mapping_misfit")["error"]["detail"]


def test_old_keys_are_pruned_but_not_one_whose_batch_is_in_the_outbox(pipeline, warehouse, name):
    pipeline.save(buffer={"seconds": 0, "max_messages": 1}).post(numbered(3))
    pipeline.reaches(batches_written=3)
    assert warehouse.execute("select count(*) from headrace_batches") == [(1,)]

    warehouse.drop_a_reply_and_stop()
    pipeline.post(numbered(3, 4))
    eventually(lambda: warehouse.relay.replies_dropped)
    pipeline.save(paused=True).reaches(state="paused", outbox_rows=1)
    warehouse.execute(f"""
        insert into headrace_batches values ('{name}', 'ended', 1), ('other', '', 1);
        update headrace_batches set written_at = now() - interval '1 year'""")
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


def test_batches_that_waited_while_a_column_changed_are_mapped_again_in_order(
    pipeline, warehouse, name
):
    warehouse.execute(f"""create table prices (n int primary key, price numeric(9,4));
        create role "{name}" login password 'writer-secret';
        grant create on schema public to "{name}" """)
    pipeline.connect(user=name, password="writer-secret")
    pipeline.save({"table": "prices", "mode": "upsert"}, buffer={"seconds": 0, "max_messages": 2})
    pipeline.post([{"n": n, "price": price} for n, price in [(1, 1), (2, 1.2345), (1, 2), (3, 3)]])
    pipeline.reaches(code="permission_denied", outbox_rows=4)

    warehouse.execute(f"""alter table prices alter price type numeric(9,2);
        grant all on prices to "{name}" """)

    pipeline.reaches(rows_written=3, dead_letter_rows=1, lag=0)
    assert warehouse.execute("select * from prices order by n") == [(1, 2), (3, 3)]
    assert "got 1.2345" in details(pipeline)[0]


def test_a_batch_is_in_doubt_if_its_key_has_gone_with_the_schema(pipeline, warehouse):
    warehouse.drop_a_reply_and_stop()
    pipeline.save().post(numbered(1))
    eventually(lambda: warehouse.relay.replies_dropped)
    warehouse.execute("alter schema public rename to moved")
    warehouse.start()

    pipeline.save({"table": "moved.orders"}).reaches(dead_letter_rows=1)

    assert pipeline.dead_letters()[0]["in_doubt"]


@pytest.mark.parametrize("kind", ["more.citext", "state_code"])
def test_a_delete_compares_keys_as_their_index_does(pipeline, warehouse, embedded_broker, kind):
    warehouse.execute(f"""create schema more; create extension citext schema more;
        create type state as enum ('a', 'b'); create domain state_code as state;
        create table states (note {kind} primary key)""")
    deleted = "A" if "citext" in kind else "a"
    events = [event("c", 1, "a"), event("c", 2, "b"), event("d", 1, deleted)]
    embedded_broker.produce(topic := embedded_broker.create_topic(), events, partition=0)

    pipeline.from_topic(embedded_broker, topic, envelope="debezium")
    pipeline.save({"table": "states", "mode": "upsert"}).reaches(rows_written=3)

    assert warehouse.execute("select note::text from states") == [("b",)]


def test_wide_rows_with_any_mix_of_defaults_are_written(pipeline, warehouse):
    columns = ", ".join(f"c{n} float8 {'default -1' * (n < 9)}" for n in range(500))
    warehouse.execute(f"create table wide (n int primary key, {columns})")
    rows = [{"n": n} | {f"c{bit}": 1 for bit in range(9) if n >> bit & 1} for n in range(200)]
    rows[0] |= {f"c{n}": 1 / 3 for n in range(9, 500)}

    pipeline.save({"table": "wide", "mode": "upsert"}).post(rows)

    pipeline.reaches(rows_written=200)
    bits = " + ".join(f"(c{bit} + 1) * {2**bit / 2}" for bit in range(9))
    assert warehouse.execute(f"select count(*), sum(c499) from wide where n = {bits}") == [
        (200, 1 / 3)
    ]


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
