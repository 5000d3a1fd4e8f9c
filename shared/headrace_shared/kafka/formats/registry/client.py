"""Requests to a schema registry. They block, and raise `KafkaFailure` for an outage."""

import ssl
import time
from typing import TypeVar
from urllib.parse import quote

import httpx
import msgspec

from headrace_shared.core.settings import MB
from headrace_shared.kafka.brokers import KafkaFailure
from headrace_shared.kafka.formats.framing import SchemaId
from headrace_shared.kafka.formats.schema import InvalidSchema, SchemaSource
from headrace_shared.models.connections.kafka import SchemaRegistry
from headrace_shared.net.tls import client_context

REQUEST_SECONDS = 10
MAX_SCHEMA_BYTES = 8 * MB  # with its references
MAX_REFERENCES = 200
MAX_REFERENCE_DEPTH = 32
_NOT_FOUND_CODES = (40401, 40402, 40403)  # subject, version, schema

T = TypeVar("T")


class NotRegistered(Exception):
    """The registry itself said that it lacks something. The text is a clause."""


class _Reference(msgspec.Struct):
    name: str
    subject: str
    version: int


class _Registered(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str | None = None
    references: list[_Reference] | None = None


class _Use(msgspec.Struct):
    subject: str


class _Error(msgspec.Struct):
    error_code: int


def unavailable(cause: str) -> KafkaFailure:
    return KafkaFailure("registry_unavailable", f"The schema registry {cause}")


class RegistryClient:
    def __init__(self, registry: SchemaRegistry) -> None:
        password = registry.password.get_secret_value() if registry.password else ""
        self._http = httpx.Client(
            base_url=registry.url,
            auth=(registry.user, password) if registry.user else None,
            # A compressed reply could grow past the limit in one step.
            headers={"Accept-Encoding": "identity"},
            verify=client_context(registry.ca_certificate, None, None),
            timeout=REQUEST_SECONDS,
            follow_redirects=False,
            trust_env=False,
        )

    def close(self) -> None:
        self._http.close()

    def ping(self) -> None:
        """Asks for what any user may read, and what is short however many schemas there are."""
        status, body = self._request(path := "schemas/types")
        if status != 200 or b'"AVRO"' not in body:
            raise _failure(status, path)

    def source(self, schema_id: SchemaId) -> SchemaSource:
        """With all its references. Raises `NotRegistered` and `InvalidSchema`."""
        path = f"schemas/{'ids' if isinstance(schema_id, int) else 'guids'}/{schema_id}"
        root = self._get(path, _Registered, f"schema {schema_id}")
        references: dict[str, str] = {}
        self._add_references(root, references, ())
        return SchemaSource(root.schema_type or "AVRO", root.schema, references)

    def subjects(self, schema_id: int) -> list[str]:
        """The subjects that have this schema as a version. Raises `NotRegistered`."""
        path = f"schemas/ids/{schema_id}/versions?deleted=true"
        return [use.subject for use in self._get(path, list[_Use], f"schema {schema_id}")]

    def _add_references(
        self, schema: _Registered, found: dict[str, str], parents: tuple[str, ...]
    ) -> None:
        for reference in schema.references or ():
            name, version = reference.name, reference.version
            if name in found or name in parents:
                continue
            if len(parents) == MAX_REFERENCE_DEPTH or len(found) + len(parents) >= MAX_REFERENCES:
                raise InvalidSchema(
                    f"it has more than {MAX_REFERENCES} references, "
                    f"or they are more than {MAX_REFERENCE_DEPTH} deep"
                )
            # Dots too, so that a subject named `..` stays one segment of the path.
            subject = quote(reference.subject, safe="").replace(".", "%2E")
            referenced = self._get(
                f"subjects/{subject}/versions/{'latest' if version < 0 else version}?deleted=true",
                _Registered,
                f"version {version} of '{reference.subject[:200]}', which the schema refers to",
            )
            self._add_references(referenced, found, (*parents, name))
            found[name] = referenced.schema
            if sum(map(len, found.values())) > MAX_SCHEMA_BYTES:
                raise InvalidSchema(f"its references are larger than {MAX_SCHEMA_BYTES // MB} MB")

    def _get(self, path: str, kind: type[T], wanted: str) -> T:
        status, body = self._request(path)
        try:
            if status == 200:
                return msgspec.json.decode(body, type=kind)
            if status == 404 and _error_code(body) in _NOT_FOUND_CODES:
                raise NotRegistered(f"the schema registry has no {wanted}")
        except (ValueError, msgspec.DecodeError, RecursionError):
            pass
        raise _failure(status, path)

    def _request(self, path: str) -> tuple[int, bytes]:
        body, deadline = bytearray(), time.monotonic() + REQUEST_SECONDS
        try:
            with self._http.stream("GET", path) as reply:
                for chunk in reply.iter_raw():
                    body += chunk
                    if len(body) > MAX_SCHEMA_BYTES:
                        raise unavailable(f"sent a reply of over {MAX_SCHEMA_BYTES // MB} MB.")
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("")
        except httpx.InvalidURL:
            raise InvalidSchema("the subject of one of its references is too long") from None
        except httpx.HTTPError as error:
            raise _network_failure(error) from None
        return reply.status_code, bytes(body)


def _error_code(body: bytes) -> int:
    return msgspec.json.decode(body, type=_Error).error_code


def _failure(status: int, path: str) -> KafkaFailure:
    """Quotes nothing from the reply, which could echo the credentials."""
    if status in (401, 403):
        return KafkaFailure(
            "registry_authentication_failed",
            f"The schema registry refused the request (HTTP {status}). Check `user` and "
            "`password` in `schema_registry`, and that this user may read schemas.",
        )
    if status >= 500 or status in (408, 429):
        return unavailable(f"is failing or busy (HTTP {status}).")
    detail = (
        f"The reply from `schema_registry.url` (HTTP {status}) is not a schema registry's. Check "
        "the URL and its path. Redirects are not followed."
    )
    if path.startswith("schemas/guids"):
        detail += " The message names its schema by GUID, which older registries cannot look up."
    return KafkaFailure("not_a_registry", detail)


def _network_failure(error: httpx.HTTPError) -> KafkaFailure:
    if isinstance(error, httpx.TimeoutException):
        return unavailable("did not answer in time.")
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        return unavailable(
            "has a certificate that is not trusted, or is for another host. "
            "Check `url` and `ca_certificate` in `schema_registry`."
        )
    return unavailable("cannot be reached. Check that it is running, and `schema_registry.url`.")
