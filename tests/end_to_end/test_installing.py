"""The distribution, installed and run away from the checkout."""

import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.support.command import environment_for
from tests.support.headrace import Headrace

pytestmark = pytest.mark.slow

PROJECT = Path(__file__).parents[2]


def output_of(*command, cwd):
    result = subprocess.run(
        command, cwd=cwd, env=environment_for(None), capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def a_wheel(folder):
    """From the sdist, which must therefore hold all that a build needs."""
    output_of(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, cwd=PROJECT)
    return next(folder.glob("*.whl"))


def a_git_url(folder):
    """Of the files as they are now, committed or not."""
    listed = output_of("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=PROJECT)
    for file in filter(lambda file: (PROJECT / file).is_file(), listed.split("\0")):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(PROJECT / file, folder / file)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "All"]):
        output_of("git", *step, cwd=folder)
    return f"git+{folder.as_uri()}"


def install(package, home):
    """The `headrace` command of a new environment, which borrows the dependencies of this one."""
    venv.create(home)
    (packages,) = home.glob("lib/*/site-packages")
    # A path in a .pth file is not searched for more of them, so the checkout stays out of sight.
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    options = ["--no-deps", "--no-build-isolation", "--ignore-installed"]
    output_of(home / "bin/python", "-m", "pip", "install", *options, package, cwd=home)

    where = "import headrace_gateway; print(headrace_gateway.__file__)"
    assert output_of(home / "bin/python", "-c", where, cwd=home).startswith(str(packages))
    return home / "bin/headrace"


def test_a_git_url_installs_and_serves(tmp_path):
    installed = install(a_git_url(tmp_path / "package"), tmp_path / "environment")

    class Installed(Headrace):
        def command(self):
            return [installed, *super().command()[1:]]

    with Installed() as suite:
        assert suite.admin.read("me")["admin"]
        assert ("<script" in suite.anonymous.get("/").text) == bool(shutil.which("npm"))


def test_a_wheel_installs_and_its_demo_shows_every_job_and_ends(tmp_path):
    wheel = a_wheel(tmp_path / "package")
    has_console = "headrace_gateway/built_console/index.html" in ZipFile(wheel).namelist()
    assert has_console == bool(shutil.which("npm"))
    installed = install(wheel, tmp_path / "environment")
    (empty := tmp_path / "empty").mkdir()

    shown = output_of(installed, "demo", "--exit", cwd=empty)
    jobs = ("18 of 20 hosts", "revenue", "mismatch: ", "Alert", "window: last ", " 0 of them twice")
    for line in jobs:
        assert line in shown
    assert list(empty.iterdir()) == []
