"""A registry's schemas, compiled once, and the ids that it lacks."""

import math
from collections import OrderedDict, defaultdict
from functools import partial

from headrace_shared.core.settings import MB
from headrace_shared.kafka.brokers import KafkaFailure
from headrace_shared.kafka.formats.framing import SchemaId, header_frame
from headrace_shared.kafka.formats.readers.loading import compile_schema
from headrace_shared.kafka.formats.registry.client import NotRegistered, RegistryClient
from headrace_shared.kafka.formats.registry.lookups import BackOff, Clock, Lookups
from headrace_shared.kafka.formats.schema import InvalidSchema, Schema, SchemaFile, Undecodable
from headrace_shared.models.connections.kafka import SchemaRegistry

MAX_SCHEMAS = 1000
MAX_CACHED_CHARACTERS = 32 * MB
MAX_PROBLEMS = 100_000
MISSING_SECONDS = 10
LONG_SECONDS = 300
MISSES_AT_ONCE = 100
IMPLAUSIBLE_MISSES_AT_ONCE = 20
MISSES_PER_SECOND = 10
# Registries count ids up, from 1 or 100,001. Nearly all random bytes give a larger one.
PLAUSIBLE_ID_RANGE = 2**22


class MissBudget:
    """Limits the requests for ids that turn out not to exist, as in a topic of garbage."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._recovered_at = 0.0
        self.scarce_until = 0.0
        """Till then no id is asked for twice, or a batch that is retried might never finish."""

    @property
    def spent(self) -> int:
        return math.ceil((self._recovered_at - self._clock()) * MISSES_PER_SECOND)

    def spend(self) -> None:
        self._recovered_at = max(self._recovered_at, self._clock()) + 1 / MISSES_PER_SECOND


class SchemaCache:
    """Its methods raise `Undecodable`, or `KafkaFailure` if a later call may succeed."""

    def __init__(self, registry: SchemaRegistry, clock: Clock) -> None:
        self._registry = registry
        self._clock = clock
        self._client: RegistryClient | None = None
        self._lookups = Lookups(clock)
        self._schemas = OrderedDict[SchemaId, tuple[SchemaFile, int]]()
        self._characters = 0
        self._subjects: dict[SchemaId, list[str]] = {}
        self._problems: dict[SchemaId, tuple[str, float]] = {}
        self._back_offs = defaultdict[SchemaId, BackOff](lambda: BackOff(clock))
        self._highest_id = 0

    def __contains__(self, schema_id: SchemaId) -> bool:
        return schema_id in self._schemas

    def start_batch(self) -> None:
        self._lookups.start_batch()

    def close(self) -> None:
        if self._client:
            self._client.close()
            self._client = None

    def get(self, schema_id: SchemaId, misses: MissBudget) -> SchemaFile:
        if cached := self._schemas.get(schema_id):
            self._schemas.move_to_end(schema_id)
            return cached[0]
        problem, until = self._problems.get(schema_id, (None, 0))
        if problem and self._clock() < max(until, misses.scarce_until):
            raise Undecodable(problem)
        if schema_id in self._back_offs:
            self._back_offs[schema_id].check()
        self._require_budget(schema_id, misses)
        try:
            return self._load(schema_id)
        except NotRegistered as missing:
            misses.spend()
            raise self._remember(schema_id, str(missing), MISSING_SECONDS) from None
        except InvalidSchema as invalid:
            problem = f"schema {schema_id} cannot be used: {invalid}"
            raise self._remember(schema_id, problem, LONG_SECONDS) from None

    def in_header(self, header: bytes, misses: MissBudget) -> Schema:
        schema_id, end = header_frame(header)
        return self.get(schema_id, misses).select(header, end)[0]

    def subjects(self, schema_id: int) -> list[str]:
        """For a schema that `get` has returned."""
        if schema_id not in self._subjects:
            lookup = partial(self._connected().subjects, schema_id)
            try:
                self._subjects[schema_id] = self._lookups.run(("subjects", schema_id), lookup)
            except NotRegistered:
                self._subjects[schema_id] = []
        return self._subjects[schema_id]

    def _connected(self) -> RegistryClient:
        self._client = self._client or RegistryClient(self._registry)
        return self._client

    def _load(self, schema_id: SchemaId) -> SchemaFile:
        source = self._lookups.run(schema_id, partial(self._connected().source, schema_id))
        try:
            schema = compile_schema(source)
        except KafkaFailure as failure:
            self._back_offs[schema_id].start(failure)
            raise
        characters = len(source.text) + sum(map(len, source.references.values()))
        self._schemas[schema_id] = schema, characters
        self._characters += characters
        while len(self._schemas) > MAX_SCHEMAS or self._characters > MAX_CACHED_CHARACTERS:
            oldest, (_, characters) = self._schemas.popitem(last=False)
            self._characters -= characters
            self._subjects.pop(oldest, None)
        if isinstance(schema_id, int):
            self._highest_id = max(self._highest_id, schema_id)
        return schema

    def _remember(self, schema_id: SchemaId, problem: str, seconds: float) -> Undecodable:
        if len(self._problems) >= MAX_PROBLEMS:
            self._problems.clear()
        self._problems[schema_id] = problem, self._clock() + seconds
        return Undecodable(problem)

    def _require_budget(self, schema_id: SchemaId, misses: MissBudget) -> None:
        is_far = isinstance(schema_id, int) and schema_id > self._highest_id + PLAUSIBLE_ID_RANGE
        if is_far and misses.spent >= IMPLAUSIBLE_MISSES_AT_ONCE:
            raise Undecodable(f"the message's schema id, {schema_id}, is far above any in use")
        if misses.spent >= MISSES_AT_ONCE:
            misses.scarce_until = self._clock() + LONG_SECONDS
            raise KafkaFailure(
                "unknown_schema_ids",
                "Many messages name schemas that the registry lacks, so it is asked for only "
                f"{MISSES_PER_SECOND} new ids a second. Check that `schema_registry` is the "
                "registry that the topic's producers use.",
            )
