"""What a change may do to a user, above all to one of single sign-on."""

from headrace_catalog.documents.drafts import Draft
from headrace_catalog.store.documents import Key, StoredDocument
from headrace_catalog.store.kinds import USERS
from headrace_catalog.store.users import BUILT_IN_ADMIN, User
from headrace_shared.core.errors import Invalid


def checked_user(user: User, old: StoredDocument | None) -> User:
    """Keeps the stored identity.

    A save may only take rights from a user of single sign-on. Such a user chose their own name, so
    they would otherwise get whatever a definitions file later gives to that name.
    """
    before = User.model_validate(old.body) if old else User()
    if before.name == BUILT_IN_ADMIN and user.disabled:
        raise Invalid.at("disabled", "The built-in user 'admin' cannot be disabled.")
    if user.identity not in (None, before.identity):
        raise Invalid.at("identity", "Only single sign-on sets this. Leave it out.")
    if before.identity is None:
        return user
    if user.admin and not before.admin:
        raise _from_the_provider("admin", before, "the group in HEADRACE_OIDC_ADMIN_GROUP")
    if added := sorted(set(user.groups) - set(before.groups)):
        raise _from_the_provider("groups", before, f"the provider's group for '{added[0]}'")
    return user.model_copy(update={"identity": before.identity})


async def blocking(draft: Draft, uses: list[Key]) -> list[Key]:
    """The uses that prevent a deletion. Users of single sign-on simply leave a deleted group."""
    names = [name for path, name in uses if path == USERS.path]
    await draft.load(USERS, names)
    users = [await draft.lookup(USERS, name) for name in names]
    leaving = {(user.kind, user.name) for user in users if user and user.is_from_sign_on}
    return [key for key in uses if key not in leaving]


def _from_the_provider(field: str, user: User, group: str) -> Invalid:
    return Invalid.at(
        field,
        f"'{user.name}' uses single sign-on, and gets rights only from the provider. Add them to "
        f"{group}, or choose another name if you mean another user.",
    )
