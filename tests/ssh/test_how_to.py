"""The commands of the page on bastions, with this test's addresses in place of its examples."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.command import environment_for
from tests.support.headrace import COMMAND

pytestmark = pytest.mark.slow

PAGE = (Path(__file__).parents[2] / "docs/how-to/connect-through-a-bastion.md").read_text()


def test_the_page_leads_from_no_key_to_a_query(headrace, sshd, postgres, name, tmp_path):
    database = postgres.create_database("create table sales as select generate_series(1, 3)")
    examples = {
        "db.internal": "localhost",
        "5432": postgres.port,
        "database: shop": f"database: {database.name}",
        "reader": postgres.user,
        "bastion.example": sshd.host,
        "port: 22\n": f"port: {sshd.port}\n",
        "user: tunnel": f"user: {sshd.user}",
        "/etc/ssh/ssh_host_ed25519_key": sshd.folder / "host_ed25519",
        "shop": name,
    }
    page = re.sub("|".join(map(re.escape, examples)), lambda found: str(examples[found[0]]), PAGE)
    make_key, definition, probe, shown, fingerprint, use = re.findall(
        r"```\w+\n(.*?)```", page, re.S
    )
    path = os.pathsep.join(map(str, [COMMAND.parent, sshd.programs / "bin", *os.get_exec_path()]))
    environment = environment_for(headrace.admin, PATH=path, SHOP_PASSWORD=postgres.password)

    def typed(commands, status=0):
        done = subprocess.run(
            ["bash", "-ec", commands], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        return done

    sshd.authorize(typed(make_key).stdout)
    (file := tmp_path / f"{name}.yaml").write_text(definition)

    printed = typed(probe, status=1).stderr
    assert re.fullmatch(re.escape(shown).replace("…", r"\S+"), printed), printed
    _, offered, host_key = printed.splitlines()
    assert offered.split()[1] == typed(fingerprint).stdout.split()[1]

    file.write_text(f"{definition}    {host_key}\n")
    assert typed(use).stdout.split()[-2:] == ["sales", "3"]

    (tmp_path / "headrace_key").unlink()  # as on a pull request
    review = typed(f"headrace apply -f {file} --dry-run --skip-secrets")
    assert "0 updated" in review.stdout + review.stderr
