"""Hashes of all that decides a host's rows. A retry keeps only rows whose hash is unchanged."""

import hashlib

from pydantic_core import to_json

from headrace_query_runner.fetch.fanout import Target
from headrace_query_runner.runs.binding import BoundSource
from headrace_shared.models.internal.resolved import ResolvedSource

# These decide whether a host answers, and not what it answers. Users change them to fix a host.
_ACCESS_FIELDS = {
    "allow_plaintext",
    "allowed_hosts",
    "ca_certificate",
    "connect_timeout_seconds",
    "description",
    "groups",
    "logins",
    "password",
    "plaintext_use",
    "secrets_set",
    "ssh.private_key",
    "tls",
}
_ADDRESS_FIELDS = {"host", "port", "database", "path"}


def fingerprints_of(resolved: ResolvedSource, bound: BoundSource) -> dict[str, bytes]:
    """By label, of the rows that each host gives."""
    source, targets = resolved.source, bound.fleet.targets
    # A statement in a host's own time zone is bound again from these.
    values = _hash(source.parameters, source.recodes, resolved.variables, bound.sent.values)
    if source.combine:  # its follow-up queries depend on more than the hosts' statement shows
        values = _hash(values, source.query, source.queries)
    statements = {id(target.statement): target.statement for target in targets}
    sent = {key: _hash(values, repr(statement)) for key, statement in statements.items()}
    return {
        target.label: _hash(target.label, _place_of(target), sent[id(target.statement)])
        for target in targets
    }


def _place_of(target: Target) -> object:
    """The database and the user. Tokens count too, as one may select an account."""
    connection, member = target.connection, target.member
    # With an address, the connection's own host may change without affecting this member.
    address = target.driver.address_of(connection, member) if member else None
    ignored = _ACCESS_FIELDS | _ADDRESS_FIELDS if address else _ACCESS_FIELDS
    return (
        connection.model_dump(mode="json", exclude=ignored),
        {name: each for name, each in connection.secrets().items() if name not in ignored},
        address or (member and member.model_dump(exclude={"label", "tags"})),
        bool(target.statement_in),
    )


def _hash(*parts: object) -> bytes:
    return hashlib.sha256(to_json(parts, bytes_mode="hex", inf_nan_mode="strings")).digest()
