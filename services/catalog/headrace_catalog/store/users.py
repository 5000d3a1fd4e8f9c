"""Users and groups. Rights come from groups, and never from a user directly."""

from pydantic import Field

from headrace_shared.models.base import Document, Name

BUILT_IN_ADMIN = "admin"


class Group(Document):
    pass


class User(Document):
    groups: list[Name] = Field([], max_length=200)
    admin: bool = False
