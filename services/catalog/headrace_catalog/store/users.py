"""Users and groups. Rights come from groups, and never from a user directly."""

from pydantic import Field

from headrace_shared.models.base import Document, Model, Name, ShortText, is_empty, is_none

BUILT_IN_ADMIN = "admin"
MAX_GROUPS = 200


class Group(Document):
    provider_groups: list[ShortText] = Field([], max_length=100, exclude_if=is_empty)
    """For single sign-on: the provider's groups whose members join this one. By default, the one
    with exactly this group's name."""


class Identity(Model):
    """Who a user is at the identity provider."""

    issuer: ShortText
    subject: ShortText


class User(Document):
    groups: list[Name] = Field([], max_length=MAX_GROUPS)
    admin: bool = False
    disabled: bool = Field(False, exclude_if=is_empty)
    """A disabled user cannot sign in, and their tokens and sessions are refused."""
    identity: Identity | None = Field(
        None, exclude_if=is_none, json_schema_extra={"readOnly": True}
    )
    """Set for a user whom single sign-on created."""
