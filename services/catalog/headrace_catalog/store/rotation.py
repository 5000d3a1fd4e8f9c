"""Encrypts every stored secret again with the current key, so that old keys can be retired."""

from headrace_catalog.store.documents import Store
from headrace_catalog.store.keyring import Keyring
from headrace_catalog.store.kinds import KINDS
from headrace_shared.core.identity import Caller
from headrace_shared.models.base import Model


class Rotation(Model):
    rotated: int
    """How many secrets are now under the current key."""
    unreadable: list[str]
    """The secrets that no key decrypts, as `KIND/NAME.FIELD`. They are left as they were."""


async def rotate(store: Store, keyring: Keyring, caller: Caller) -> Rotation:
    rotated, unreadable, replaced = 0, [], {}
    for kind in KINDS:
        for stored in await store.find(kind):
            resealed = {}
            for field, sealed in stored.secrets.items():
                if (clear := keyring.open(sealed)) is None:
                    unreadable.append(f"{kind.path}/{stored.name}.{field}")
                else:
                    resealed[field] = keyring.seal(clear)
            if resealed:
                replaced[kind.path, stored.name] = stored.secrets | resealed
                rotated += len(resealed)
    await store.replace_secrets(replaced)
    await store.record(caller, "rotate", "keys", "secret-key")
    return Rotation(rotated=rotated, unreadable=unreadable)
