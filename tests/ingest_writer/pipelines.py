"""A pipeline as a test drives it, through the API."""

from collections import defaultdict

from headrace_cli.demo.tidepool_stand_in import Column
from tests.support.api import succeeded
from tests.support.waiting import eventually

TABLE = "orders"
COLUMNS = {"n": Column("int64", nullable=False), "note": "string"}
N = {"name": "n", "type": "bigint", "nullable": False}
NOTE = {"name": "note", "type": "text"}


def numbered(*bounds):
    return [{"n": n} for n in range(*bounds)]


def produce(kafka, topic, value, key=None, **headers):
    producer = kafka.producer()
    producer.produce(topic, value, key, partition=0, headers=headers)
    assert producer.flush(60) == 0


def bodies_by_key(tidepool):
    found = defaultdict(set)
    for write in tidepool.writes:
        found[write.key].add(write.body)
    return found


class Pipeline:
    def __init__(self, api, destination, name):
        """`destination` is a Tidepool stand-in, or a `Warehouse`."""
        self.api, self.destination, self.name = api, destination, name
        self.output_type = destination.connection()["type"]
        self.path = f"pipelines/{name}"
        self.body = {
            "input": {"type": "http"},
            "buffer": {"seconds": 0},
            "output": {"type": self.output_type, "connection": f"{name}-out", "table": TABLE},
        }
        destination.create_table(TABLE, COLUMNS)
        self.connect()

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self.destination.behave()
        self.delete(force=True)

    def delete(self, **query):
        return self.api.delete(f"/v1/{self.path}", params=query)

    def connect(self, **changes):
        self.api.save(f"connections/{self.name}-out", self.destination.connection(**changes))

    def from_topic(self, kafka, topic, **options):
        self.connect_topic(kafka)
        given = {"type": "kafka", "connection": f"{self.name}-in", "topic": topic, **options}
        self.body["input"] = given
        return self

    def connect_topic(self, kafka, **changes):
        self.api.save(f"connections/{self.name}-in", kafka.connection(**changes))
        return self

    def from_source(self, source, mode, **options):
        given = {"type": "source", "source": source, "mode": mode, "every_seconds": 0.1}
        self.body["input"] = given | options
        return self

    def save(self, output=None, **changes):
        """Changes add up from one call to the next."""
        self.body |= {**changes, "output": self.body["output"] | (output or {})}
        self.api.save(self.path, self.body)
        return self

    def status(self):
        return self.api.read(f"{self.path}/status")

    def reaches(self, *, code=None, timeout=60, **expected):
        """The status, once it has these values and an error with this code."""
        __tracebackhide__ = True

        def check():
            status = self.status()
            assert {key: status[key] for key in expected} == expected, status
            assert code is None or (status["error"] or {}).get("code") == code, status
            return status

        return eventually(check, timeout)

    def ask(self, route, body=None, **options):
        return self.api.post(f"/v1/{self.path}/{route}", json=body, **options)

    def post(self, messages):
        return succeeded(self.ask("messages", messages))

    def replay(self, **request):
        return succeeded(self.ask("dead-letters/replay", request))

    def dead_letters(self):
        return self.api.read(f"{self.path}/dead-letters")["items"]

    def numbers(self):
        return [row["n"] for row in self.destination.rows(TABLE)]
