"""The users of single sign-on. Each is found by issuer and subject, and never by a name."""

import re
import secrets
import unicodedata
from collections.abc import Collection, Container, Iterable
from dataclasses import replace
from itertools import chain, count

import sqlalchemy as sa

from headrace_catalog.store.documents import Edit, Key, Store, StoredDocument, in_chunks
from headrace_catalog.store.kinds import GROUPS, USERS
from headrace_catalog.store.tables import audit, identities
from headrace_catalog.store.users import MAX_GROUPS, Identity, User
from headrace_shared.core.errors import Forbidden
from headrace_shared.core.identity import Caller
from headrace_shared.models.internal.sign_ins import Person

LONGEST_STEM = 50  # which leaves room in a name for a number


async def user_for(store: Store, person: Person) -> str:
    """Creates the user if need be, and replaces their rights with those that the provider gives."""
    query = sa.select(identities.c.user_name).where(
        identities.c.issuer == person.issuer, identities.c.subject == person.subject
    )
    name = await store.connection.scalar(query)
    old = await store.get(USERS, name) if name else None
    if old and old.body.get("disabled"):
        raise Forbidden(f"The user '{old.name}' is disabled. Ask an admin.", code="user_disabled")
    matches = await _matches(store, person)
    user = old or await _new_user(store, person, list(matches))
    if old is None:
        await store.write(Caller(user.name), [Edit("create", user, _uses(user))])
    elif (edit := _update(old, admin=person.admin, groups=list(matches))).fields:
        await store.write(Caller(user.name), [edit])
    remember = identities.update().values(provider_groups=sorted(set(chain(*matches.values()))))
    await store.connection.execute(remember.where(identities.c.user_name == user.name))
    return user.name


async def remove_all(store: Store, users: Iterable[str]) -> None:
    for chunk in in_chunks(users):
        await store.connection.execute(identities.delete().where(identities.c.user_name.in_(chunk)))


async def leave_groups(store: Store, caller: Caller, changed: Collection[str]) -> None:
    """People leave a changed group if it is gone, or no longer takes any of their provider's."""
    members = chain.from_iterable((await store.dependents_of(GROUPS, changed)).values())
    claims: dict[str, list[str]] = {}
    for chunk in in_chunks({name for kind, name in members if kind == USERS.path}):
        query = identities.select().where(identities.c.user_name.in_(chunk))
        claims |= {r.user_name: r.provider_groups for r in await store.connection.execute(query)}
    groups = await store.named(GROUPS, changed)
    takes = {name: _provider_groups(group) for name, group in groups.items()}
    edits = []
    for user in (await store.named(USERS, claims)).values():
        kept = [
            group
            for group in user.body["groups"]
            if group not in changed or takes.get(group, set()).intersection(claims[user.name])
        ]
        edits.append(_update(user, groups=kept))
    await store.write(caller, [edit for edit in edits if edit.fields])


def name_stem(username: str) -> str:
    """`Zoë.Berg@example.com` gives `zoe-berg`."""
    letters = unicodedata.normalize("NFKD", username.partition("@")[0])
    words = re.findall("[a-z0-9]+", letters.encode("ascii", "ignore").decode().lower())
    return "-".join(words)[:LONGEST_STEM].rstrip("-") or "user"


def free_name(stem: str, taken: Container[str]) -> str:
    names = chain([stem], (f"{stem}-{number}" for number in count(2)))
    return next(name for name in names if name not in taken)


def _update(old: StoredDocument, **fields: object) -> Edit:
    new = replace(old, version=old.version + 1, body=old.body | fields)
    return Edit("update", new, _uses(new), [f for f in fields if fields[f] != old.body[f]])


def _uses(user: StoredDocument) -> list[Key]:
    return [(GROUPS.path, group) for group in user.body["groups"]]


def _provider_groups(group: StoredDocument) -> set[str]:
    """Names must match exactly, or anyone who may name a group at the provider could join one."""
    return set(group.body.get("provider_groups", [group.name]))


async def _matches(store: Store, person: Person) -> dict[str, set[str]]:
    """The person's groups, each with those of the provider that put them in it."""
    claimed = set(person.groups)
    groups = {
        group.name: shared
        for group in await store.find(GROUPS)
        if (shared := claimed & _provider_groups(group))
    }
    if len(groups) > MAX_GROUPS:
        raise Forbidden(
            f"You would be in {len(groups):,} of Headrace's groups, and the most is {MAX_GROUPS}. "
            "Ask an admin.",
            code="too_many_groups",
        )
    return groups


async def _new_user(store: Store, person: Person, groups: list[str]) -> StoredDocument:
    # A deleted user's name is taken too, since runs and sources still name it as their author.
    stem = name_stem(person.username)
    earlier = sa.select(audit.c.name).where(
        audit.c.kind == USERS.path, audit.c.name.startswith(stem)
    )
    name = free_name(stem, {*await store.names(USERS), *await store.connection.scalars(earlier)})
    identity = Identity(issuer=person.issuer, subject=person.subject)
    await store.connection.execute(identities.insert().values(user_name=name, **dict(identity)))
    user = User(
        name=name,
        description=person.description,
        groups=groups,
        admin=person.admin,
        identity=identity,
    )
    return StoredDocument(USERS.path, name, secrets.token_hex(8), 1, user.model_dump(), {})
