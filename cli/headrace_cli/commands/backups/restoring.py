"""Restores a backup into an empty place, on either kind of database."""

import os
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from headrace_catalog.settings import CatalogSettings
from headrace_catalog.store.documents import Store
from headrace_catalog.store.kinds import PIPELINES
from headrace_catalog.store.restoring import finish_restore, unreadable_secrets
from headrace_cli.commands.backups import archive, storage, uploads
from headrace_cli.commands.backups.archive import Manifest, Reader
from headrace_cli.commands.backups.errors import Refused
from headrace_cli.commands.backups.keys import RestoreKeys
from headrace_cli.commands.backups.snapshots import Connections, connected
from headrace_cli.commands.backups.storage import STATEFUL, Stateful
from headrace_cli.serve.supervisor import locked
from headrace_ingest_writer.state.restoring import hold_pipelines
from headrace_query_runner.state.tables import tracks
from headrace_shared.core.settings import Settings
from headrace_shared.state.copying import reflected, write_rows
from headrace_shared.state.data_folder import (
    KEYS_FOLDER,
    LOCK_FILE,
    UNFINISHED_RESTORE,
    unfinished_restore_message,
)
from headrace_shared.state.database import MIGRATION_LOCK, known_revisions, migrate


@dataclass
class Restored:
    place: str
    taken_at: datetime
    pipelines: list[str] = field(default_factory=list)
    tokens: Sequence[sa.Row[Any]] = ()
    warnings: list[str] = field(default_factory=list)


async def restore_backup(
    path: Path, data_dir: Path, *, revoke_tokens: bool, lost_keys: bool
) -> Restored:
    keys = RestoreKeys(data_dir, may_be_lost=lost_keys)
    settings = storage.settings_for(data_dir, keys.secret_key)
    files_dir = storage.files_dir_for(data_dir)
    _check_owner(data_dir)
    _check_owner(files_dir)
    with archive.reading(path) as reader, storage.explaining_errors(settings):
        manifest = reader.manifest
        _check_manifest(manifest)
        restored = Restored(storage.described(settings), manifest.taken_at)
        with locked(data_dir), _marked_unfinished(data_dir, files_dir, manifest) as place:
            async with connected(settings) as connections:
                await _begin(connections, settings)
                await _restore_tables(reader, connections, settings, keys, restored)
                catalog = Store(connections["catalog"])
                pipelines = await catalog.names_by_id(PIPELINES)
                await hold_pipelines(connections["ingest-writer"], pipelines, manifest.taken_at)
                restored.pipelines = sorted(pipelines.values())
                restored.tokens = await finish_restore(
                    catalog, manifest.taken_at, revoke_tokens=revoke_tokens
                )
                uploads.restore_files(reader, files_dir)
                place.may_be_committed = bool(settings.database_url)
                for connection in connections.values():
                    await connection.commit()
            keys.save_replacements()
    restored.warnings += keys.warnings
    if not manifest.has_files_folder:
        restored.warnings.append(f"The backup was taken --without-files. Put them in {files_dir}.")
    return restored


def _check_owner(folder: Path) -> None:
    if os.geteuid() == 0 and folder.exists() and folder.stat().st_uid != 0:
        raise Refused(
            f"{folder} belongs to another user, who could not use files that root has made. "
            "Restore as the user that runs Headrace. If that is root, make root its owner."
        )


def _check_manifest(manifest: Manifest) -> None:
    known = {str(each.service): known_revisions(each.migrations) for each in STATEFUL}
    if any(entry.revision not in known.get(name, ()) for name, entry in manifest.services.items()):
        raise archive.from_a_later_release(manifest)
    uploads.check_paths(manifest.files)


@dataclass
class _Place:
    may_be_committed: bool = False
    """Whether PostgreSQL may have the tables, which must then not be left without their files."""


@contextmanager
def _marked_unfinished(data_dir: Path, files_dir: Path, manifest: Manifest) -> Iterator[_Place]:
    """An error empties the place again. After a crash, the mark keeps Headrace from starting."""
    if (data_dir / UNFINISHED_RESTORE).exists():
        raise Refused(unfinished_restore_message(data_dir))
    folders = [files_dir, data_dir] if manifest.files else [data_dir]
    allowed = {data_dir / KEYS_FOLDER, data_dir / LOCK_FILE}
    for folder in folders:
        if found := [e for e in _contents(folder) if e not in allowed and not _is_empty_folder(e)]:
            raise Refused(f"{folder} is not empty: it has {found[0].name}. Choose an empty folder.")
    before = allowed.union(*map(_contents, folders))
    mark, place = data_dir / UNFINISHED_RESTORE, _Place()
    mark.touch()
    archive.sync_folder(data_dir)
    try:
        yield place
    except BaseException:
        if not place.may_be_committed:
            with suppress(OSError):  # the mark then stays
                for folder in folders:
                    _remove([each for each in _contents(folder) if each not in {*before, mark}])
                mark.unlink()
        raise
    archive.sync_folder(data_dir)
    mark.unlink()
    archive.sync_folder(data_dir)


def _contents(folder: Path) -> list[Path]:
    entries = sorted(folder.iterdir()) if folder.exists() else []
    return [each for each in entries if each.name != uploads.LOST_AND_FOUND]


def _is_empty_folder(path: Path) -> bool:
    return path.name == "files" and path.is_dir() and not _contents(path)  # a volume's mount point


def _remove(paths: Sequence[Path]) -> None:
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


async def _begin(connections: Connections, settings: Settings) -> None:
    if not settings.database_url:
        for connection in connections.values():
            await connection.exec_driver_sql("begin immediate")
        return
    shared = connections["catalog"]
    await shared.exec_driver_sql(storage.NO_TIMEOUTS)
    await shared.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
    for each in STATEFUL:
        if await shared.run_sync(each.revision):
            raise Refused(
                f"Headrace has already used {storage.described(settings)}. Restore into a new one."
            )


async def _restore_tables(
    reader: Reader,
    connections: Connections,
    settings: CatalogSettings,
    keys: RestoreKeys,
    restored: Restored,
) -> None:
    """Each key is checked as early as it can be."""
    for each in STATEFUL:
        connection = connections[each.service]
        changed = await connection.run_sync(_load, each, reader, settings)
        restored.warnings += [
            f"PostgreSQL cannot store NUL in text. It is U+FFFD in {count:,} values of {column}."
            for column, count in changed.items()
        ]
        if each.service == "catalog":
            given = settings.secret_keys() if keys.has("secret-key") else []
            keys.require_secret_key(await unreadable_secrets(Store(connection), given))
        elif each.service == "query-runner" and await connection.scalar(tracks.select().limit(1)):
            keys.require_service_key(reader.manifest)


def _load(
    connection: sa.Connection, stateful: Stateful, reader: Reader, settings: Settings
) -> Counter[str]:
    """Makes the tables as they were, fills them, and then migrates them as an upgrade would."""
    entry, changed = reader.manifest.services[stateful.service], Counter[str]()
    migrate(connection, stateful.service, stateful.migrations, settings, entry.revision)
    tables = reflected(connection, stateful.table_names(entry.revision, settings))
    columns = {table.name: table.columns for table in entry.tables}
    for table in reversed(tables):  # a migration may have added first rows
        connection.execute(table.delete())
    for table in tables:
        if not table.name.endswith("_leases"):  # their owners are gone
            changed += write_rows(connection, table, columns[table.name], reader.table(table.name))
    migrate(connection, stateful.service, stateful.migrations, settings)
    return changed
