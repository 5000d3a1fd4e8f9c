"""The catalog, put together. It stores all that users define, and calls nobody."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI

from headrace_catalog.editor import Editor
from headrace_catalog.keyring import Keyring
from headrace_catalog.rotation import Rotation, rotate
from headrace_catalog.routes import administration, definitions, documents, internal, people
from headrace_catalog.settings import CatalogSettings
from headrace_catalog.store import changing
from headrace_shared import readiness
from headrace_shared.app import create_app
from headrace_shared.database import open_database
from headrace_shared.identity import SYSTEM

MIGRATIONS = Path(__file__).parent / "migrations"


def build() -> FastAPI:
    settings = CatalogSettings()

    @asynccontextmanager
    async def open_parts() -> AsyncIterator[list[object]]:
        async with open_database("catalog", settings, MIGRATIONS) as database:
            yield [database, Editor(database), Keyring(settings.secret_keys())]

    routers = [
        readiness.router,
        internal.router,
        *documents.routers,
        people.router,
        definitions.router,
        administration.router,
        administration.internal,
    ]
    return create_app("catalog", settings, routers, open_parts)


async def rotate_without_serving(settings: CatalogSettings) -> Rotation:
    """Safe beside a running catalog that has the same keys."""
    async with (
        open_database("catalog", settings, MIGRATIONS) as database,
        changing(database) as store,
    ):
        return await rotate(store, Keyring(settings.secret_keys()), SYSTEM)
