"""Builds the console into the gateway's package, for wheels and editable installs."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUILT = "services/gateway/headrace_gateway/built_console"


class ConsoleBuild(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if os.environ.get("WITHOUT_CONSOLE") == "true":
            return
        npm = shutil.which("npm")
        if npm is None:
            self.app.display_warning("There is no npm, so Headrace is built without its console.")
            return
        root = Path(self.root)
        # In a copy, so that a checkout's own node_modules keeps its development tools.
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "console")
            shutil.copytree(root / "console", copy, ignore=shutil.ignore_patterns("node_modules"))
            subprocess.run([npm, "ci", "--omit=dev", "--prefer-offline"], cwd=copy, check=True)
            build = [npm, "run", "build", "--", "--outDir", str(root / BUILT)]
            subprocess.run(build, cwd=copy, check=True)
