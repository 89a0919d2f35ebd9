"""Locating the programs. Stub scripts replace them, and `module` and `apptainer`."""

import subprocess
from pathlib import Path

import pytest

from standoff.errors import StandoffError
from standoff.solvers.blastfoam import checkpoints
from standoff.solvers.blastfoam.install import PROGRAMS

needs_openfoam = pytest.mark.skipif(not Path("/usr/bin/decomposePar").exists(), reason="needs OpenFOAM")


def write_script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/bash\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """A directory of stub programs that is not on PATH."""
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:/usr/bin:/bin")
    monkeypatch.chdir(tmp_path)
    write_script(tmp_path / "bin" / "blastFoam", "echo 'blastFoam: command not found' >&2; exit 127")
    for name in PROGRAMS:
        write_script(tmp_path / "foam" / name, f"echo {name} >>{tmp_path}/started")
    return tmp_path / "foam"


def read_started_programs(programs):
    return tuple((programs.parent / "started").read_text().split())


def test_preflight_missing_solver_lists_install_options(make_case, programs):
    with pytest.raises(StandoffError, match=r"(?s)command not found.*modules:.*apptainer:.*name: builtin"):
        make_case()[0].run_preflight()


def test_preflight_script_with_shell_metacharacters_is_quoted(make_case, programs, tmp_path):
    setup = write_script(tmp_path / 'a "b"; $(touch y).sh', f"(($# == 0)) && PATH={programs}:$PATH")
    make_case(install={"script": setup})[0].run_preflight()
    assert read_started_programs(programs) == PROGRAMS
    assert not (tmp_path / "y").exists()


def test_preflight_with_modules_starts_all_programs(make_case, programs, monkeypatch):
    monkeypatch.setenv("BASH_FUNC_module%%", f'() {{ [[ $* == "load of/9 bf" ]] && PATH={programs}:$PATH; }}')
    make_case(install={"modules": ["of/9", "bf"]})[0].run_preflight()
    assert read_started_programs(programs) == PROGRAMS


def test_preflight_with_apptainer_starts_programs_in_image(make_case, programs, tmp_path):
    body = f'[[ $1 == exec && $4 == *"my image.sif" ]] && PATH={programs}:$PATH "${{@:5}}"'
    write_script(tmp_path / "bin" / "apptainer", body)
    make_case(install={"apptainer": tmp_path / "my image.sif"})[0].run_preflight()
    assert read_started_programs(programs) == PROGRAMS


def test_preflight_missing_launcher_raises_only_for_multiple_ranks(make_case, programs, tmp_path):
    setup = write_script(tmp_path / "setup.sh", f"PATH={programs}:$PATH")
    solver = make_case(install={"script": setup, "launcher": "absent-mpi --ntasks={ranks}"})[0]
    solver.run_preflight(1)
    with pytest.raises(StandoffError, match="MPI cannot be started with 'absent-mpi"):
        solver.run_preflight(2)


@pytest.fixture
def packaged_openfoam(programs, tmp_path):
    """A setup script for Debian's OpenFOAM, on a site that selects the collated file handler."""
    for name in ("blockMesh", "decomposePar"):
        (programs / name).unlink()
    write_script(programs / "blastFoam", 'exec /usr/bin/snappyHexMesh "$@"')  # Any parallel application.
    variables = "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 FOAM_FILEHANDLER=collated"
    # Keep Open MPI's sockets on loopback.
    variables += " OMPI_MCA_btl=self,vader OMPI_MCA_pml=ob1 OMPI_MCA_oob_tcp_if_include=lo"
    return write_script(
        tmp_path / "setup.sh", f"export PATH={programs}:$PATH WM_PROJECT_DIR=/usr/share/openfoam {variables}"
    )


@needs_openfoam
def test_preflight_launcher_of_unconnected_ranks_is_rejected(make_case, packaged_openfoam):
    make_case(install={"script": packaged_openfoam})[0].run_preflight(144, on_login_node=True)
    launcher = write_script(packaged_openfoam.with_name("other-mpi"), '"${@:2}" & "${@:2}"; wait')
    solver = make_case(install={"script": packaged_openfoam, "launcher": f"{launcher} {{ranks}}"})[0]
    with pytest.raises(StandoffError, match=r"on 2 ranks \(the ranks do not connect"):
        solver.run_preflight(144, on_login_node=True)


@needs_openfoam
def test_allrun_with_collated_site_default_writes_rank_directories(make_case, packaged_openfoam, tmp_path):
    solver, case = make_case(install={"script": packaged_openfoam, "launcher": "false {ranks}"})
    directory = tmp_path / "case"
    solver.prepare_case(case, directory)
    decomposition = directory / "system/decomposeParDict"  # Debian's build has no Scotch.
    decomposition.write_text(decomposition.read_text().replace("scotch;", "simple; coeffs { n (2 1 1); }"))
    # Allrun stops at the first parallel program, after decomposePar.
    subprocess.run(["bash", "Allrun", "2", "mesh"], cwd=directory, capture_output=True)
    rank_directories = checkpoints.list_rank_directories(directory)
    assert sorted(directory.glob("processor*")) == rank_directories
    assert [(path / "constant/polyMesh/owner").exists() for path in rank_directories] == [True, True]

    command = f"source {packaged_openfoam}; rm -r processor1; decomposePar -copyZero -force"
    subprocess.run(["bash", "-c", command], cwd=directory, capture_output=True, check=True)
    assert (directory / "processors2").exists()
    solver.prune_case(directory)
    assert not list(directory.glob("processor*"))
