"""Locating blastFoam and MPI: on PATH, through modules, a sourced script or Apptainer."""

import shlex
import subprocess
from pathlib import Path

from standoff.config.blastfoam import InstallSettings
from standoff.errors import StandoffError

PROGRAMS = ("blastFoam", "setRefinedFields", "addEmptyPatch", "blockMesh", "snappyHexMesh", "decomposePar")

_INSTALL_HINT = """
Point to blastFoam 6.2.0 in the config, under solver.blastfoam.install, with one of
  modules: [openfoam/9, blastfoam/6.2.0]
  script: /path/to/a/script/that/puts/it/on/PATH
  apptainer: /path/to/blastfoam.sif
or use the built-in solver, which needs no install:  solver: {name: builtin}"""

# The launcher of another MPI starts the ranks as separate one-rank programs. OpenFOAM reports that before it
# reads the case, which here does not exist.
_PARALLEL_START = """
"${launcher[@]}" true || exit
output=$("${launcher[@]}" "${container[@]}" blastFoam -parallel -case /dev/null 2>&1)
if [[ $output == *"parallel on 1 processor"* ]]; then echo "the ranks do not connect" >&2; exit 1; fi"""
# For Open MPI 4 and 5: a login node may allow a user one core.
_OVERSUBSCRIBE = (
    "export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe"
)


def build_shell_prelude(install: InstallSettings) -> str:
    """Return Bash code that sets PATH, and the arrays `container` and `launcher` from `$ranks`."""
    # A sourced script inherits the positional arguments, which OpenFOAM's bashrc parses as settings.
    lines = ["set --"]
    if install.modules:
        lines += ["type module &>/dev/null || source /etc/profile"]
        lines += [f"module load {shlex.join(install.modules)} || exit"]
    if install.script:
        script = shlex.quote(str(install.script))
        lines += [f"[[ -f {script} ]] || {{ echo {script}: no such file >&2; exit 1; }}", f"source {script}"]
    container = f'apptainer exec --bind "$PWD" {shlex.quote(str(install.apptainer))} '
    # Resuming and pruning need a directory for each rank. `env` sets the handler after a module, an image or
    # another node's login script has, and the variable takes precedence over the site's etc/controlDict.
    handler = "FOAM_FILEHANDLER=uncollated"
    launcher = " ".join(
        '"$ranks"'.join(shlex.quote(part) if part else "" for part in argument.split("{ranks}"))
        for argument in shlex.split(install.launcher)
    )
    lines += [f"export {handler}", f"container=({container if install.apptainer else ''}env {handler})"]
    return "\n".join([*lines, f"launcher=({launcher})"])


def _capture_failure(install: InstallSettings, commands: str, rank_count: int = 1) -> str | None:
    """Run `commands`, and return the end of their stderr if they fail, or None if they succeed."""
    script = f"ranks={rank_count}\n{build_shell_prelude(install)}\n{commands}"
    try:
        process = subprocess.run(
            ["bash", "-c", script],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=120,
        )
    except subprocess.TimeoutExpired:
        return "timeout after 120 s"
    if process.returncode == 0:
        return None
    return " ".join(process.stderr.replace("--", "").split())[-400:] or f"exit status {process.returncode}"


def check_solver(install: InstallSettings) -> None:
    # Starting each program also detects missing shared libraries.
    commands = "\n".join(f'"${{container[@]}}" {program} -help >/dev/null || exit' for program in PROGRAMS)
    if failure := _capture_failure(install, commands):
        raise StandoffError(f"blastFoam cannot be started ({failure}).{_INSTALL_HINT}")


def check_launcher(install: InstallSettings, rank_count: int, on_login_node: bool = False) -> None:
    """Start `rank_count` ranks or, on a login node, two. A job repeats the check on its own nodes."""
    commands = _PARALLEL_START
    if on_login_node:
        # srun would queue a job, so only its presence on PATH is checked.
        is_srun = Path(shlex.split(install.launcher)[0]).name == "srun"
        rank_count, commands = 2, 'hash "${launcher[0]}"' if is_srun else _OVERSUBSCRIBE + commands
    if failure := _capture_failure(install, commands, rank_count):
        raise StandoffError(
            f"MPI cannot be started with '{install.launcher}' on {rank_count} ranks ({failure}). Load the "
            "MPI that blastFoam was built with, under solver.blastfoam.install, or change `launcher` there."
        )
