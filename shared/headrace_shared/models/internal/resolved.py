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
    """Set if one of its secrets cannot be decrypted. Report this, and do not connect."""


class ResolvedMember(Model):
    label: str
    member: Member | None
    error: Failure | None = None
    """Why `member` is None, as for a location that lacks the host property."""
    has_own_label: bool = True
    """False when the real label is unknown, and `label` is a substitute."""


class ResolvedTargets(Model):
    connection: ResolvedConnection
    members: list[ResolvedMember] | None
    """In order, with distinct labels. None when there is no collection."""


class ResolvedSource(ResolvedTargets):
    reference: str | None
    """`library/NAME` or `checks/CHECK/NAME`. None when it is unsaved."""
    source: Source
    variables: dict[str, Variable]
    """The variables that the source uses, if they exist."""


class ResolvedCheck(Model):
    id: str
    name: str
    check: Check
    sources: dict[str, ResolvedSource]


class Definition(GenericModel, Generic[D]):
    id: str
    """Unchanged by edits. A definition that is deleted and created again gets a new id."""
    name: str
    version: int
    """Increases with each edit of the document itself."""
    document: D
    connections: dict[str, ResolvedConnection]
    """The connections it uses. A user who can see all of them can see the definition."""


class NamedFiles(Model):
    """The paths that one connection may be asked to open, as they were saved."""

    connection: str
    path: str
    allowed_hosts: list[str]
    members: dict[str, list[str]]
    """Paths by the document that lists them, such as "the source 'sales'". Some may be refused."""
