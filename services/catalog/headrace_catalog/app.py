"""Builds the catalog's app. It stores everything that users define, and calls no other service."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI

from headrace_catalog.api import (
    administration,
    definitions,
    documents,
    internal,
    pins,
    sessions,
    users,
)
from headrace_catalog.documents.editor import Editor
from headrace_catalog.settings import CatalogSettings
from headrace_catalog.store.documents import changing
from headrace_catalog.store.keyring import Keyring
from headrace_catalog.store.rotation import Rotation, rotate
from headrace_catalog.store.tables import MIGRATIONS
from headrace_shared.core.identity import SYSTEM
from headrace_shared.http import readiness
from headrace_shared.http.app import create_app
from headrace_shared.state.database import open_database


def build() -> FastAPI:
    settings = CatalogSettings()

    @asynccontextmanager
    async def open_components() -> AsyncIterator[list[object]]:
        async with open_database("catalog", settings, MIGRATIONS) as database:
            yield [database, Editor(database), Keyring(settings.secret_keys())]

    routers = [
        readiness.router,
        internal.router,
        *documents.routers,
        users.router,
        sessions.router,
        sessions.internal,
        pins.router,
        definitions.router,
        administration.router,
        administration.internal,
    ]
    return create_app("catalog", settings, routers, open_components)


async def rotate_without_serving(settings: CatalogSettings) -> Rotation:
    """Safe beside a running catalog that has the same keys."""
    async with (
        open_database("catalog", settings, MIGRATIONS) as database,
        changing(database) as store,
    ):
        return await rotate(store, Keyring(settings.secret_keys()), SYSTEM)
