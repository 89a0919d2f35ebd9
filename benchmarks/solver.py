"""Speed and memory of the built-in solver, beside blastFoam and rhoCentralFoam where they are installed.

python benchmarks/solver.py [--device cuda] [--baseline PATH [--scenarios N ...]] [--equal-error]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import peers

from standoff.config import load_config
from standoff.geometry import Structure, build_structure
from standoff.physics.materials import MATERIALS
from standoff.scenarios import build_scenario_columns, generate_scenarios
from standoff.solvers.builtin.backends import Backend
from standoff.solvers.builtin.backends.cpu.simd import get_native_lane_count
from standoff.solvers.builtin.backends.selection import select_backend
from standoff.solvers.builtin.integrator.time_integrator import TimeIntegrator
from standoff.solvers.builtin.mesh.hierarchy import Hierarchy
from standoff.solvers.builtin.mesh.initial_conditions import compute_cell_centres, compute_cell_volumes
from standoff.solvers.builtin.mesh.level import Level
from standoff.solvers.builtin.numerics.state import AMBIENT_STATE
from standoff.solvers.builtin.planning.domain import Domain
from standoff.solvers.builtin.planning.frames import Frame

WORKSTATION = Path(__file__).parents[1] / "config" / "workstation.yaml"
MEASUREMENT_S = 4.0
OWN_COMMAND = [sys.executable, "-m", "standoff.cli"]


def compute_wave_state(level: Level) -> np.ndarray:
    """Air that moves everywhere outside the structure, so that no line is skipped."""
    waves = 1 + 0.2 * np.sin(compute_cell_centres(level) @ (0.9, 0.6, 0.4)) * (
        compute_cell_volumes(level) > 0
    )
    return waves[:, :, None].astype(np.float32) * np.array(AMBIENT_STATE, np.float32)[:, None, None]


def measure_rate(backend: Backend, structure: Structure, cell_size: float) -> tuple[int, float]:
    """Return the cell count, and cell-steps per second of wall time on one level with walls."""
    block_counts = np.ceil(np.array([40, 28, 20]) / 8 / cell_size).astype(int)
    domain = Domain(
        Frame.create_cartesian((-20, -14, 0), has_ground=True), cell_size, 1, np.zeros(3, int), block_counts
    )
    hierarchy = Hierarchy(backend, domain, MATERIALS["tnt"], None, structure.triangles)
    hierarchy.initialize_state(compute_wave_state)
    integrator, start = TimeIntegrator(hierarchy), time.perf_counter()
    for _ in integrator.iterate_steps():
        if (elapsed_s := time.perf_counter() - start) > MEASUREMENT_S:
            break
    return hierarchy.levels[0].cell_count, integrator.cell_step_count / elapsed_s


class CommandResult(NamedTuple):
    cpu_s: float
    wall_s: float
    memory_gb: float
    loads: pd.DataFrame


def simulate_scenarios(command: list[str], scenarios: pd.DataFrame, **solver: object) -> CommandResult:
    """Run `standoff simulate` on one core, for the default structure and the given `solver` settings."""
    # With PYTHONPATH set, the baseline's command would import this version's source.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH" or command is OWN_COMMAND}
    with tempfile.TemporaryDirectory() as directory:
        config, table, output = (f"{directory}/{name}" for name in ("site.yaml", "cases.csv", "loads.csv"))
        Path(config).write_text(json.dumps({"structure": "default", "solver": solver}))
        scenarios.to_csv(table, index=False)
        start, arguments = time.perf_counter(), ["simulate", config, table, "-o", output, "--cores", "1"]
        process = subprocess.Popen([*command, *arguments], stdout=subprocess.DEVNULL, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        cpu_s, wall_s = usage.ru_utime + usage.ru_stime, time.perf_counter() - start
        return CommandResult(cpu_s, wall_s, usage.ru_maxrss / 1e6, pd.read_csv(output))


def compare_with_baseline(baseline: Path, scenarios: pd.DataFrame) -> None:
    """The reference is this version's run on cells of half the size."""
    results = {}
    for name, command in (("This version", OWN_COMMAND), ("Baseline", [str(baseline)])):
        simulate_scenarios(command, scenarios[:1], resolution=0.3)  # fills the kernel cache
        for resolution in (0.04, 0.02):
            results[name, resolution] = simulate_scenarios(command, scenarios, resolution=resolution)
    reference = results["This version", 0.02].loads
    for (name, resolution), (cpu_s, _, memory_gb, loads) in results.items():
        print(f"{name} at {resolution}: {cpu_s:.0f} CPU seconds, {memory_gb:.2f} GB")
        for key in ("peak_kpa", "impulse_pa_s"):
            change = reference[key] / loads[key] - 1
            print(
                f"  {key} changes to the reference by {change.abs().median():.1%} at the median, "
                f"under {change.abs().quantile(0.9):.1%} for 90%, and at most {change.max():+.1%}"
            )
    loads = results["This version", 0.04].loads
    is_covered = reference["peak_kpa"] <= loads["peak_kpa"] * (1 + loads["peak_mesh_error"])
    print(f"peak_mesh_error covers {is_covered.mean():.1%}, median {loads['peak_mesh_error'].median():.1%}")


