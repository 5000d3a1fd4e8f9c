"""The commands of a how-to, run as its reader would."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from tests.support.command import environment_for
from tests.support.headrace import COMMAND

ROOT = Path(__file__).parents[2]
RULES = ROOT / "deploy" / "prometheus" / "alerts.yml"


def blocks_of(page, language, replacements=None):
    """`replacements` puts a test's own ports and names in place of the page's."""
    text = (ROOT / "docs" / "how-to" / page).read_text()
    for old, new in (replacements or {}).items():
        text = text.replace(old, new)
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def path_with(*programs):
    return os.pathsep.join(
        [*(str(each.parent) for each in (COMMAND, *programs)), os.environ["PATH"]]
    )


def typed(commands, api, folder=None, programs=()):
    result = subprocess.run(
        [shutil.which("bash"), "-ec", commands],
        cwd=folder,
        env=environment_for(api, PATH=path_with(*programs)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def assert_shows(printed, shown):
    """`…` stands for any text on one line."""
    assert re.fullmatch(re.escape(shown).replace("…", ".*"), printed), printed
    return True
