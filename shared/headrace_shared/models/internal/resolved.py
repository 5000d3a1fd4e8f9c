"""The catalog's answers to other services. They hold secrets, and never reach a user."""

from typing import Generic, TypeVar

from headrace_shared.models.base import Access, Document, GenericModel, Model
from headrace_shared.models.checks import Check
from headrace_shared.models.connections import Connection
from headrace_shared.models.results import Failure
from headrace_shared.models.sources.collections import Member
from headrace_shared.models.sources.parameters import Variable
from headrace_shared.models.sources.source import Source

D = TypeVar("D", bound=Document)


class Grant(Model):
    connection_id: str
    """Differs between two connections that had the same name at different times."""
    type: str
    access: Access


class ResolvedConnection(Model):
    id: str
    name: str
    settings: Connection
    unreadable: Failure | None = None
    """Set when no key opens one of its secrets. Report this, and dial nothing."""


class ResolvedMember(Model):
    label: str
    member: Member | None
    error: Failure | None = None
    """Why there is no member to dial, as for a location that lacks the host property."""
    has_own_label: bool = True
    """False when `label` only stands in for the one that its rows would have had."""


class ResolvedTargets(Model):
    connection: ResolvedConnection
    members: list[ResolvedMember] | None
    """In order, with distinct labels. None when there is no collection."""


class ResolvedSource(ResolvedTargets):
    reference: str | None
    """`library/NAME` or `checks/CHECK/NAME`. None when it is unsaved."""
    source: Source
    variables: dict[str, Variable]
    """Those that the source mentions and that exist."""


class ResolvedCheck(Model):
    id: str
    name: str
    check: Check
    sources: dict[str, ResolvedSource]


class Definition(GenericModel, Generic[D]):
    id: str
    """Stays through edits. One that is deleted and made again gets a new id."""
    name: str
    version: int
    """Rises with each edit of the document itself."""
    document: D
    connections: dict[str, ResolvedConnection]
    """All that it uses. Whoever can see them all can see it."""


class NamedFiles(Model):
    """The paths that one connection may be asked to open, spelt as they were saved."""

    connection: str
    path: str
    allowed_hosts: list[str]
    members: dict[str, list[str]]
    """By the document that lists them, as in "the source 'sales'". Not all need be allowed."""
