"""A document as it is before or after a change."""

from dataclasses import dataclass, field
from typing import Any, Self

from headrace_catalog.documents.hidden_fields import Path, texts_at
from headrace_catalog.store import encryption
from headrace_catalog.store.documents import StoredDocument
from headrace_catalog.store.keyring import Keyring
from headrace_catalog.store.kinds import KINDS_BY_PATH


@dataclass(frozen=True)
class Version:
    """With no arguments, that of a document which does not exist."""

    document: Any = None
    body: dict[str, Any] = field(default_factory=dict)
    short_body: dict[str, Any] = field(default_factory=dict)
    """Without the fields that have their default."""
    secrets: dict[str, str] = field(default_factory=dict)
    """Encrypted."""
    hidden: frozenset[Path] = frozenset()

    @classmethod
    def of(cls, stored: StoredDocument | None, hidden: set[Path], keyring: Keyring) -> Self:
        if stored is None:
            return cls()
        whole = encryption.join(stored.body, stored.secrets, keyring)
        document = KINDS_BY_PATH[stored.kind].adapter.validate_python(whole)
        short_body = encryption.without_defaults(document)
        short_body.pop("secrets_set", None)
        return cls(document, stored.body, short_body, stored.secrets, frozenset(hidden))

    def hides(self, path: Path) -> bool:
        return any(path[:length] in self.hidden for length in range(len(path) + 1))

    def hidden_texts(self) -> set[str]:
        return texts_at(self.body, self.hidden)
