"""What the gateway tells the catalog of a person whom the identity provider has vouched for."""

from datetime import datetime
from typing import Literal

from headrace_shared.models.base import Model

SessionClient = Literal["console", "terminal"]


class Person(Model):
    issuer: str
    subject: str
    username: str
    """Only a suggestion for a new user's name. It identifies nobody."""
    description: str
    groups: list[str]
    """As the provider names them."""
    admin: bool


class SignIn(Model):
    person: Person
    client: SessionClient
    lifetime_seconds: float


class NewSession(Model):
    token: str
    user: str
    expires_at: datetime
