"""Finding a server's programs: on this machine, else fetched once into `.servers/`."""

import fcntl
import os
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

DOWNLOADS = (Path(__file__).parents[3] / ".servers").resolve()

in_quick_test = False  # set by tests/support/tiers.py


class ServerUnavailable(unittest.SkipTest):
    """A server cannot be had on this machine. pytest reports it as a skip, with this reason."""


def refuse_in_quick_test(program):
    """Whether or not it is installed, so that `make test` does the same on every machine."""
    if in_quick_test:
        raise RuntimeError(
            f"This test needs {program}, but `make test` must need only Python. "
            "Mark the test, or this case of it, with `pytest.mark.slow`."
        )


def find_program(name, *, conda_package=None, folders=()):
    """The path of a program: from PATH, else `folders`, else conda-forge's `conda_package`."""
    refuse_in_quick_test(name)
    search_path = os.pathsep.join([*os.get_exec_path(), *map(str, folders), "/usr/sbin"])
    if found := shutil.which(name, path=search_path):
        return Path(found)
    if conda_package is None:
        raise ServerUnavailable(f"{name} is not on PATH")
    return conda_environment(conda_package) / "bin" / name


def conda_environment(package):
    """The folder of an environment that holds this conda-forge package."""

    def create(folder):
        arguments = ["create", "--yes", "--prefix", folder, "--channel", "conda-forge", package]
        run_fetcher(package, "micromamba", *arguments)

    return fetch_once(package, create)


def python_package(name, version):
    """A folder for `PYTHONPATH` that holds this package from PyPI, without its dependencies."""

    def install(folder):
        arguments = ["install", "--no-deps", "--target", folder, f"{name}=={version}"]
        run_fetcher(name, sys.executable, "-m", "pip", *arguments)

    return fetch_once(f"{name}-{version}", install)


def fetch_once(name, fetch):
    """The folder `.servers/NAME`, which `fetch(folder)` makes if no process has yet."""
    refuse_in_quick_test(name)
    folder = DOWNLOADS / name
    finished = folder / ".fetched"
    DOWNLOADS.mkdir(exist_ok=True)
    with (DOWNLOADS / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            shutil.rmtree(folder, ignore_errors=True)  # what an interrupted fetch left
            fetch(folder)
            finished.touch()
    return folder


def run_fetcher(wanted, tool, *arguments):
    if shutil.which(tool) is None:
        raise ServerUnavailable(f"{wanted} is not installed, and there is no {tool} to fetch it")
    result = subprocess.run([tool, *arguments], capture_output=True, text=True)
    if result.returncode != 0:
        output = (result.stdout + result.stderr)[-1000:]
        raise ServerUnavailable(f"{wanted} is not installed, and {tool} failed: {output}")
