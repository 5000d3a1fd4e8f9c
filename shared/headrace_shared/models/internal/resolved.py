"""The catalog's answers to other services. They hold secrets, and never reach a user."""

from datetime import datetime
from typing import Annotated, Generic, TypeVar

from pydantic import Field

from headrace_shared.core.notices import Notice, reasons_of
from headrace_shared.models.base import UNREADABLE, Access, Document, Model
from headrace_shared.models.checks.check import Check
from headrace_shared.models.connections import Connection
from headrace_shared.models.connections.allow_list import AllowList, validated_as
from headrace_shared.models.connections.sql import ServerConnection
from headrace_shared.models.pipelines import Pipeline
from headrace_shared.models.results import Failure
from headrace_shared.models.sources.members import Member, Tags
from headrace_shared.models.sources.parameters import Variable
from headrace_shared.models.sources.source import Source

D = TypeVar("D", bound=Document)


class Grant(Model):
    connection_id: str
    """Differs between two connections that had the same name at different times."""
    type: str
    access: Access
    writable: bool = False


class ResolvedConnection(Model):
    id: str
    name: str
    settings: Connection
    unreadable: Failure | None = None
    """Set if one of its own secrets cannot be decrypted. Report this, and do not connect."""

    @property
    def unusable(self) -> Failure | None:
        """Why nothing may connect with it now."""
        return self.settings.pause or self.unreadable

    def unreadable_for(self, label: str) -> Failure | None:
        """`unreadable`, or else the same for the login of the member with this label."""
        logins = self.settings.logins if isinstance(self.settings, ServerConnection) else None
        login = logins.get(label) if logins else None
        if login and login.password and login.password.get_secret_value() == UNREADABLE:
            return self.unreadable or unreadable_secrets(self.name, [f"logins.{label}.password"])
        return self.unreadable


def unreadable_secrets(connection: str, paths: list[str]) -> Failure:
    return Failure(
        code="credential_unreadable",
        detail=f"No secret key opens the stored {' and '.join(paths)} of the connection "
        f"'{connection}'. An admin can enter it again, or put the key that encrypted it in "
        "HEADRACE_OLD_SECRET_KEYS.",
    )


class ResolvedMember(Model):
    label: str
    member: Member | None
    error: Failure | None = None
    """Why `member` is None, as for a location that lacks the host property."""
    has_own_label: bool = True
    """False when the real label is unknown, and `label` is a substitute."""


class MemberListing(Model):
    """How the run of a member query ended."""

    run_id: str = Field(exclude=True)
    """Not part of a run's identity: two runs that find the same members may be shared."""
    error: Failure | None = None
    """Set if it gave no list."""
    notices: list[Notice] = []

    @property
    def is_complete(self) -> bool:
        return not (self.error or reasons_of(self.notices))


class ResolvedTargets(Model):
    connection: ResolvedConnection
    members: list[ResolvedMember] | None
    """In order, with distinct labels, after `where`. None when there is no collection."""
    member_connections: dict[str, ResolvedConnection] = {}
    """The other connections that members name, by name."""
    member_query: "MemberQuery | None" = None
    """Set if a query lists the members. `members` is then empty until the runner has run it."""
    listing: MemberListing | None = None
    """Set by the runner, once it has."""

    @property
    def connection_ids(self) -> frozenset[str]:
        """Every connection that a run uses. Its reader needs access to all of them."""
        own = frozenset(each.id for each in (self.connection, *self.member_connections.values()))
        return own | self.member_query.source.connection_ids if self.member_query else own

    @property
    def time_zone(self) -> str | None:
        """The connection's, or else the one that every member's own connection names."""
        if self.connection.settings.time_zone or not self.member_connections:
            return self.connection.settings.time_zone
        names = {each.member.connection or "" for each in self.members or () if each.member}
        used = (self.member_connections.get(name, self.connection) for name in names)
        zones = {each.settings.time_zone for each in used}
        return zones.pop() if len(zones) == 1 else None


class ResolvedSource(ResolvedTargets):
    reference: str | None
    """`library/NAME` or `checks/CHECK/NAME`. None when it is unsaved."""
    version: str | None = None
    """Of the saved definition that the run asked for. None for a source within another."""
    source: Source
    variables: dict[str, Variable]
    """The variables that the source uses, if they exist."""


class ResolvedJoin(Model):
    """A source with `inputs`."""

    reference: str | None
    version: str | None = None
    source: Source
    variables: dict[str, Variable]
    inputs: dict[str, "ResolvedSource | ResolvedJoin"]

    @property
    def connection_ids(self) -> frozenset[str]:
        return frozenset[str]().union(*(each.connection_ids for each in self.inputs.values()))


class RequiredRights(Model):
    """What it takes to use a connection that a member query's rows name."""

    access: Access
    """The caller's: `view` for a saved source, and `query` for an unsaved one."""
    authors: list[str] = []
    """The non-admins who saved the source or its member query. Each needs `query`, or they could
    run their own SQL on a connection by naming it in a row."""


class MemberQuery(Model):
    source: ResolvedSource | ResolvedJoin
    where: list[Tags]
    """The `where` of the collection, and of the library's. A member must match all of them."""
    rights: RequiredRights


class ResolvedCheck(Model):
    id: str | None
    """None, like `name`, when it is unsaved. It then has no history."""
    name: str | None
    version: str | None = None
    check: Check
    sources: dict[str, ResolvedSource | ResolvedJoin]

    @property
    def connection_ids(self) -> frozenset[str]:
        return frozenset[str]().union(*(each.connection_ids for each in self.sources.values()))


class ResolvedPipeline(Model):
    """An unsaved pipeline that could be saved."""

    pipeline: Pipeline
    """With each `copy_of` replaced."""
    connections: dict[str, ResolvedConnection]
    """Those of its output and of a Kafka input."""


class CheckIdentity(Model):
    """Tells a check from earlier ones with the same name."""

    id: str
    created_at: datetime | None


class CurrentVersion(Model):
    """Of a saved source or check."""

    id: str
    version: str
    """Comparable with a run's `definition_version`."""
    created_at: datetime | None


class Definition(Model, Generic[D]):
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
    allowed_hosts: Annotated[AllowList, validated_as(list[str])]
    members: dict[str, list[str]]
    """Paths by the document that lists them, such as "the source 'sales'". Some may be refused."""
