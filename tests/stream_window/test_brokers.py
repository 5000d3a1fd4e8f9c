"""Apache Kafka behind TLS, client certificates and SASL, and a broker that goes away."""

import pytest

from tests.ingest_writer.pipelines import Pipeline, numbered
from tests.query_runner.drivers.local_api import Answer
from tests.stream_window.streams import frozen
from tests.support.api import succeeded
from tests.support.certificates import CertificateAuthority
from tests.support.servers.kafka import Kafka
from tests.support.servers.mock_token_endpoint import MockTokenEndpoint
from tests.support.waiting import eventually

PASSWORD = "marker-4f1c-password"
LOGIN = {"user": "reader", "password": PASSWORD}
_MODULES = "org.apache.kafka.common.security"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return CertificateAuthority(tmp_path_factory.mktemp("kafka"))


@pytest.fixture(scope="module")
def kafka(authority):
    logins = {
        "plain": f'{_MODULES}.plain.PlainLoginModule required user_reader="{PASSWORD}";',
        "scram-sha-256": f"{_MODULES}.scram.ScramLoginModule required;",
        "scram-sha-512": f"{_MODULES}.scram.ScramLoginModule required;",
    }
    settings = {
        f"listener.name.{listener}.{mechanism}.sasl.jaas.config": login
        for listener in ("sasl", "sasltls")
        for mechanism, login in logins.items()
    }
    settings |= {
        "sasl.enabled.mechanisms": ",".join(logins).upper(),
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.oauth.sasl.enabled.mechanisms": "OAUTHBEARER",
        "listener.name.oauth.oauthbearer.connections.max.reauth.ms": 6000,
        "listener.name.oauth.oauthbearer.sasl.jaas.config": f"{_MODULES}.oauthbearer."
        'OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker" '
        'unsecuredValidatorRequiredScope="kafka";',
    }
    listeners = {"TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_PLAINTEXT", "SASLTLS": "SASL_SSL"}
    with Kafka(
        settings=settings,
        listeners=listeners | {"OAUTH": "SASL_PLAINTEXT"},
        tls=authority.server("127.0.0.1"),
        scram_users={"reader": PASSWORD},
    ) as own:
        yield own


@pytest.fixture(scope="module")
def ways_in(kafka, authority):
    tls, client = (
        {"tls": True, "ca_certificate": authority.certificate.read_text()},
        authority.client(),
    )
    identity = {
        "client_certificate": client.certificate.read_text(),
        "client_key": client.key.read_text(),
    }
    return {
        name: {"bootstrap_servers": kafka.address(listener), **fields}
        for name, listener, fields in [
            ("tls", "TLS", tls),
            ("client certificate", "MUTUAL", tls | identity),
            ("plain", "SASLTLS", tls | LOGIN | {"sasl_mechanism": "PLAIN"}),
            ("scram-256", "SASL", LOGIN | {"sasl_mechanism": "SCRAM-SHA-256"}),
            ("scram-512", "SASLTLS", tls | LOGIN | {"sasl_mechanism": "SCRAM-SHA-512"}),
        ]
    }


@pytest.fixture
def endpoint():
    with MockTokenEndpoint() as mock:
        yield mock


def with_token(kafka, endpoint, **changes):
    return {"bootstrap_servers": kafka.address("OAUTH"), **endpoint.login(**changes)}


def probe(headrace, connection):
    return succeeded(headrace.admin.post("/v1/probes", json={"connection": connection}))


def test_a_topic_is_read_through_each_way_in(new_stream, headrace, kafka, ways_in):
    topic = kafka.create_topic()
    streams = [new_stream(topic=topic, connection=each).wake() for each in ways_in.values()]
    kafka.produce(topic, [{"n": 1}])
    for stream in streams:
        stream.once(kept=1)
        assert probe(headrace, stream.name)["ok"]


@pytest.mark.parametrize(
    ("way", "mistake", "cure"),
    [
        ("tls", {"ca_certificate": None}, "Check `ca_certificate`"),
        ("tls", {"tls": False, "ca_certificate": None}, "expect `tls`"),
        ("client certificate", {"client_certificate": None, "client_key": None}, "certificate"),
        ("client certificate", {"client_key": "not a key"}, "`client_key` must be"),
        ("plain", {"password": f"{PASSWORD}-old"}, "refused the login"),
        ("scram-256", {"password": f"{PASSWORD}-old"}, "refused the login"),
        ("scram-256", {"sasl_mechanism": None, "user": None}, "`sasl_mechanism`"),
        ("scram-512", {"user": "nobody"}, "refused the login"),
    ],
)
def test_a_probe_names_the_cure(headrace, kafka, ways_in, way, mistake, cure):
    answer = probe(headrace, kafka.connection(**ways_in[way] | mistake))
    assert not answer["ok"] and cure in answer["message"], answer
    assert PASSWORD not in str(answer)


