"""Real blastFoam and rhoCentralFoam beside the built-in solver.

    python benchmarks/peers.py rates      cell-steps per CPU-second on a uniform grid
    python benchmarks/peers.py compare    one 3-D case on three blastFoam meshes and on the built-in solver

blastFoam is taken from PATH. Its runs for `compare` are cached in results/peers/.
"""

import argparse
import dataclasses
import hashlib
import re
import resource
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from standoff.config import BlastFoamSettings, load_config
from standoff.geometry import build_probes, build_structure
from standoff.physics.loads import extract_loads
from standoff.scenarios import Scenario
from standoff.solvers import Case, create_solver
from standoff.solvers.blastfoam import running
from standoff.solvers.blastfoam.render import plan_case, render_case
from standoff.storage import read_case, read_case_histories, write_case

RESULTS_DIRECTORY = Path(__file__).parents[1] / "results" / "peers"
CELLS_PER_SIDE = 48
STEP_COUNT = 25
WARM_UP_STEPS = 5
# The environment of Debian's and Ubuntu's `openfoam` package. It must not load blastFoam's libraries.
PACKAGED_OPENFOAM = {"PATH": "/usr/bin", "WM_PROJECT_DIR": "/usr/share/openfoam"}

BLASTFOAM_RESOLUTIONS = (0.3, 0.2, 0.14)
BUILTIN_RESOLUTION = 0.04
REFERENCE_RESOLUTION = 0.02


def _parse_cell_step_rate(log: str) -> float:
    """OpenFOAM's ExecutionTime is CPU time."""
    seconds = [float(value) for value in re.findall(r"^ExecutionTime = (\S+)", log, re.MULTILINE)]
    return CELLS_PER_SIDE**3 * (len(seconds) - 1 - WARM_UP_STEPS) / (seconds[-1] - seconds[WARM_UP_STEPS])


def _run_command(command: str, case_directory: Path, environment: dict[str, str] | None = None) -> str:
    process = subprocess.run(
        command.split(), cwd=case_directory, env=environment, capture_output=True, text=True
    )
    if process.returncode:
        raise RuntimeError(f"{command} failed:\n{process.stdout[-1000:]}{process.stderr}")
    return process.stdout


def _replace_in_file(path: Path, pattern: str, replacement: str) -> None:
    path.write_text(re.sub(pattern, replacement, path.read_text(), flags=re.DOTALL))


def _render_uniform(case_directory: Path) -> None:
    """A charge in the middle of a cube of 0.25 m cells, for STEP_COUNT fixed steps, with no AMR or probes."""
    config = load_config(None, {"ground": False, "probes.count": 1})
    scenario = Scenario("uniform", 2000.0, (0.0, 0.0, 0.0))
    case = Case(scenario, None, False, build_probes(config, None), config.source, 0.02)
    settings = BlastFoamSettings()
    plan = plan_case(case, settings)
    corner = np.full(3, CELLS_PER_SIDE * 0.25 / 2)
    layout = dataclasses.replace(plan.layout, low=-corner, high=corner, counts=(CELLS_PER_SIDE,) * 3)
    plan = dataclasses.replace(plan, layout=layout, charge=dataclasses.replace(plan.charge, level=0))
    render_case(case, plan, settings, case_directory, STEP_COUNT * 2e-6, 10**6)
    _replace_in_file(
        case_directory / "system/controlDict", r"functions.*", "deltaT 2e-6;\nadjustTimeStep no;\n"
    )
    _replace_in_file(case_directory / "constant/dynamicMeshDict", "adaptiveFvMesh", "staticFvMesh")


def measure_blastfoam_rate() -> float | None:
    """Cell-steps per CPU-second with the templates' two phases and schemes, or None without blastFoam."""
    if not shutil.which("blastFoam"):
        return None
    with tempfile.TemporaryDirectory() as name:
        _render_uniform(Path(name))
        running.run_meshing(Path(name), 1)
        return _parse_cell_step_rate(_run_command("blastFoam", Path(name)))


_RHO_CENTRAL_FOAM_FILES = {
    "constant/turbulenceProperties": "simulationType laminar;",
    "constant/thermophysicalProperties": """
        thermoType { type hePsiThermo; mixture pureMixture; transport const; thermo hConst;
                     equationOfState perfectGas; specie specie; energy sensibleInternalEnergy; }
        mixture { specie { molWeight 28.97; } thermodynamics { Cp 1004.5; Hf 0; }
                  transport { mu 0; Pr 1; } }""",
    "system/setFieldsDict": """
        regions (sphereToCell { centre (0 0 0); radius 2; fieldValues (volScalarFieldValue p 1e6); });""",
}


def measure_rhocentralfoam_rate() -> float | None:
    """The same for a burst of ideal gas in the packaged OpenFOAM, or None without it."""
    if not shutil.which("rhoCentralFoam", path=PACKAGED_OPENFOAM["PATH"]):
        return None
    with tempfile.TemporaryDirectory() as name:
        case_directory = Path(name)
        _render_uniform(case_directory)
        (case_directory / "0.orig").rename(case_directory / "0")
        (case_directory / "constant/dynamicMeshDict").unlink()
        for file, body in _RHO_CENTRAL_FOAM_FILES.items():
            header = f"FoamFile {{ version 2.0; format ascii; class dictionary; object {Path(file).name}; }}"
            (case_directory / file).write_text(f"{header}\n{body}\n")
        _replace_in_file(case_directory / "system/fvSchemes", r"reconstruct\(e\)", "reconstruct(T)")
        logs = [
            _run_command(program, case_directory, PACKAGED_OPENFOAM | {"HOME": name})
            for program in ("blockMesh", "setFields", "rhoCentralFoam")
        ]
        return _parse_cell_step_rate(logs[-1])


