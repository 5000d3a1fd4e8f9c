"""A real PostgreSQL database as a pipeline's destination, driven like the Tidepool stand-in."""

from contextlib import contextmanager

from headrace_cli.demo.tidepool_stand_in import Column
from tests.support.ports import free_port
from tests.support.servers.postgres_relay import relayed

TYPES = {"int64": "bigint", "string": "text", "float64": "float8"}


class Warehouse:
    def __init__(self, database, relay):
        self.database, self.relay, self.execute = database, relay, database.execute
        self._target, self._nowhere = relay.target, (relay.target[0], free_port())

    def connection(self, **changes):
        return self.database.connection(**{"port": self.relay.port, "writable": True} | changes)

    def create_table(self, name, columns, primary_key=()):
        """Takes Tidepool's types."""
        full = {
            n: each if isinstance(each, Column) else Column(each) for n, each in columns.items()
        }
        parts = [
            f"{column} {TYPES.get(each.type, each.type)} {'' if each.nullable else 'not null'}"
            for column, each in full.items()
        ]
        parts += [f"primary key ({', '.join(primary_key)})"] if primary_key else []
        self.execute(f"create table {name} ({', '.join(parts)})")

    def drop_table(self, name):
        self.execute(f"drop table {name}")

    def rows(self, table):
        """In the order in which they were written, if none was changed."""
        names = "select attname from pg_attribute where attrelid = $1::text::regclass"
        names = self.execute(f"{names} and attnum > 0 and not attisdropped order by attnum", table)
        found = self.execute(f"select * from {table} order by xmin::text::bigint, ctid")
        return [{name: value for (name,), value in zip(names, row, strict=True)} for row in found]

    def drop_replies(self, times):
        until = self.relay.replies_dropped + times
        self.relay.drops_reply = lambda: self.relay.replies_dropped < until

    def drop_a_reply_and_stop(self):
        def drops():
            self.behave()
            self.relay.target = self._nowhere
            return True

        self.relay.drops_reply = drops

    def behave(self):
        self.relay.drops_reply = lambda: False

    def stop(self):
        self.relay.target = self._nowhere
        self.disconnect()

    def start(self):
        self.relay.target = self._target

    def disconnect(self):
        self.execute(
            "select pg_terminate_backend(pid, 5000) from pg_stat_activity "
            "where datname = current_database() and application_name = 'headrace'"
        )


@contextmanager
def warehouse_in(postgres):
    database = postgres.create_database()
    try:
        with relayed(postgres) as relay:
            yield Warehouse(database, relay)
    finally:
        postgres.execute(f"drop database {database.name} with (force)")
