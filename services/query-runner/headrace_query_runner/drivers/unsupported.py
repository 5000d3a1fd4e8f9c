"""Systems that users look for and that have no driver. Each gives the reason in `limits`."""

from headrace_query_runner.drivers.base import DriverMetadata, Group

_JAVA_ONLY = "Its own client is a JDBC driver, and Headrace runs no Java."


def _entry(name: str, group: Group, *reason: str) -> DriverMetadata:
    return DriverMetadata(name, group, verified=None, limits=reason)


UNSUPPORTED = {
    "hive": _entry(
        "Hive",
        "warehouses",
        "HiveServer2's protocol has no bound values, so its clients paste them into the SQL.",
        "Query Hive's tables through Trino, Athena or Databricks.",
    ),
    "h2": _entry("H2", "databases", _JAVA_ONLY, "Export the tables as CSV."),
    "hsqldb": _entry("HSQLDB", "databases", _JAVA_ONLY, "Export the tables as CSV."),
    "derby": _entry("Derby", "databases", _JAVA_ONLY, "Export the tables as CSV."),
    "sybase": _entry(
        "Sybase ASE",
        "databases",
        "SAP's Python client comes with its licensed SDK, so no extra can install it.",
    ),
    "cassandra": _entry(
        "Cassandra",
        "not_relational",
        "Its client discovers and connects to the cluster's other nodes, and no driver has been "
        "written that restricts it to `allowed_hosts`.",
        "Query it through Trino's Cassandra connector.",
    ),
}
