import sqlite3
from contextlib import closing

import pytest

from tests.support.command import in_process
from tests.support.furnishing import CSV
from tests.upgrades.stored import NAME, RELEASES, SETTINGS


@pytest.fixture(autouse=True)
def in_a_folder_with_the_key(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HEADRACE_SECRET_KEY", SETTINGS["SECRET_KEY"])


@pytest.fixture
def original(tmp_path):
    """A data folder of release 0.1.0, so that each restore runs the migrations."""
    folder = tmp_path / "original"
    (folder / "files" / NAME).mkdir(parents=True)
    (folder / "files" / NAME / "sales.csv").write_bytes(CSV)
    for dump in (RELEASES / "0.1.0-sqlite").glob("*.sql"):
        with closing(sqlite3.connect(folder / f"{dump.stem}.db")) as file:
            file.executescript(dump.read_text())
    return folder


@pytest.fixture
def backup(original, tmp_path):
    done = in_process(None, "backup", tmp_path / "backup", "--data-dir", original)
    assert done.returncode == 0, done.stderr
    return tmp_path / "backup"
