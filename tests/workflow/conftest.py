import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# A directory's name reaches job scripts, where this would run a command if it were not quoted.
SHELL_METACHARACTER_NAME = '<b>"x"; $(touch hit)'


class CampaignDirectory:
    """A campaign directory from `standoff init`, used as from a terminal."""

    def __init__(self, parent):
        self.path = parent / SHELL_METACHARACTER_NAME
        self.results = self.path / "results" / "tiny"
        self.path.mkdir()
        self.run_standoff("init", ".")
        shutil.copy(Path(__file__).with_name("tiny.yaml"), self.path / "config" / "config.yaml")

    def run_standoff(self, *arguments, expect_success=True, **options):
        return self.run_command(
            sys.executable, "-m", "standoff.cli", *arguments, expect_success=expect_success, **options
        )

    def run_command(self, *command, expect_success=True, **options):
        process = subprocess.run(
            command,
            cwd=self.path,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
            **options,
        )
        assert (process.returncode == 0) == expect_success, process.stdout
        assert "Traceback" not in process.stdout, process.stdout
        return process.stdout

    def read_mtimes(self):
        return {path: path.stat().st_mtime_ns for path in self.results.rglob("*") if path.is_file()}


@pytest.fixture
def campaign_directory(tmp_path):
    return CampaignDirectory(tmp_path)
