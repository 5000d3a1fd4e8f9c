from dataclasses import replace
from functools import partial
from itertools import count

import pytest
import redis

from headrace_cli.definitions import kayak
from tests.query_runner.drivers.asking import Asker, error_codes, probe, types
from tests.query_runner.drivers.document_runs import assert_no_rows_pass_every_step, reasons
from tests.query_runner.drivers.subjects import (
    ITEM_DOCUMENTS,
    ITEM_TYPES,
    Place,
    Subject,
    network_faults,
)
from tests.query_runner.drivers.test_every_driver import *  # noqa: F403
from tests.support.certificates import CertificateAuthority
from tests.support.ports import free_port
from tests.support.servers.redis import Redis, Valkey, cluster

pytestmark = pytest.mark.slow

PASSWORD = "p@ss-for-redis-tests"

_databases = count()


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return CertificateAuthority(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def server(authority):
    identity = authority.server()
    settings = {"requirepass": PASSWORD, "databases": 64, "tls-port": free_port()}
    settings |= {"tls-cert-file": identity.certificate, "tls-key-file": identity.key}
    with Redis(settings=settings | {"tls-auth-clients": "no"}) as server:
        yield server


def fresh_database(server, exits):
    number = next(_databases)
    client = exits.enter_context(redis.Redis(server.host, server.port, number, PASSWORD))
    address = {"host": server.host, "port": server.port, "database": number}
    return client, {"type": "redis", "password": PASSWORD, **address}


def open_place(fixtures, product=Redis):
    exits = fixtures("module_exits")
    server = exits.enter_context(product(settings={"requirepass": PASSWORD, "databases": 64}))
    client, connection = fresh_database(server, exits)

    def add_item(id):
        client.client_unpause()
        client.xadd("items", {"id": id})

    for item in ITEM_DOCUMENTS:
        client.xadd("items", {key: value for key, value in item.items() if value is not None})
        client.sadd(f"name:{item['name']}", item["id"])
        client.sadd(str(item["id"]), item["id"])
    faults = {"authentication_failed": {"password": "no"}, "unknown_database": {"database": 99}}
    client.client_pause(3_600_000, all=False)
    return Place(
        connection, add_item, network_faults() | faults, lambda: client.info()["blocked_clients"]
    )


SUBJECTS = {
    "redis": Subject(
        open_place,
        slow={"command": ["PFCOUNT", "a"]},  # the one read that waits while writes are paused
        everything={"command": ["XRANGE", "items", "-", "+"], "columns": list(ITEM_TYPES)},
        by_name={"command": ["SMEMBERS", "name:{{ name }}"]},
        by_ids={"command": ["SUNION", "absent", "{{ ids }}"]},
        wrong={"command": ["GET", "items"]},
        writes=tuple(
            {"command": command}
            for command in [
                ["DEL", "items"],
                ["flushall"],
                ["EVAL", "redis.call('del', 'items')", 0],
                ["GET x\r\nDEL items"],
                ["XLEN", "items", "\r\nDEL items\r\n"],
            ]
        ),
        speaks_sql=False,
        item_types=dict.fromkeys(ITEM_TYPES, "text"),
        gaps={"test_schema": "Redis has no tables"},
    )
}
SUBJECTS["valkey"] = replace(SUBJECTS["redis"], open=partial(open_place, product=Valkey))


@pytest.fixture
def cache(headrace, server, module_exits):
    client, connection = fresh_database(server, module_exits)
    cache = Asker(headrace, connection)
    cache.client = client
    return cache


def test_each_kind_of_reply_makes_rows(cache):
    cache.client.set("text", "Ærlig")
    cache.client.set("bytes", b"\xff\x00")
    cache.client.hset("hash", "a", "1")
    cache.client.hset("raw", b"\xff\x00", "1")
    cache.client.rpush("list", "x", "y")
    cache.client.zadd("scores", {"x": 1.5, "y": float("inf")})
    cache.client.xadd("log", {"_id": "own"}, id="1-1")
    for command, kinds, rows in [
        ("get text", ["text"], [["Ærlig"]]),
        ("GET bytes", ["binary"], [["/wA="]]),
        ("GET absent", ["text"], []),
        ("MGET text absent", ["text", "text"], [["text", "Ærlig"], ["absent", None]]),
        ("HGETALL hash", ["text", "text"], [["a", "1"]]),
        ("HGETALL raw", ["binary", "text"], [["/wA=", "1"]]),
        ("HMGET hash a b", ["text", "text"], [["a", "1"], ["b", None]]),
        ("LRANGE list 0 -1", ["text"], [["x"], ["y"]]),
        ("LLEN list", ["integer"], [[2]]),
        ("ZRANGE scores 0 -1 withscores", ["text", "float"], [["x", 1.5], ["y", "Infinity"]]),
        ("ZRANGEBYSCORE scores 0 2", ["text"], [["x"]]),
        ("XRANGE log - +", ["text", "text"], [["1-1", "own"]]),
    ]:
        run = cache.answer({"command": command.split()})
        assert (types(run), run["rows"]) == (kinds, rows), command
    assert ["redis_mode", "standalone"] in cache.rows({"command": ["INFO", "server"]})


def test_a_pattern_gives_each_key_once_and_a_value_in_it_is_no_pattern(cache):
    with cache.client.pipeline() as pipeline:
        for n in range(1500):
            pipeline.hset(f"user:{n}", "n", n)
        pipeline.hset("other:*", "n", "star").hset("other:a", "n", "a").execute()
    run = cache.answer({"keys": "user:*"})
    rows = cache.api.read(f"runs/{run['id']}/rows")["rows"]
    assert sorted(rows) == sorted([f"user:{n}", str(n)] for n in range(1500))
    star = {"v": {"default": "*"}}
    assert cache.rows({"keys": "other:{{ v }}"}, parameters=star) == [["other:*", "star"]]


def test_a_user_reads_only_its_own_keys(cache):
    cache.client.execute_command("ACL", "SETUSER", "reader", "on", ">s3cret", "~own:*", "+@read")
    cache.save(user="reader", password="s3cret", database=1)
    assert error_codes(probe(cache.api, cache.name)) == ["permission_denied"]
    cache.save(user="reader", password="s3cret", database=0)
    assert cache.rows({"command": ["GET", "own:1"]}) == []
    assert cache.error({"command": ["GET", "other"]})["code"] == "permission_denied"
    assert probe(cache.api, cache.name)["ok"]


def test_kayaks_urls_connect_and_tls_checks_the_certificate(headrace, server, authority):
    def codes(scheme, port, **more):
        url = f"{scheme}://:{PASSWORD.replace('@', '%40')}@{server.host}:{port}/2"
        connection = kayak.translated({"type": "redis", "url": url})
        return error_codes(probe(headrace.admin, connection | more))

    secure, trusted = server.settings["tls-port"], authority.certificate.read_text()
    assert codes("redis", server.port) == [None]
    assert codes("rediss", secure, ca_certificate=trusted) == [None]
    assert codes("rediss", secure) == ["tls_failed"]


def test_it_fans_out_over_databases(cache, server):
    cache.client.set("own", "here")
    numbers = str(cache.body["database"]), "63"
    hosts = [{"host": server.host, "database": number, "label": number} for number in numbers]
    rows = cache.rows({"command": ["EXISTS", "own"]}, collection={"hosts": hosts})
    assert rows == [[numbers[0], 1], ["63", 0]]


def test_a_hyperloglogs_count_is_an_estimate(cache):
    cache.client.pfadd("visitors", *range(1000))
    assert reasons(cache.run({"command": ["PFCOUNT", "visitors"]})) == ["sampled"]
    assert reasons(cache.run({"command": ["PFCOUNT", "absent"]})) == []


@pytest.fixture(scope="module")
def nodes():
    """Each holds one key."""
    with cluster(3) as nodes:
        for node, key in zip(nodes, "bca", strict=True):
            node.ask("SET", key, "1")
        yield nodes


def on_node(headrace, node, **more):
    return Asker(headrace, {"type": "redis", "host": node.host, "port": node.port, **more})


def test_one_node_does_not_pass_for_its_cluster(headrace, nodes):
    db = on_node(headrace, nodes[0])
    for query, rows in ({"keys": "*"}, [["b", "1"]]), ({"command": ["DBSIZE"]}, [[1]]):
        run = db.run(query)
        assert (run["rows"], reasons(run)) == (rows, ["skipped"])
        assert "3 primaries" in run["warnings"][0]
    for command in ["GET", "b"], ["INFO"]:
        assert reasons(db.run({"command": command})) == []
    assert "another node" in db.error({"command": ["GET", "a"]})["detail"]
    nodes[0].ask("ACL", "SETUSER", "reader", "on", ">s3cret", "~*", "+@read")
    db.save(user="reader", password="s3cret")
    assert reasons(db.run({"keys": "*"})) == ["skipped"]


def test_a_collection_of_its_primaries_reads_a_cluster(headrace, nodes):
    allowed = ["localhost", *(f"{node.host}:{node.port}" for node in nodes)]
    db = on_node(headrace, nodes[0], allowed_hosts=allowed)
    hosts = [{"host": node.host, "port": node.port, "label": str(node.port)} for node in nodes]
    run = db.run({"keys": "*"}, collection={"hosts": hosts})
    assert (sorted(row[1] for row in run["rows"]), reasons(run)) == (["a", "b", "c"], [])
    assert reasons(db.run({"keys": "*"})) == ["skipped"]
    assert reasons(db.run({"keys": "*"}, collection={"hosts": hosts[:2]})) == ["skipped"]
    again = hosts[0] | {"host": "localhost", "label": "again"}
    twice = db.run({"keys": "*"}, collection={"hosts": [*hosts, again]})
    assert twice["error"]["code"] == "shard_repeated"
    keep = [{"keep": {"column": "value", "op": "eq", "value": "1"}}]
    run = db.run({"keys": "a"}, collection={"hosts": hosts}, filters=keep)
    assert (run["rows"], reasons(run)) == ([[hosts[2]["label"], "a", "1"]], [])


def test_the_only_primary_of_a_cluster_holds_all_of_it(headrace):
    with cluster(1) as (node,):
        node.ask("SET", "a", "1")
        run = on_node(headrace, node).run({"keys": "*"})
    assert (run["rows"], reasons(run), run["warnings"]) == ([["a", "1"]], [], [])


def test_no_rows_pass_every_step(cache):
    assert_no_rows_pass_every_step(cache, {"keys": "absent:*"})
    assert_no_rows_pass_every_step(cache, {"command": ["XRANGE", "absent", "-", "+"]})
