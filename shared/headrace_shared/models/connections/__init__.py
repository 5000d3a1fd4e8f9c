"""Every kind of connection. A connection is flat, and its `type` picks its fields."""

from typing import Annotated, get_args

from pydantic import Field

from headrace_shared.models.connections import (
    enterprise,
    files,
    kafka,
    sql,
    stores,
    warehouses,
    web,
)

# fmt: off
Connection = Annotated[
    sql.PostgresConnection
    | sql.TimescaledbConnection
    | sql.GreenplumConnection
    | sql.YugabytedbConnection
    | sql.CockroachdbConnection
    | sql.RedshiftConnection
    | sql.MysqlConnection
    | sql.MariadbConnection
    | sql.TidbConnection
    | sql.SinglestoreConnection
    | sql.StarrocksConnection
    | sql.SqliteConnection
    | enterprise.SqlServerConnection
    | enterprise.OracleConnection
    | enterprise.Db2Connection
    | warehouses.ClickHouseConnection
    | warehouses.SnowflakeConnection
    | warehouses.BigQueryConnection
    | warehouses.DatabricksConnection
    | warehouses.AthenaConnection
    | warehouses.VerticaConnection
    | warehouses.ExasolConnection
    | files.DuckdbConnection
    | files.CsvConnection
    | files.ExcelConnection
    | files.JsonConnection
    | files.ParquetConnection
    | stores.TrinoConnection
    | stores.MongoConnection
    | stores.RedisConnection
    | web.OpenSearchConnection
    | web.PrometheusConnection
    | web.RestConnection
    | web.GraphqlConnection
    | kafka.KafkaConnection
    | web.TidepoolConnection,
    Field(discriminator="type"),
]
# fmt: on

CONNECTION_TYPES: frozenset[str] = frozenset(
    name
    for model in get_args(get_args(Connection)[0])
    for name in get_args(model.model_fields["type"].annotation)
)
