"""The location of the workflow files that ship with the library."""

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).resolve().parent

# Contains Snakefile, workflow/, scripts/, cases/, config/, envs/, profiles/ and slurm/.
WORKFLOW_ROOT = (
    _PACKAGE_DIRECTORY / "share" if (_PACKAGE_DIRECTORY / "share").is_dir() else _PACKAGE_DIRECTORY.parents[1]
)