def compare_devices(scenarios: pd.DataFrame) -> None:
    cpu, cuda = (
        simulate_scenarios(OWN_COMMAND, scenarios[:1], device=name).loads for name in ("cpu", "cuda")
    )
    for key in ("peak_kpa", "impulse_pa_s"):
        print(f"{key}: 99% within {(cuda[key] / cpu[key] - 1).abs().quantile(0.99):.2%} of the CPU's")
    fine = simulate_scenarios(OWN_COMMAND, scenarios[:1], device="cuda", resolution=0.02)
    print(f"One case at half the cell size: {fine.wall_s:.1f} s")
    process_count, start = len(os.sched_getaffinity(0)), time.perf_counter()
    with ThreadPoolExecutor(process_count) as pool:
        batches = [scenarios[index::process_count] for index in range(process_count)]
        list(pool.map(partial(simulate_scenarios, OWN_COMMAND, device="cuda"), batches))
    print(f"{len(scenarios)} cases, {process_count} at a time: {time.perf_counter() - start:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--device", choices=["cpu", "cuda"], default="cpu", help="cuda is timed beside the CPU"
    )
    parser.add_argument(
        "--baseline", type=Path, help="another version's `standoff` command, to time whole cases beside"
    )
    parser.add_argument(
        "--scenarios", type=int, nargs="+", default=[0, 1, 2], help="to run beside the baseline"
    )
    parser.add_argument("--equal-error", action="store_true", help="also compare cost at equal peak error")
    arguments = parser.parse_args()
    structure, rates = build_structure(load_config(WORKSTATION)), []
    print(f"SIMD width: {get_native_lane_count()} lanes")
    runs = [("cpu", 1, 0.23), ("cpu", 2, 0.23), ("cpu", 1, 0.101)]
    for device, thread_count, cell_size in runs + [("cuda", 1, 0.23), ("cuda", 1, 0.101)] * (
        arguments.device == "cuda"
    ):
        cell_count, rate = measure_rate(select_backend(device, thread_count, 0), structure, cell_size)
        rates.append(rate)
        print(
            f"{device}, {cell_count / 1e6:4.1f} million cells, {thread_count} thread(s): "
            f"{rate / 1e6:.0f} million cell-steps a second"
        )
    scenarios = pd.DataFrame(build_scenario_columns(generate_scenarios(load_config(WORKSTATION), structure)))
    if arguments.device == "cuda":
        compare_devices(scenarios)
    if arguments.baseline:
        compare_with_baseline(arguments.baseline, scenarios.iloc[arguments.scenarios])
    for name, measure_peer in (
        ("blastFoam", peers.measure_blastfoam_rate),
        ("rhoCentralFoam", peers.measure_rhocentralfoam_rate),
    ):
        rate = measure_peer()
        print(
            f"{name}: "
            + (f"{rate / 1e6:.2f} million, {rates[0] / rate:.0f} times slower" if rate else "not found")
        )
    if arguments.equal_error and (comparison := peers.compare_solvers()):
        peers.print_comparison(comparison)


if __name__ == "__main__":
    main()