@dataclass(frozen=True)
class SolverRun:
    solver: str
    resolution: float
    cpu_seconds: float
    loads: dict[str, np.ndarray]

    def compute_ratios(
        self, reference: "SolverRun", name: str, reference_name: str | None = None
    ) -> np.ndarray:
        return self.loads[name] / reference.loads[reference_name or name]

    def compute_median_error(self, reference: "SolverRun", name: str = "peak_kpa") -> float:
        """The relative error at the median probe."""
        return float(np.median(np.abs(self.compute_ratios(reference, name) - 1)))


def _get_cpu_seconds() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def run_shared_case(solver_name: str, resolution: float) -> SolverRun | None:
    """1000 kg on the ground, 30 m from a 10 x 12 x 8 m block. None if blastFoam is needed and missing."""
    config = load_config(
        None,
        {
            "structure": {"parts": [{"box": {"min": [-5, -6, 0], "max": [5, 6, 8]}}]},
            "probes.count": 40,
            "solver.name": solver_name,
            "solver.blastfoam": {"amr": {"levels": 2}, "mesh": {"charge_extra_levels": 1}},
        },
    )
    structure, solver = build_structure(config), create_solver(config.solver)
    scenario = Scenario("shared", 1000.0, (-35.0, 0.0, 0.0))
    case = Case(scenario, structure, True, build_probes(config, structure), config.source, resolution)
    key = hashlib.sha256(repr((solver.get_identity(), scenario, case.probes.points)).encode()).hexdigest()[
        :10
    ]
    result_path = RESULTS_DIRECTORY / f"{solver_name}-{resolution}-{key}.h5"
    if solver_name == "builtin" or not result_path.exists():
        if solver_name == "blastfoam" and not shutil.which("blastFoam"):
            return None
        with tempfile.TemporaryDirectory() as case_directory:
            start = _get_cpu_seconds()
            solver.prepare_case(case, Path(case_directory))
            histories = solver.run_case(case, Path(case_directory))
            write_case(result_path, histories, len(case.probes), {"cpu_seconds": _get_cpu_seconds() - start})
    loads = extract_loads(read_case_histories(result_path))
    if loads.faults:
        raise RuntimeError(f"{result_path}: {loads.faults}")
    return SolverRun(solver_name, resolution, read_case(result_path).info["cpu_seconds"], loads.columns)


@dataclass(frozen=True)
class Comparison:
    reference: SolverRun
    builtin: SolverRun
    blastfoam: list[SolverRun]

    def extrapolate_cpu_seconds(self) -> float:
        """blastFoam's CPU time for the built-in solver's peak error, by power laws in the cell size."""
        log_resolutions = np.log([run.resolution for run in self.blastfoam])
        order, offset = np.polyfit(
            log_resolutions, np.log([run.compute_median_error(self.reference) for run in self.blastfoam]), 1
        )
        if order <= 0:
            return float("nan")
        log_resolution = (np.log(self.builtin.compute_median_error(self.reference)) - offset) / order
        cost = np.polyfit(log_resolutions, np.log([run.cpu_seconds for run in self.blastfoam]), 1)
        return float(np.exp(np.polyval(cost, log_resolution)))


def compare_solvers() -> Comparison | None:
    """None if blastFoam is missing and its runs are not stored."""
    peers = [run for resolution in BLASTFOAM_RESOLUTIONS if (run := run_shared_case("blastfoam", resolution))]
    if len(peers) < len(BLASTFOAM_RESOLUTIONS):
        return None
    # The reference goes first, so that compiling and loading the kernels are not timed.
    reference, builtin = (
        run_shared_case("builtin", resolution) for resolution in (REFERENCE_RESOLUTION, BUILTIN_RESOLUTION)
    )
    assert reference and builtin
    return Comparison(reference, builtin, peers)


def print_comparison(result: Comparison) -> None:
    reference = result.reference
    print(f"At the median of 40 probes, against the built-in solver at {reference.resolution}:")
    print(
        "solver     resolution   CPU s  raw peak ratio  peak ratio  peak error  impulse error  arrival error"
    )
    for run in (*result.blastfoam, result.builtin):
        ratios = (
            np.median(run.compute_ratios(reference, name, "peak_kpa"))
            for name in ("raw_peak_kpa", "peak_kpa")
        )
        errors = (
            run.compute_median_error(reference, name) for name in ("peak_kpa", "impulse_pa_s", "arrival_ms")
        )
        row = "{:<10} {:>10} {:>7.1f} {:>15.2f} {:>11.2f} {:>11.1%} {:>14.1%} {:>14.1%}"
        print(row.format(run.solver, run.resolution, run.cpu_seconds, *ratios, *errors))
    seconds = result.extrapolate_cpu_seconds()
    print(
        f"EXTRAPOLATED from the three meshes: blastFoam needs {seconds:.3g} CPU s for the built-in solver's "
        f"peak error, {seconds / result.builtin.cpu_seconds:,.0f} times as much."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["rates", "compare"])
    if parser.parse_args().part == "rates":
        for name, measure in (
            ("blastFoam", measure_blastfoam_rate),
            ("rhoCentralFoam", measure_rhocentralfoam_rate),
        ):
            rate = measure()
            print(
                f"{name}: " + (f"{rate / 1e6:.2f} million cell-steps per CPU-second" if rate else "skipped")
            )
    elif result := compare_solvers():
        print_comparison(result)
    else:
        print("Skipped: blastFoam is not on PATH.")


if __name__ == "__main__":
    main()
