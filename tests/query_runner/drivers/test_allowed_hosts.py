import pytest

from headrace_query_runner.drivers.base import HostError
from headrace_query_runner.drivers.network.driver import allowed_target
from headrace_shared.models.sources.members import Member


def is_allowed(pattern, host, port):
    try:
        return bool(allowed_target("own", 5432, [pattern], Member(host=host, port=port)))
    except HostError as error:
        assert error.code == "host_not_allowed"
        return False


@pytest.mark.parametrize(
    ("pattern", "host", "port", "expected"),
    [
        ("other", "OWN", None, True),
        ("other", "own", 5433, False),
        ("*.stores.example", "Oslo.Stores.example.", None, True),
        ("*.stores.example", "a.b.stores.example", None, True),
        ("*.stores.example", "stores.example", None, False),
        ("*.stores.example", "oslo.stores.example.evil.example", None, False),
        ("*.stores.example", "oslo.stores.example", 22, False),
        ("shop-*", "shop-17", None, True),
        ("shop-*", "shop-17.evil.example", None, False),
        ("db[1-3]", "db2", None, True),
        ("db2:5433", "db2", 5433, True),
        ("db2:5433", "db2", None, False),
        ("db2:*", "db2", 1, True),
        ("10.*", "10.0.0.7", None, True),
        ("10.0.0.*", "10.0.0.evil", None, False),
        ("10.1.0.0/16", "10.1.255.3", None, True),
        ("10.1.0.0/16", "10.2.0.1", None, False),
        ("10.1.0.0/16:6432", "10.1.0.1", 6432, True),
        ("10.0.0.0/8", "010.0.0.1", None, False),
        ("fd00::/8", "[FD00::1]", None, True),
        ("[::1]:5433", "0:0::1", 5433, True),
        ("*", "anything.example", None, True),
        ("*", "/run/postgresql", None, False),
        ("*", "evil.example,oslo", None, False),
        ("*", "postgres://oslo", None, False),
        ("*", "user@oslo", None, False),
    ],
)
def test_patterns(pattern, host, port, expected):
    assert is_allowed(pattern, host, port) == expected
