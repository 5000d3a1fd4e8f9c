"""Takes a backup, whether Headrace is running or not."""

import os
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import sqlalchemy as sa

from headrace_catalog.store.documents import Store
from headrace_catalog.store.restoring import connection_paths, uploaded_paths
from headrace_cli.commands.backups import archive, storage
from headrace_cli.commands.backups.archive import Manifest, ServiceEntry, TableEntry, Writer
from headrace_cli.commands.backups.errors import Refused
from headrace_cli.commands.backups.keys import check_of
from headrace_cli.commands.backups.snapshots import Connections, begin_snapshot, connected
from headrace_cli.commands.backups.storage import STATEFUL, Stateful
from headrace_cli.commands.backups.uploads import OpenFiles
from headrace_cli.serve.keys import find_key
from headrace_shared.core.settings import Settings
from headrace_shared.state import data_folder
from headrace_shared.state.copying import read_rows, reflected
from headrace_shared.state.database import known_revisions

WHERE_TO_LOOK = "Give the --data-dir or the HEADRACE_DATABASE_URL that it runs with."
ENCRYPTS_HEADERS = "0004"  # the catalog's migration


@dataclass
class Taken:
    place: str
    rows: int = 0
    files: int = 0
    has_clear_secrets: bool = False
    warnings: list[str] = field(default_factory=list)


async def take_backup(path: Path, data_dir: Path, *, with_files: bool) -> Taken:
    settings, files_dir = storage.settings_for(data_dir), storage.files_dir_for(data_dir)
    _check_place(path, settings, files_dir, with_files=with_files)
    taken, services = Taken(storage.described(settings)), {}
    with (
        storage.explaining_errors(settings),
        archive.writing(path) as writer,
        closing(OpenFiles(files_dir)) as files,
    ):
        async with connected(settings) as connections:
            # Before the snapshot and after it, to get every file that existed at its instant.
            if with_files:
                files.open_all()
            taken_at = datetime.now(UTC)
            await begin_snapshot(connections, settings)
            if with_files:
                files.open_all()
            for each in STATEFUL:
                connection = connections[each.service]
                services[str(each.service)] = await connection.run_sync(
                    _copy_tables, each, settings, writer, taken
                )
            if with_files:
                await _check_files(Store(connections["catalog"]), files, files_dir)
            await _check_no_migration(connections, services)
        entries = files.copy_to(writer)
        key = find_key("service-key", data_dir, os.environ)
        check = check_of(key.value, taken_at) if key else None
        release = version("headrace")
        writer.add_manifest(
            Manifest(archive.FORMAT, release, taken_at, services, entries, check, with_files)
        )
    taken.files, taken.warnings = len(entries), sorted(files.warnings)
    taken.has_clear_secrets = services["catalog"].revision < ENCRYPTS_HEADERS
    return taken


def _check_place(path: Path, settings: Settings, files_dir: Path, *, with_files: bool) -> None:
    data_dir = settings.data_dir
    if (data_dir / data_folder.UNFINISHED_RESTORE).exists():
        raise Refused(data_folder.unfinished_restore_message(data_dir))
    for each in () if settings.database_url else STATEFUL:
        if not (file := data_folder.sqlite_file(data_dir, each.service)).is_file():
            raise Refused(f"{data_dir} has no Headrace: {file.name} is missing. {WHERE_TO_LOOK}")
    if path.resolve().is_relative_to(files_dir.resolve()):
        raise Refused(f"Users can read what is in {files_dir}. Put the backup somewhere else.")
    if with_files and data_dir.resolve().is_relative_to(files_dir.resolve()):
        raise Refused(f"{files_dir} contains the data folder and its keys. Give --without-files.")


async def _check_files(catalog: Store, files: OpenFiles, files_dir: Path) -> None:
    """With the wrong folder, the backup would look whole. A connection's path may be a pattern."""
    uploaded, in_use = await uploaded_paths(catalog), await connection_paths(catalog)
    expected = uploaded + in_use
    if expected and (uploaded or not files) and not any(each in files for each in expected):
        raise Refused(
            f"{files_dir} has none of Headrace's files, such as {expected[0]}. Set "
            "HEADRACE_FILES_DIR as the query runner has it, or give --without-files."
        )
    files.warnings.update(
        f"{path} is missing from {files_dir}. It was uploaded, and a connection reads it."
        for path in set(uploaded).intersection(in_use)
        if path not in files
    )


async def _check_no_migration(connections: Connections, copied: dict[str, ServiceEntry]) -> None:
    """In an older snapshot, PostgreSQL shows a table that has been rewritten as empty."""
    for each in STATEFUL:
        connection = connections[each.service]
        await connection.rollback()
        if await connection.run_sync(each.revision) != copied[each.service].revision:
            raise Refused("Headrace was upgraded during the backup. Take it again.")


def _copy_tables(
    connection: sa.Connection, stateful: Stateful, settings: Settings, writer: Writer, taken: Taken
) -> ServiceEntry:
    revision = stateful.revision(connection)
    if revision is None:
        raise Refused(f"The {stateful.service} has no tables in {taken.place}. {WHERE_TO_LOOK}")
    if revision not in known_revisions(stateful.migrations):
        raise Refused(f"A later Headrace has used {taken.place}. Take the backup with that one.")
    entries = []
    for table in reflected(connection, stateful.table_names(revision, settings)):
        with closing(read_rows(connection, table)) as chunks:
            taken.rows += writer.add_table(table.name, chunks)
        entries.append(TableEntry(str(table.name), [str(each.name) for each in table.columns]))
    return ServiceEntry(revision, entries)