def test_a_certificate_must_name_the_host(headrace, kafka, ways_in):
    by_name = {"bootstrap_servers": kafka.address("TLS").replace("127.0.0.1", "localhost")}
    assert (
        "names its host" in probe(headrace, kafka.connection(**ways_in["tls"] | by_name))["message"]
    )


def test_a_stream_goes_on_once_its_password_is_corrected(new_stream, headrace, kafka, ways_in):
    stream = new_stream(connection=ways_in["scram-512"] | {"password": f"{PASSWORD}-old"})
    stream.watch()
    assert stream.once(state="error")["error"]["code"] == "authentication_failed"
    assert stream.run("select 1")["error"]["code"] == "authentication_failed"
    stream.api.save(f"connections/{stream.name}", kafka.connection(**ways_in["scram-512"]))
    stream.wake().feed([{"n": 1}])
    assert PASSWORD not in headrace.logs()


def test_a_probe_tells_the_token_endpoint_from_the_broker(headrace, kafka, endpoint):
    def failure(**changes):
        answer = probe(headrace, kafka.connection(**with_token(kafka, endpoint, **changes)))
        assert not any(secret in str(answer) for secret in ["marker", *endpoint.issued])
        return answer["hosts"][0]["error"]

    extensions = {"logicalCluster": "lkc-1", "identityPoolId": "pool-1"}
    assert [failure(), failure(sasl_extensions=extensions)] == [None, None]
    assert len(endpoint.issued) == 1
    by_broker = failure(scope="something-else")
    assert by_broker["code"] == "authentication_failed"
    assert "the broker refused it" in by_broker["detail"]
    assert failure(client_secret="marker-wrong")["code"] == "token_refused"
    assert "needs its `client_secret`" in failure(client_secret=None)["detail"]
    endpoint.answer = Answer(status=503)
    assert failure(scope="not-cached")["code"] == "token_unreachable"


def test_a_stream_and_a_pipeline_outlast_their_tokens_and_logins(
    new_stream, headrace, kafka, endpoint, tidepool, name
):
    endpoint.expires_in = 3
    stream = new_stream(connection=with_token(kafka, endpoint)).watched()
    with Pipeline(headrace.admin, tidepool, name) as pipeline:
        pipeline.save(input={"type": "kafka", "connection": stream.name, "topic": stream.topic})
        stream.feed(numbered(5))
        pipeline.reaches(rows_written=5)

        # Each service renews at most every 2.4 seconds, so the first logins have ended by then.
        enough = len(endpoint.issued) + 7
        eventually(lambda: len(endpoint.issued) >= enough)
        stream.feed(numbered(5, 10))
        pipeline.reaches(rows_written=10, state="running", error=None)
        assert stream.run_watched("select count(*) from events")["complete"]
        assert not [line for line in headrace.logs().splitlines() if f'"{name}"' in line]

        endpoint.answer = Answer(status=503)
        pipeline.reaches(code="token_unreachable")
        kafka.produce(stream.topic, numbered(10, 15))
        endpoint.answer = None
        pipeline.reaches(rows_written=15, state="running", error=None)
        assert pipeline.numbers() == list(range(15))
    logs = headrace.logs()
    assert not any(secret in logs for secret in ["marker-7b2e", *endpoint.issued])


def test_a_silent_or_stopped_broker_shows_and_consuming_goes_on_by_itself(new_stream, kafka):
    def assert_says_so():
        stream.once(state="error")
        run = stream.run("select n from events")
        assert (run["rows"], run["incomplete_reasons"]) == ([[1]], ["skipped", "unwatched"])
        assert "newest events may be missing" in run["warnings"][0]
        assert "newest events may be missing" in stream.rollup("totals")["warnings"][0]

    stream = new_stream().watched()
    stream.feed([{"n": 1}])
    with frozen(kafka.process.pid):
        assert_says_so()
    stream.once(state="consuming")
    kafka.stop()
    assert_says_so()
    kafka.start()
    stream.once(state="consuming")
    stream.feed([{"n": 2}])
    run = stream.run_watched("select n from events order by n")
    assert (run["rows"], run["complete"]) == ([[1], [2]], True)
