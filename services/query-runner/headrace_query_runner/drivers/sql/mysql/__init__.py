"""MySQL and its relatives, through aiomysql."""

from headrace_query_runner.drivers.sql.mysql.driver import MysqlDriver
from headrace_query_runner.drivers.sql.mysql.variants import (
    MariadbDriver,
    SinglestoreDriver,
    StarrocksDriver,
    TidbDriver,
)

__all__ = ["MariadbDriver", "MysqlDriver", "SinglestoreDriver", "StarrocksDriver", "TidbDriver"]
