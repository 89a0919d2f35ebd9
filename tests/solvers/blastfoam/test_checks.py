"""The checks on checkpoints, logs and sampled positions, on synthetic files."""

import numpy as np
import pytest

from standoff.config import BlastFoamSettings
from standoff.errors import CaseFailed, StandoffError
from standoff.solvers.blastfoam import checkpoints, running
from standoff.solvers.blastfoam.probe_files import ProbeRecord, list_time_directories
from standoff.solvers.blastfoam.render import plan_case
from standoff.solvers.blastfoam.solver import validate_sample_positions


def write_probes(case, start, end):
    path = case / "postProcessing" / "probes" / str(start) / "p"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("# Probe 0 (0 0 0)\n" + "".join(f"{t} 1e5\n" for t in np.linspace(start, end, 9)))


@pytest.fixture
def killed_case(tmp_path):
    for rank in (0, 1):
        for time in ("0", "5e-05", "0.01", "0.02"):
            for name in checkpoints.REQUIRED_FILES:
                path = tmp_path / f"processor{rank}" / time / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text("values\n// ********** //\n")
    write_probes(tmp_path, 0, 0.025)
    return tmp_path


def test_rewind_complete_checkpoint_returns_latest_time(killed_case):
    assert checkpoints.rewind_to_checkpoint(killed_case) == 0.02


@pytest.mark.parametrize("name", ["e", "polyMesh/faces"])
@pytest.mark.parametrize("size", [None, 0, 12])
def test_rewind_incomplete_rank_selects_previous_checkpoint(killed_case, name, size):
    write_probes(killed_case, 0.02, 0.022)
    path = killed_case / "processor1" / "0.02" / name
    path.unlink() if size is None else path.write_bytes(path.read_bytes()[:size])
    assert checkpoints.rewind_to_checkpoint(killed_case) == 0.01
    assert list_time_directories(killed_case / "processor0")[-1].name == "0.01"
    assert [
        directory.name for directory in list_time_directories(killed_case / "postProcessing" / "probes")
    ] == ["0"]


def test_rewind_short_probe_record_selects_earlier_checkpoint(killed_case):
    write_probes(killed_case, 0, 0.005)
    assert checkpoints.rewind_to_checkpoint(killed_case) == 5e-5


def test_delete_fields_retains_probe_files(killed_case):
    checkpoints.delete_fields(killed_case)
    assert [path.name for path in killed_case.rglob("*") if path.is_file()] == ["p"]


def format_totals(mass=1000.0, momentum=1e6, energy=1000 * (7e9 / 1630 + 5e5)):
    """A log as blastFoam writes it, for 1000 kg at 1000 m/s in 1225 t of air."""
    air = 1e6 * 101325 / 0.4
    values = {
        "alphaRho.tnt": mass,
        "alphaRho.air": 1.225e6,
        "rhoU": f"({momentum} 0 0)",
        "rhoE": air + energy,
    }
    reports = (f"{k} [1 -3 0 0 0 0 0] :\n    Original = {v}\n    Current = {v}\n" for k, v in values.items())
    return "Time = 1e-06\n" + "".join(reports) + "Time = 2e-06\n"


def replay_log(make_case, directory, log, exit_command="exit 0"):
    case = make_case(velocity=(1000, 0, 0), afterburn=False)[1]
    (directory / "output").write_text(log)
    (directory / "Allrun").write_text(f"cat output; {exit_command}")
    running.run_solver(directory, 1, plan_case(case, BlastFoamSettings()).charge, lambda time: None)


def test_run_solver_source_within_tolerance_is_validated(make_case, tmp_path):
    replay_log(make_case, tmp_path, format_totals(mass=1005) + "End\n")
    assert running.is_source_validated(tmp_path)


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (format_totals(mass=930), r"mass by -7\.0%"),
        (format_totals(momentum=2e6), r"momentum by \+100\.0%"),
        (format_totals(energy=1000 * (0.82 * 7e9 / 1630 + 5e5)), r"energy by -16\.1%"),
        ("Time = 0.1\n" * 200, "cannot be checked"),
        (format_totals() + "max(p): nan, min(p): nan\n", "diverged"),
        (format_totals() + "max(p): 1.2e+20, min(p): 0\n", "diverged"),
    ],
    ids=["mass", "momentum", "energy", "no totals", "nan", "huge"],
)
def test_run_solver_fault_with_zero_exit_status_raises_case_failed(make_case, tmp_path, log, cause):
    with pytest.raises(CaseFailed, match=cause):
        replay_log(make_case, tmp_path, log + "End\n")


def test_run_solver_fatal_error_is_permanent_and_kill_is_retryable(make_case, tmp_path):
    with pytest.raises(CaseFailed, match="keyword Q0 is undefined"):
        replay_log(
            make_case,
            tmp_path,
            "[1] --> FOAM FATAL IO ERROR: \n[1] keyword Q0 is undefined\n",
            exit_command="exit 1",
        )
    with pytest.raises(StandoffError, match="killed") as error:
        replay_log(make_case, tmp_path, format_totals(), exit_command="exit 137")
    assert not isinstance(error.value, CaseFailed)


def test_run_solver_sigfpe_reports_divergence(make_case, tmp_path):
    with pytest.raises(CaseFailed, match="diverged"):
        replay_log(make_case, tmp_path, format_totals(), exit_command="ulimit -c 0; kill -FPE $$")


def test_validate_sample_positions_displaced_probe_is_named(make_case):
    case = make_case(resolution=0.02)[1]
    plan = plan_case(case, BlastFoamSettings())
    record = ProbeRecord(plan.samples.copy(), np.arange(3.0), np.full((12, 3), 101325.0))
    record.positions[2, 0] += 0.1
    validate_sample_positions(case, plan, record)
    record.positions[4, 2] += 0.8
    with pytest.raises(CaseFailed, match=rf"^probe {case.probes.names[4]}: displaced by 0\.8 m[^;]*$"):
        validate_sample_positions(case, plan, record)
