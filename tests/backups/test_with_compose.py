"""The how-to's commands for Compose, with a mock of `docker` that reads deploy/compose.yaml."""

import re
from pathlib import Path

import pytest
import yaml

from tests.backups.test_commands import FIRST_FORMAT, restore
from tests.backups.test_under_load import BLOCKS, in_a_shell
from tests.support.furnishing import CSV
from tests.upgrades.stored import NAME, SETTINGS

pytestmark = pytest.mark.slow

COMPOSE = Path(__file__).parents[2] / "deploy" / "compose.yaml"
BACK_UP, RESTORE = BLOCKS[8:]


def in_the_container(commands, folder, env_file):
    """It has only the service's variables, and those that `-e` names."""
    service = yaml.safe_load(COMPOSE.read_text())["services"]["query-runner"]
    assert service["volumes"] == ["files:/data/files"]
    names = {*service["environment"], *re.findall(r"-e (\w+)", commands)}
    script = commands.replace("\\\n", "").replace("/tmp/", "container-")
    script = re.sub(r"docker compose (exec|run) .*?query-runner ", "", script)
    script = script.replace("docker compose cp query-runner:", "cp ")
    script = re.sub(r"docker compose up .*", "", script)
    given = {name: value for name, value in env_file.items() if name in names}
    in_a_shell(script, folder, HEADRACE_DATA_DIR="data", **given)


def test_the_query_runners_container_can_restore_and_back_up(postgres, tmp_path, monkeypatch):
    env_file = {
        "HEADRACE_DATABASE_URL": postgres.create_database().url,
        "HEADRACE_SECRET_KEY": SETTINGS["SECRET_KEY"],
        "HEADRACE_SERVICE_KEY": "service-key-for-tests-only",
    }
    Path("data/files").mkdir(parents=True)
    Path("headrace.backup").write_bytes(FIRST_FORMAT.read_bytes())

    in_the_container(RESTORE, tmp_path, env_file)
    Path("headrace.backup").unlink()
    in_the_container(BACK_UP, tmp_path, env_file)

    monkeypatch.setenv("HEADRACE_DATABASE_URL", postgres.create_database().url)
    assert restore(file="headrace.backup").returncode == 0
    assert Path("restored/files", NAME, "sales.csv").read_bytes() == CSV
