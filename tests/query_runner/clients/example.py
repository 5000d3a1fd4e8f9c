"""An entry of the adapter: MariaDB, through PyMySQL."""

from dataclasses import replace

from headrace_query_runner.drivers.base import DriverMetadata
from headrace_query_runner.drivers.network.failures import authentication_failed
from headrace_query_runner.drivers.sql.adapter.client import DbapiClient, secret_text
from headrace_query_runner.drivers.sql.adapter.columns import ClientColumn
from headrace_query_runner.drivers.sql.adapter.driver import HostClientDriver
from headrace_shared.sql.binding.dialects import MYSQL

TYPE_CODES = {3: "integer", 8: "integer", 10: "date", 246: "decimal"}


class ExampleClient(DbapiClient):
    columns_query = """
        select table_name, column_name, data_type from information_schema.columns
        where table_schema = database() order by table_name, ordinal_position
    """
    time_zone_query = "select if(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone)"
    failures = {"Access denied": authentication_failed}

    def open(self):
        import pymysql  # late, so that Headrace starts without it

        zone = self.connection.named_time_zone
        return pymysql.connect(
            host=self.connection.host,
            port=self.connection.port,
            database=self.connection.database,
            user=self.connection.user,
            password=secret_text(self.connection.password),
            connect_timeout=self.login_seconds,
            init_command=zone and f"set time_zone = '{zone}'",
            cursorclass=pymysql.cursors.SSCursor,
        )

    def column(self, described):
        return ClientColumn(described[0], TYPE_CODES.get(described[1], "text"))

    def cancel(self):
        with self.open() as other:
            other.query(f"kill query {self.handle.thread_id()}")


class ExampleDriver(HostClientDriver):
    metadata = DriverMetadata("Example", "databases", "adapter", module="pymysql", extra="example")
    client = ExampleClient
    dialect = replace(MYSQL, marker=lambda slot: "%s")
