import pytest

from tests.support.servers.kafka import Kafka
from tests.support.servers.mysql import MySQL
from tests.support.servers.postgres import Postgres


@pytest.mark.parametrize("server", [Kafka, MySQL, Postgres])
def test_a_quick_test_that_reaches_for_a_real_server_fails(server):
    with pytest.raises(RuntimeError, match="must need only Python"):
        server()
