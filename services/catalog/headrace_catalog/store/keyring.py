"""Encrypts with the current secret key, and decrypts with it or an old one."""

import base64
from collections.abc import Sequence

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF


class Keyring:
    def __init__(self, secret_keys: Sequence[str]) -> None:
        self._fernet = MultiFernet([_fernet(key) for key in secret_keys])

    def seal(self, secret: str) -> str:
        return self._fernet.encrypt(secret.encode()).decode()

    def open(self, sealed: str) -> str | None:
        """None when no key fits."""
        try:
            return self._fernet.decrypt(sealed).decode()
        except InvalidToken:
            return None


def _fernet(secret_key: str) -> Fernet:
    # StoredDocument secrets depend on this derivation, so it must not change.
    key = HKDF(SHA256(), 32, salt=None, info=b"headrace secrets").derive(secret_key.encode())
    return Fernet(base64.urlsafe_b64encode(key))
