import pytest

from headrace_query_runner.drivers.base import HostError
from headrace_query_runner.drivers.files.paths import member_path
from headrace_query_runner.drivers.network.driver import allowed_target
from headrace_shared.models.connections import allow_list, hosts
from headrace_shared.models.connections.allow_list import AllowList
from headrace_shared.models.connections.sql import SqliteConnection
from headrace_shared.models.sources.members import Member


def is_allowed(pattern, host, port):
    try:
        return bool(allowed_target("own", 5432, AllowList([pattern]), Member(host=host, port=port)))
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
        ("db2:05433", "db2", 5433, True),
        ("db2:5432", "db2", None, True),
        ("db", "db2", None, False),
        ("a*a", "a", None, False),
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


def counted(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or original(*given))
    return calls


@pytest.mark.parametrize(
    ("pattern", "host", "has_port"),
    [
        ("shop{}.example", "shop{}.example", False),
        ("*.shop{}.example", "db.shop{}.example", False),
        ("10.{}.*", "10.{}.0.1", False),
        ("10.1.{}.0/24", "10.1.{}.9", False),
        ("db:{}", "db", True),
    ],
)
def test_a_host_is_not_compared_with_every_pattern(monkeypatch, pattern, host, has_port):
    numbers = range(100, 200)
    allowed = AllowList(map(pattern.format, numbers))
    comparisons = counted(monkeypatch, hosts.HostPattern, "matches")

    for number in numbers:
        member = Member(host=host.format(number), port=number if has_port else None)
        assert allowed_target("own", 5432, allowed, member)[0] == member.host

    assert len(comparisons) == len(numbers)


def test_a_path_is_not_compared_with_every_pattern(monkeypatch):
    paths = [f"shops/{number}.db" for number in range(100)]
    connection = SqliteConnection(type="sqlite", path="own.db", allowed_hosts=paths)
    comparisons = counted(monkeypatch, allow_list, "fnmatchcase")

    assert [member_path(connection.model_copy(), Member(host=each)) for each in paths] == paths
    assert len(comparisons) == len(paths)
