import re
from collections import Counter

from headrace_shared.core.services import INNER_SERVICES


def test_replicas_of_every_service_start_together_and_migrate_once(deployment):
    made = Counter(re.findall(r"CREATE TABLE (\w+)", deployment.postgres.log()))
    tables = deployment.state.execute("select tablename from pg_tables where schemaname = 'public'")

    assert made == {table: 1 for (table,) in tables}
    assert {f"{service.replace('-', '_')}_migration" for service in INNER_SERVICES} <= made.keys()
