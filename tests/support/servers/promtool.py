"""Prometheus's `promtool`. conda-forge's Prometheus lacks it, so it is unpacked from Debian's."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.support.servers.programs import ServerUnavailable, fetch_once, run_fetcher


def find_promtool():
    return Path(shutil.which("promtool") or fetch_once("promtool", _unpack) / "usr/bin/promtool")


def promtool(*arguments):
    command = [find_promtool(), *arguments]
    environment = os.environ | {"GOGC": "400"}  # or collecting garbage takes most of its time
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def _unpack(folder):
    """Installing the package would also start a Prometheus that listens on every address."""
    folder.mkdir()
    try:
        _download("promtool", folder)
    except ServerUnavailable:
        _download("prometheus", folder)  # Debian 12 has both programs in this one
    (package,) = folder.glob("*.deb")
    run_fetcher("promtool", "dpkg-deb", "--extract", package, folder)
    package.unlink()


def _download(package, folder):
    run_fetcher("promtool", "env", f"--chdir={folder}", "apt-get", "download", package)
