"""The errors and warnings shown to a user with only `view` access.

Any message may quote a row or a variable, and there is no way to tell which part does. So no
text is passed on: a viewer gets the code, and a fixed sentence for it.
"""

from collections.abc import Iterable

from headrace_shared.core.notices import Code
from headrace_shared.models.results import Failure

DETAILS_WITHHELD = "The details may quote data, so ask someone with `query` on the connection."

_CODES_BY_CAUSE = {
    "The host could not be reached.": (
        "connect_timeout",
        "connection_failed",
        "connection_refused",
        "host_unreachable",
        "name_not_resolved",
        "tls_failed",
        "token_unreachable",
        "unreachable",
        "wrong_protocol",
    ),
    "The SSH bastion in front of the host could not be reached.": ("ssh_unreachable",),
    "The SSH bastion in front of the host could not be used.": (
        "ssh_failed",
        "ssh_forwarding_refused",
        "ssh_host_key_changed",
        "ssh_host_key_missing",
        "ssh_key_refused",
    ),
    "An admin has paused the connection.": ("connection_paused",),
    "The connection ended during the query. Try again.": ("connection_lost",),
    "The host could not be queried with the connection's credentials.": (
        "authentication_failed",
        "credential_unreadable",
        "permission_denied",
        "plaintext_refused",
        "token_refused",
        "unknown_database",
        "unknown_schema",
    ),
    "The host is busy or not ready. Try again later.": (
        "not_ready",
        "rate_limited",
        "too_many_connections",
    ),
    "The host was skipped, because its entry in the collection is wrong or not allowed.": (
        "connection_not_allowed",
        "duplicate_host",
        "duplicate_member",
        "host_not_allowed",
        "invalid_member",
        "property_missing",
        "schema_not_supported",
        "unknown_connection",
    ),
    "The query that lists the members gave no usable or complete list.": (
        "invalid_member_query",
        "member_not_listed",
    ),
    "The collection has no hosts.": ("no_hosts",),
    "No host answered. `hosts` has the error of each.": ("no_host_answered",),
    "The file is missing or cannot be read.": ("file_not_found", "unreadable_file"),
    "The query or a step failed. If you gave values, check that they fit it.": (
        "query_failed",
        "type_mismatch",
    ),
    "The query did not finish in time.": ("query_timeout",),
    "A step could not convert a value.": ("cast_failed", "unmapped_value"),
    "A step or a comparison names a column that the rows lack.": ("unknown_column",),
    "There was more data than Headrace has memory for.": (
        "file_too_large",
        "memory_full",
        "out_of_memory",
        "reply_too_large",
        "too_large",
    ),
    "The run was cancelled.": ("cancelled",),
    "Headrace stopped before the run ended. Run it again.": ("interrupted",),
    "Headrace failed unexpectedly.": ("internal_error",),
    "The stream has not received any event yet.": ("waiting_for_events",),
    "The messages' schemas cannot be loaded right now.": (
        "format_not_installed",
        "invalid_format",
        "not_a_registry",
        "protoc_failed",
        "registry_authentication_failed",
        "registry_unavailable",
        "unknown_schema_ids",
    ),
    "The stream cannot read its topic right now.": (
        "kafka_failed",
        "stream_stalled",
        "too_many_streams",
        "topic_not_found",
    ),
}
_MEANINGS = {code.value: code.meaning for code in Code}
_CAUSES = _MEANINGS | {code: cause for cause, codes in _CODES_BY_CAUSE.items() for code in codes}


def failure_for_viewers(failure: Failure | None) -> Failure | None:
    if failure is None:
        return None
    cause = _CAUSES.get(failure.code, f"It failed as `{failure.code}`.")
    return Failure(code=failure.code, detail=f"{cause} {DETAILS_WITHHELD}")


def warnings_for_viewers(codes: Iterable[str]) -> list[str]:
    return [_MEANINGS[code] for code in codes if code in _MEANINGS]
