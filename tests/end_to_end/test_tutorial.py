"""The tutorial's commands, typed on a terminal beside the demo, print what the page shows."""

import os
import pty
import re
import shutil
import subprocess
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from tests.support.command import environment_for
from tests.support.headrace import COMMAND, clean_environment
from tests.support.servers.server import Server
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

PAGE = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()
(START, _), (SET_UP, _), *STEPS = re.findall(
    r"```sh\n(.*?)```\s*(?:```text\n(.*?)```)?", PAGE, re.DOTALL
)
NUMBER = r"\d[\d,.]*K?"
# Numbers must match too, except in timings and in these lines, which depend on the clock.
LIVE_LINE = re.compile(r"(DK|FI|IS|NO|SE) |\d{4}-\d\d-|5 rows|pipeline +orders ")
YESTERDAYS_LINE = re.compile(r"(APPLES|BREAD|bergen|moss|narvik|larvik|Differences:|mismatch:) ")


class Demo(Server):
    """What `make demo` runs once it has installed Headrace."""

    def command(self):
        return [COMMAND, "demo", "--port", self.port]

    def environment(self):
        return clean_environment() | {"TMPDIR": str(self.folder)}  # removed even after a kill

    def is_ready(self):
        return "  Console  " in self.log()

    def printed(self, label):
        return re.search(rf"^  {label} +(\S+)$", self.log(), re.MULTILINE)[1]


def typed_on_a_terminal(commands, folder):
    """All that they wrote to the screen. A dumb terminal gets no colours or progress bars."""
    screen, terminal = pty.openpty()
    shell = subprocess.Popen(
        ["bash", "-c", commands],
        cwd=folder,
        env=environment_for(None, TERM="dumb", COLUMNS="200", LINES="50"),
        stdin=subprocess.DEVNULL,
        stdout=terminal,
        stderr=terminal,
    )
    os.close(terminal)
    written = b""
    with suppress(OSError):  # how Linux ends a terminal's output
        while chunk := os.read(screen, 65536):
            written += chunk
    os.close(screen)
    shell.wait()
    return written.decode()


def lines_of(text):
    """Without the padding and the rules of tables, whose widths follow their numbers."""
    lines = (" ".join(line.replace("─", "").split()) for line in text.splitlines())
    return [line for line in lines if line]


def pattern_for(line):
    if line == "…":
        return r"(?:.*\n)*?"
    is_varying = LIVE_LINE.match(line) or YESTERDAYS_LINE.match(line)
    fixed_parts = re.split(NUMBER if is_varying else rf"{NUMBER}(?= ms$)", line)
    return NUMBER.join(map(re.escape, fixed_parts)).replace("…", ".*") + r"\n"


def prints(commands, shown, folder):
    printed = "".join(f"{line}\n" for line in lines_of(typed_on_a_terminal(commands, folder)))
    # Once a starved stream has skipped messages, its rollups say so for a day.
    printed = re.sub(r"skipped, unwatched|unwatched, skipped", "unwatched", printed)
    pattern = "".join(map(pattern_for, lines_of(shown)))
    assert re.fullmatch(pattern, printed), f"{commands}\nprinted\n{printed}\nand not\n{shown}"
    return True


def test_the_tutorials_commands_print_what_it_shows(tmp_path):
    assert START == "make demo\n"
    assert len(STEPS) == PAGE.count("```text") > 0
    (tmp_path / ".venv").symlink_to(COMMAND.parents[1])

    with Demo() as demo:
        set_up = SET_UP.replace("THE_URL", demo.printed("URL"))
        set_up = set_up.replace("THE_TOKEN", demo.printed("Token"))
        for commands, shown in STEPS:
            if commands.startswith("curl") and not shutil.which("curl"):
                continue  # the other steps need only Python and bash
            if commands.startswith("headrace status") or '"stream"' in commands:
                # A pipeline takes a moment to start, and a starved stream skips messages.
                eventually(partial(prints, set_up + commands, shown, tmp_path), 180)
            else:
                prints(set_up + commands, shown, tmp_path)
