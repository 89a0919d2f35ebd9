"""standoff init"""

from pathlib import Path
from typing import Annotated

import typer

from standoff.errors import StandoffError
from standoff.files import replace_atomically
from standoff.installation import WORKFLOW_ROOT

SNAKEFILE_TEXT = """\
# The workflow of the installed Standoff, so that upgrades reach this campaign.
from standoff.installation import WORKFLOW_ROOT

workflow.include(WORKFLOW_ROOT / "Snakefile", overwrite_default_target=True)
"""
COPIED_FILES = ("config/README.md", "slurm/config.yaml", "profiles/default/config.yaml")


def init(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The campaign directory to make.")],
    preset: Annotated[str, typer.Option(help="quick, workstation, config (blastFoam) or paper.")] = "quick",
) -> None:
    """Make a campaign directory, with a config to edit and a SLURM profile."""
    presets = {path.stem: path for path in sorted((WORKFLOW_ROOT / "config").glob("*.yaml"))}
    preset_path = presets.get(preset.removesuffix(".yaml"))
    if preset_path is None:
        raise StandoffError(f"There is no preset {preset!r}. The presets are {', '.join(presets)}.")
    files = {"Snakefile": SNAKEFILE_TEXT.encode(), "config/config.yaml": preset_path.read_bytes()}
    files |= {name: (WORKFLOW_ROOT / name).read_bytes() for name in COPIED_FILES}
    if existing := [name for name in files if (directory / name).exists()]:
        raise StandoffError(
            f"{directory}: already has {', '.join(existing)}. Nothing was changed: name a new directory."
        )
    for name, content in files.items():
        with replace_atomically(directory / name) as temporary:
            temporary.write_bytes(content)
    typer.echo(f"Edit {directory / 'config' / 'config.yaml'}, then run `standoff run` in {directory}.")
