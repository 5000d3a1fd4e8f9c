"""`headrace backup` and `headrace restore`, with no Headrace running."""

import asyncio
import errno
import hashlib
import json
import os
import random
import shutil
import sqlite3
import stat
import tracemalloc
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from headrace_catalog.store import tables as catalog_tables
from headrace_cli.commands.backups import archive, snapshots, uploads
from headrace_cli.commands.backups.storage import STATEFUL, settings_for
from headrace_cli.serve.keys import load_keys
from headrace_cli.serve.supervisor import start_services
from headrace_ingest_writer.state import tables as writer_tables
from headrace_query_runner.state import tables as runner_tables
from headrace_shared.core.settings import MB
from headrace_shared.state.database import open_database
from headrace_stream_window.storage import tables as window_tables
from tests.support.command import in_process
from tests.support.furnishing import CSV
from tests.upgrades.stored import NAME, SETTINGS

# Written by the first release that had the command. Never replace it.
FIRST_FORMAT = Path(__file__).with_name("format-1.backup")


def back_up(*more, file="backup", folder="original"):
    return in_process(None, "backup", file, "--data-dir", folder, *more)


def restore(*more, file="backup", folder="restored"):
    return in_process(None, "restore", file, "--data-dir", folder, *more)


def is_refused(done, words):
    assert (done.returncode, words in done.stderr) == (1, True), done.stderr
    return True


def left_in(folder):
    return {each.name for each in Path(folder).glob("*")} - {"lock"}


def sql(file, statement, *values):
    with closing(sqlite3.connect(file)) as database, database:
        return database.execute(statement, values).fetchall()


def forge(file, change):
    """Changes the manifest, and makes the checksum fit."""
    with zipfile.ZipFile(file) as old:
        members = {name: old.read(name) for name in old.namelist()}
    change(manifest := json.loads(members[archive.MANIFEST]))
    with zipfile.ZipFile(file, "w") as new:
        new.comment = archive.MARK + bytes(64)
        for name, content in (members | {archive.MANIFEST: json.dumps(manifest)}).items():
            new.writestr(name, content)
    content = file.read_bytes()[:-64]
    file.write_bytes(content + hashlib.sha256(content).hexdigest().encode())


def test_a_backup_of_the_first_format_restores_through_the_migrations():
    done = restore(file=FIRST_FORMAT)

    assert done.returncode == 0, done.stderr
    assert Path("restored/files", NAME, "sales.csv").read_bytes() == CSV
    tokens = sql("restored/catalog.db", "select user_name, id from catalog_token order by 1, 2")
    assert [tuple(line.split("\t")[:2]) for line in done.stdout.splitlines()] == tokens != []
    held = "select count(*), count(restored_to), sum(waiting_rows) from ingest_writer_pipelines"
    assert sql("restored/ingest-writer.db", held) == [(4, 4, 2)]
    assert sql("restored/ingest-writer.db", "select * from ingest_writer_leases") == []


def test_only_its_owner_reads_a_backup_and_it_has_no_key(original, monkeypatch):
    keys = load_keys(original, os.environ)
    (original / "files" / ".upload-0123").write_text("half of it")

    assert back_up().returncode == 0

    assert stat.S_IMODE(Path("backup").stat().st_mode) == 0o600
    with zipfile.ZipFile("backup") as file:
        content = b"".join(map(file.read, file.namelist()))
    assert [key for key in keys.values() if key.value.encode() in content] == []
    assert b"half of it" not in content


def test_every_table_of_every_service_is_copied():
    copied = {name for each in STATEFUL for name in each.table_names("head", settings_for(Path()))}
    declared = catalog_tables, writer_tables, runner_tables, window_tables
    assert copied == {name for each in declared for name in each.metadata.tables}


def test_a_wrong_place_gives_no_backup_and_spares_the_last(backup, original, monkeypatch):
    earlier = backup.read_bytes()
    Path("empty").mkdir()

    assert is_refused(back_up(folder="empty"), "empty has no Headrace")
    assert is_refused(back_up(folder="nowhere"), "nowhere has no Headrace")
    assert is_refused(back_up(file="original/catalog.db"), "is not a Headrace backup")
    assert is_refused(back_up(file="original/files/backup"), "Users can read")
    assert is_refused(back_up("--without-files", file="original/files/backup"), "Users can read")
    assert is_refused(back_up(file="nowhere/backup"), "There is no folder")
    monkeypatch.setenv("HEADRACE_FILES_DIR", "empty")
    assert is_refused(back_up(), "has none of Headrace's files")
    assert back_up("--without-files", file="bare").returncode == 0
    (original / "stream-window.db").write_bytes(b"")
    assert is_refused(back_up(), "The stream-window has no tables")
    (original / "stream-window.db").write_text("not a database" * 100)
    assert is_refused(back_up(), "file is not a database")

    assert backup.read_bytes() == earlier
    assert left_in(".") == {"backup", "bare", "empty", "original"}
    assert left_in("empty") == set()


