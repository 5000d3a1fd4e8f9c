"""The FastAPI dependencies and parameters that the catalog's routes share."""

from typing import Annotated

from fastapi import Path, Query

from headrace_catalog.documents.editor import Editor
from headrace_catalog.settings import CatalogSettings
from headrace_catalog.store.keyring import Keyring
from headrace_shared.http.routing import provided
from headrace_shared.models.base import Name
from headrace_shared.state.database import Database

DEFAULT_PAGE_SIZE = 200

TheDatabase = Annotated[Database, provided(Database)]
TheEditor = Annotated[Editor, provided(Editor)]
TheKeyring = Annotated[Keyring, provided(Keyring)]
TheSettings = Annotated[CatalogSettings, provided(CatalogSettings)]
PathName = Annotated[Name, Path()]
PageSize = Annotated[int, Query(ge=1, le=1000)]
NameCursor = Annotated[Name | None, Query(description="The `next` of the page before.")]