def test_no_service_can_write_between_two_of_the_snapshots(original):
    files = [original / f"{each.service}.db" for each in STATEFUL]
    with snapshots._writes_paused(original):
        for file in files:
            service = sqlite3.connect(file, timeout=0)
            with closing(service), pytest.raises(sqlite3.OperationalError, match="locked"):
                service.execute("begin immediate")


def test_what_changes_during_the_copy_is_not_in_it(original, monkeypatch):
    add_table, sales = archive.Writer.add_table, original / "files" / NAME / "sales.csv"

    def change_and_add(*arguments):
        sql(original / "ingest-writer.db", "delete from ingest_writer_waiting_messages")
        sales.unlink(missing_ok=True)
        return add_table(*arguments)

    monkeypatch.setattr(archive.Writer, "add_table", change_and_add)

    assert (back_up().returncode, restore().returncode) == (0, 0)
    assert sql("restored/ingest-writer.db", "select * from ingest_writer_waiting_messages")
    assert Path("restored/files", NAME, "sales.csv").read_bytes() == CSV


def test_an_upgrade_during_the_copy_fails_it(original, monkeypatch):
    add_table = archive.Writer.add_table

    def upgrade_and_add(*arguments):
        sql(original / "catalog.db", "update catalog_migration set version_num = '9999'")
        return add_table(*arguments)

    monkeypatch.setattr(archive.Writer, "add_table", upgrade_and_add)

    assert is_refused(back_up(), "upgraded during the backup")
    assert is_refused(back_up(), "A later Headrace")


def test_a_restore_says_that_the_files_were_left_out(original):
    back_up("--without-files")

    done = restore()

    assert (done.returncode, "Put them in restored/files" in done.stderr) == (3, True)


def test_a_link_out_of_the_files_folder_is_named_and_not_followed(original):
    (original / "files" / "out.csv").symlink_to(original / "catalog.db")
    (original / "files" / "in.csv").symlink_to(f"{NAME}/sales.csv")

    done = back_up()

    assert (done.returncode, "out.csv is left out" in done.stderr) == (3, True)
    with zipfile.ZipFile("backup") as file:
        assert file.read("files/in.csv") == CSV
        assert "files/out.csv" not in file.namelist()


def test_a_missing_upload_that_a_connection_reads_is_named(original):
    (original / "files" / NAME / "sales.csv").rename(original / "files" / "other.csv")
    for path in f"{NAME}/sales.csv", "other.csv", "unused.csv":
        sql(
            original / "catalog.db",
            "insert into catalog_audit select revision + 1, at, user_name, 'create', 'files', ?, "
            "fields, null from catalog_audit order by revision desc limit 1",
            path,
        )

    done = back_up()

    assert (done.returncode, f"{NAME}/sales.csv is missing" in done.stderr) == (3, True)
    assert "unused.csv" not in done.stderr


def test_only_a_volumes_own_folder_may_be_unreadable(original, monkeypatch):
    scandir = os.scandir

    def as_a_user_who_is_not_root(path):
        if Path(path).name in ("lost+found", "private"):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", as_a_user_who_is_not_root)
    (original / "files" / "lost+found").mkdir()
    assert back_up().returncode == 0
    (original / "files" / "private").mkdir()
    assert is_refused(back_up(), "Permission denied")


def test_secrets_that_no_migration_has_encrypted_yet_are_mentioned(original):
    assert "not encrypted" in back_up().stderr
    restore()
    assert "not encrypted" not in back_up(folder="restored").stderr


def test_root_does_not_restore_into_another_users_folder(monkeypatch):
    Path("restored").mkdir()
    if os.geteuid() == 0:
        os.chown("restored", 10001, -1)
    monkeypatch.setattr(os, "geteuid", lambda: 0)

    assert is_refused(restore(file=FIRST_FORMAT), "as the user that runs Headrace")
    assert list(Path("restored").iterdir()) == []


def test_a_file_that_is_cut_short_or_altered_is_refused(backup):
    whole, chance = backup.read_bytes(), random.Random(1)
    for at in [0, len(whole) - 1, len(whole) - 70, *chance.sample(range(len(whole)), 5)]:
        for content in whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]:
            backup.write_bytes(content)
            done = restore()
            assert done.returncode == 1
            assert "cut short" in done.stderr or "damaged or altered" in done.stderr
    assert not Path("restored").exists()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda m: m.update(format=2, version="9.0", files=0), "later Headrace"),
        (lambda m: m["services"]["catalog"].update(revision="9999"), "later Headrace"),
        (lambda m: m["files"][0].update(path="../escaped"), "outside the files folder"),
        (lambda m: m["files"][0].update(path=str(Path("escaped").resolve())), "outside the files"),
        (lambda m: m["files"].append({"path": "absent", "modified_ns": 0}), "not a valid"),
    ],
)
def test_a_backup_that_cannot_be_restored_leaves_nothing(tmp_path, change, words):
    (backup := tmp_path / "backup").write_bytes(FIRST_FORMAT.read_bytes())
    forge(backup, change)

    assert is_refused(restore(), words)
    assert left_in("restored") == set()
    assert left_in(".") <= {"backup", "restored"}


def test_a_place_that_is_not_empty_is_refused_and_untouched(backup, original, monkeypatch):
    before = (original / "catalog.db").read_bytes()
    assert is_refused(restore(folder="original"), "is not empty")
    monkeypatch.setenv("HEADRACE_FILES_DIR", "original/files")
    assert is_refused(restore(), "original/files is not empty")
    assert (original / "catalog.db").read_bytes() == before
    assert left_in("original/files") == {NAME}
    Path("uploads/keys").mkdir(parents=True)
    monkeypatch.setenv("HEADRACE_FILES_DIR", "uploads")
    assert is_refused(restore(), "uploads is not empty")


def test_nothing_starts_on_a_restore_that_was_killed(monkeypatch):
    def copy_the_folder_as_a_kill_would_leave_it(*_):
        shutil.copytree("restored", "killed")

    monkeypatch.setattr(uploads, "restore_files", copy_the_folder_as_a_kill_would_leave_it)
    restore(file=FIRST_FORMAT)

    with pytest.raises(SystemExit, match="has not finished"):
        start_services("127.0.0.1", 0, Path("killed"), {}).__enter__()
    catalog = open_database("catalog", settings_for(Path("killed")), STATEFUL[0].migrations)
    with pytest.raises(RuntimeError, match="has not finished"):
        asyncio.run(catalog.__aenter__())


def test_a_restore_needs_the_secret_key_and_so_does_the_start(monkeypatch):
    for key in "", "another-secret-key-for-tests":
        monkeypatch.setenv("HEADRACE_SECRET_KEY", key)
        assert is_refused(restore(file=FIRST_FORMAT), "original HEADRACE_SECRET_KEY")
        assert left_in("restored") == set()
    monkeypatch.setenv("HEADRACE_OLD_SECRET_KEYS", SETTINGS["SECRET_KEY"])
    monkeypatch.setenv("HEADRACE_SECRET_KEY", "another-secret-key-for-tests")
    assert restore(file=FIRST_FORMAT).returncode == 0

    with pytest.raises(SystemExit, match="Set HEADRACE_SECRET_KEY"):
        load_keys(Path("restored"), {})
    assert "keys" not in left_in("restored")


def test_lost_keys_can_be_given_up(monkeypatch):
    monkeypatch.delenv("HEADRACE_SECRET_KEY")

    done = restore("--lost-keys", file=FIRST_FORMAT)

    assert (done.returncode, f"connections/{NAME}-live.token" in done.stderr) == (3, True)
    assert load_keys(Path("restored"), {})["HEADRACE_ADMIN_TOKEN"].is_new


def test_history_needs_the_service_key_and_sessions_end(monkeypatch):
    restore(file=FIRST_FORMAT, folder="original")
    track = "insert into query_runner_tracks values ('t', 'c', 'b', 'v', '2026-01-01', null, 0, 0)"
    sql("original/query-runner.db", track)
    first = "id = (select min(id) from catalog_token)"
    sql("original/catalog.db", f"update catalog_token set session_client = 'cli' where {first}")
    others = sql("original/catalog.db", "select id from catalog_token where session_client is null")
    monkeypatch.setenv("HEADRACE_SERVICE_KEY", "the-original-service-key")
    back_up()

    assert restore(folder="right").returncode == 0
    assert sorted(sql("right/catalog.db", "select id from catalog_token")) == sorted(others)
    monkeypatch.setenv("HEADRACE_SERVICE_KEY", "another-service-key-for-tests")
    assert is_refused(restore(), "original HEADRACE_SERVICE_KEY")
    with pytest.raises(SystemExit, match="Set HEADRACE_SERVICE_KEY"):
        load_keys(Path("right"), {"HEADRACE_SECRET_KEY": SETTINGS["SECRET_KEY"]})


def test_every_token_can_be_revoked():
    done = restore("--revoke-tokens", file=FIRST_FORMAT)

    assert (done.returncode, done.stdout) == (0, "")
    assert "HEADRACE_ADMIN_TOKEN" in done.stderr
    assert sql("restored/catalog.db", "select * from catalog_token") == []


@pytest.mark.slow
def test_memory_does_not_grow_with_the_data(original):
    add = (
        "with recursive n(i) as (select 1000 union all select i + 1 from n where i < 1100) "
        "insert into ingest_writer_waiting_messages select "
        "(select min(id) from ingest_writer_pipelines), i, '2026-01-01', 1, 1, zeroblob(?) from n"
    )
    sql(original / "ingest-writer.db", add, MB)
    with (original / "files" / "large").open("wb") as file:
        file.truncate(100 * MB)
    back_up(folder="nowhere"), restore(file="nothing")  # so that imports are not counted

    tracemalloc.start()
    try:
        assert (back_up().returncode, restore().returncode) == (0, 0)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak < 50 * MB
