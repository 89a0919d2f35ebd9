"""The built-in solver on default settings, against published formulas, reference solutions and itself.

python benchmarks/validation.py {formulas,references,block,convergence,held-out,sites} [--figures docs/images]
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from random_sites import create_random_case
from scipy.spatial.transform import Rotation

from standoff.config import SolverSettings, SourceSettings, load_config
from standoff.geometry import Probes, Structure, build_probes, build_structure
from standoff.physics import empirical
from standoff.physics.loads import QUANTITIES, extract_loads
from standoff.scenarios import Scenario, generate_scenarios
from standoff.solvers import Case, create_solver
from standoff.tables import read_table
from standoff.verification.mesh_runs import BUILTIN_RESOLUTIONS, PROBE_DIRECTION

ROOT = Path(__file__).parents[1]
SCALED_DISTANCES = np.array([1.0, 1.5, 2.0, 3.0, 5.0, 8.0, 13.0, 20.0])
REFLECTED_SCALED_DISTANCES = np.array([0.5, 1.0, 2.0, 3.0, 7.0, 20.0])
MASS_KG = 200.0  # cells scale with the mass, so one mass stands for all
LABELS = dict(zip(QUANTITIES, ("Peak", "Impulse", "Arrival"), strict=False))
FORMULAS = dict(
    zip(LABELS, (empirical.incident_peak, empirical.incident_impulse, empirical.arrival), strict=True)
)


def simulate_case(case: Case) -> dict[str, np.ndarray]:
    with tempfile.TemporaryDirectory() as directory:
        loads = extract_loads(create_solver(SolverSettings()).run_case(case, Path(directory), cores=1))
    assert not loads.faults, loads.faults
    return loads.columns


def create_case(scenario: Scenario, points, structure=None, ground=False, afterburn=True) -> Case:
    points = np.array(points, float)
    normals = np.zeros_like(points)
    if structure is not None:
        _, points, normals = structure.find_nearest(points, 0.05, ground)
    probes = Probes(tuple(map(str, range(len(points)))), points, normals)
    return Case(
        scenario, structure, ground, probes, SourceSettings(afterburn=afterburn), BUILTIN_RESOLUTIONS[0]
    )


def build_solid(parts: list[dict], ground: bool) -> Structure:
    return build_structure(load_config(None, {"structure": {"parts": parts}, "ground": ground}))


def create_axes(titles: list[str], bands: list[float], xlabel: str, ylabel: str) -> list[plt.Axes]:
    _, axes = plt.subplots(
        1, len(titles), figsize=(3.1 * len(titles), 3.2), sharey=True, layout="constrained"
    )
    for axis, title, band in zip(axes, titles, bands, strict=True):
        axis.axhspan(-band, band, color="0.92")
        axis.axhline(0, color="0.6", lw=0.7)
        axis.set(title=title, xlabel=xlabel)
    axes[0].set_ylabel(ylabel)
    return list(axes)


def plot_errors(axis: plt.Axes, name: str, x: np.ndarray, ratio: np.ndarray, style: str = "o-") -> None:
    error = 100 * (ratio - 1)
    axis.plot(x, error, style, ms=3.5, lw=1, label=name)
    print(
        f"{axis.get_title():22} {name:24} {np.nanmin(error):+5.1f}% to {np.nanmax(error):+5.1f}%, "
        f"90% from {np.nanpercentile(error, 5):+.1f}% to {np.nanpercentile(error, 95):+.1f}%, "
        f"median size {np.nanmedian(np.abs(error)):.1f}%",
        flush=True,
    )


def validate_formulas() -> None:
    titles = [*LABELS.values(), "Reflected peak", "Reflected impulse"]
    axes = create_axes(titles, [10] * 5, "Scaled distance, m/kg$^{1/3}$", "Above Kingery-Bulmash, %")
    wall = build_solid([{"box": {"min": [0, -500, -500], "max": [20, 500, 500]}}], False)
    for mass, ground in [(MASS_KG, False), (MASS_KG, True)]:
        length, name = np.cbrt(mass * (1 + ground)), f"{mass:g} kg" + " on the ground" * ground
        direction = np.array([0.8, 0.6, 0]) if ground else PROBE_DIRECTION
        loads = simulate_case(
            create_case(
                Scenario(name, mass, (0, 0, 0)), np.outer(SCALED_DISTANCES * length, direction), None, ground
            )
        )
        for axis, (key, formula) in zip(axes, FORMULAS.items(), strict=False):
            plot_errors(
                axis,
                name,
                SCALED_DISTANCES,
                loads[key] / formula(SCALED_DISTANCES) / (1 if key == "peak_kpa" else length),
            )
    length = np.cbrt(MASS_KG)
    cases = (
        create_case(Scenario("wall", MASS_KG, (-z * length, 0, 0)), [[0, 0, 0]], wall)
        for z in REFLECTED_SCALED_DISTANCES
    )
    peaks, impulses = np.hstack(
        [[loads[key] for key in QUANTITIES[:2]] for loads in map(simulate_case, cases)]
    )
    plot_errors(
        axes[3],
        "wall",
        REFLECTED_SCALED_DISTANCES,
        peaks / empirical.reflected_peak(REFLECTED_SCALED_DISTANCES),
    )
    plot_errors(
        axes[4],
        "wall",
        REFLECTED_SCALED_DISTANCES,
        impulses / length / empirical.reflected_impulse(REFLECTED_SCALED_DISTANCES),
    )
    axes[2].legend(fontsize=7, loc="lower center", ncols=1)


def validate_references() -> None:
    titles = [*(f"Tower: {label.lower()}" for label in LABELS.values()), "Moving source: peak ratio"]
    axes = create_axes(titles, [10, 10, 3, 7], "Probe", "Above the reference, %")
    table = read_table(ROOT / "examples/reference/tower.csv")
    tower = build_solid([{"cylinder": {"from": [0, 0, 0], "to": [0, 0, 9.6], "radius": 6.4}}], True)
    for name in ("rest", "moving"):
        rows = np.array(table.get_texts("case")) == name
        points = np.column_stack([table.get_numbers(axis) for axis in "xyz"])[rows]
        scenario = Scenario(name, 2000.0, (0, 0, 40), (0, 0, table.get_numbers("vz")[rows][0]))
        loads = simulate_case(create_case(scenario, points, tower, True, afterburn=False))
        for axis, key in zip(axes, LABELS, strict=False):
            expected = table.get_numbers(key, allow_empty=True)[rows]
            plot_errors(axis, name, np.arange(1, 9), loads[key] / expected, "o")
    table = read_table(ROOT / "examples/reference/moving-source.csv")
    speed, distance, angle = (table.get_numbers(key) for key in ("speed_m_s", "distance_m", "angle_deg"))
    points = distance[:, None] * np.column_stack(
        [np.cos(np.radians(angle)), np.sin(np.radians(angle)), 0 * angle]
    )

    def simulate_peaks(velocity: float) -> np.ndarray:
        scenario = Scenario("moving", 1000.0, (0, 0, 0), (velocity, 0, 0))
        return simulate_case(create_case(scenario, points[speed == speed[0]], afterburn=False))["peak_kpa"]

    at_rest = simulate_peaks(0.0)
    for value in np.unique(speed):
        rows = speed == value
        plot_errors(
            axes[3],
            f"{value:g} m/s",
            angle[rows],
            simulate_peaks(value) / at_rest / table.get_numbers("peak_ratio")[rows],
            "o",
        )
    axes[3].set_xlabel("Angle from the velocity, degrees")
    axes[2].legend(fontsize=8)
    axes[3].legend(fontsize=8, loc="upper left")


def build_boxes(*corners: tuple[list[float], list[float]]) -> Structure:
    return build_solid([{"box": {"min": low, "max": high}} for low, high in corners], True)


def validate_block() -> None:
    axes = create_axes(["Peak", "Impulse"], [10, 10], "Fraction of probes, %", "Above the reference, %")
    structure = build_boxes(([-10, -6, 0], [4, 2, 8]), ([4, -6, 0], [10, 6, 4]), ([-10, 2, 0], [-5, 6, 8]))
    for name, rows in pd.read_csv(ROOT / "examples/reference/block.csv").groupby("case"):
        scenario = Scenario(
            name, float(rows["mass_kg"].iloc[0]), tuple(rows[["source_x", "source_y", "source_z"]].iloc[0])
        )
        case = create_case(scenario, rows[list("xyz")], structure, True, afterburn=False)
        loads = simulate_case(case)
        for axis, key in zip(axes, QUANTITIES, strict=False):
            ratios = np.sort((loads[key] / rows[key]).dropna())
            plot_errors(axis, name, np.linspace(0, 100, len(ratios)), ratios, "-")
    axes[0].legend(fontsize=8)


def print_convergence(name: str, loads: dict[str, np.ndarray], fine_loads: dict[str, np.ndarray]) -> None:
    for key, error_key in zip(QUANTITIES, ("peak_mesh_error", "impulse_mesh_error"), strict=False):
        change, bound = fine_loads[key] / loads[key] - 1, loads[error_key]
        print(
            f"{name}, {key} on cells of half the size: 90% change by under "
            f"{np.quantile(np.abs(change), 0.9):.1%}, at most {change.max():+.1%}; "
            f"the estimate covers {np.mean(change <= bound):.1%}, median {np.median(bound):.1%}",
            flush=True,
        )


def validate_held_out_sites(seeds: list[int]) -> None:
    """The mesh error's coefficients were chosen on seeds 0 to 4."""
    for case in (create_random_case(seed, BUILTIN_RESOLUTIONS[0]) for seed in seeds):
        fine_case = replace(case, resolution=case.resolution / 2)
        print_convergence(case.scenario.name, simulate_case(case), simulate_case(fine_case))


def create_office_case() -> Case:
    """An office with a perimeter wall near the charge, a building opposite, and the default probes."""
    structure = build_boxes(
        ([-20, 0, 0], [-3, 14, 4]),
        ([-3, 3, 0], [3, 14, 4]),
        ([3, 0, 0], [20, 14, 4]),
        ([-20, 0, 4], [20, 14, 12]),
        ([6, 14, 0], [20, 34, 12]),
        ([-5, -3, 4], [5, 0, 4.3]),
        ([-28, -12.3, 0], [28, -12, 3]),
        ([-20, -45, 0], [20, -30, 18]),
    )
    config, scenario = load_config(None), Scenario("office", 200.0, (4, -15, 0))
    probes = build_probes(config, structure)
    return Case(scenario, structure, True, probes, config.source, BUILTIN_RESOLUTIONS[0])


def validate_sites() -> None:
    """Sites with gaps, thin members and distant parts: the loads, the CPU time and its estimate."""
    distant, building, column = (
        ([0, 80, 0], [30, 110, 15]),
        ([2, -6, 0], [8, 6, 4]),
        ([0, -0.2, 0], [0.4, 0.2, 4]),
    )
    room = [
        ([0, -3, 0], [5, -2.7, 4]),
        ([0, 2.7, 0], [5, 3, 4]),
        ([4.7, -3, 0], [5, 3, 4]),
        ([0, -3, 3.7], [5, 3, 4]),
    ]
    sites = {
        "solid wall": ([([0, -10, 0], [0.1, 10, 5]), building, distant], (2, 0, 1.5)),
        "slotted wall": (
            [([0, -10, 0], [0.1, 10, 0.4]), ([0, -10, 0.5], [0.1, 10, 5]), building, distant],
            (2, 0, 1.5),
        ),
        "column": ([column], (0, 0, 2)),
        "column, distant building": ([column, distant], (0, 0, 2)),
    }
    for offset in (0.1, 0.0):
        slats = [([0, -2.7, z], [0.1, 2.7, z + 0.3]) for z in (offset + 0.4 * np.arange(9)).tolist()]
        sites[f"louvre from {offset} m"] = [*room, *slats, distant], (4.7, 0, 2)
    cases = {
        name: create_case(Scenario(name, 1000.0, (-50, 0, 0)), [point], build_boxes(*corners), True)
        for name, (corners, point) in sites.items()
    }
    cases["office, maxima of probes"] = create_office_case()
    for name, case in cases.items():
        estimate_s, start = (
            create_solver(SolverSettings()).estimate_cost(case).core_seconds,
            time.process_time(),
        )
        loads = simulate_case(case)
        print(
            f"{name:25} {loads['peak_kpa'].max():6.1f} kPa {loads['impulse_pa_s'].max():5.0f} Pa s, "
            f"{time.process_time() - start:.1f} CPU seconds, estimated {estimate_s:.1f}",
            flush=True,
        )


def rotate_case(case: Case) -> Case:
    rotate = Rotation.from_euler("z", 30, degrees=True).apply
    scenario, probes = case.scenario, case.probes
    return replace(
        case,
        scenario=replace(
            scenario, position=tuple(rotate(scenario.position)), velocity=tuple(rotate(scenario.velocity))
        ),
        structure=Structure(rotate(case.structure.vertices), case.structure.faces),
        probes=Probes(probes.names, rotate(probes.points), rotate(probes.normals)),
    )


def validate_convergence(indices: list[int]) -> None:
    config = load_config(ROOT / "config/workstation.yaml")
    structure = build_structure(config)
    probes, scenarios = build_probes(config, structure), generate_scenarios(config, structure)
    axes = create_axes(
        ["Turned by 30 degrees", "Half the cell size"], [10, 10], "Fraction of probes, %", "Change in peak, %"
    )
    for scenario in (scenarios[index] for index in indices):
        case = Case(scenario, structure, True, probes, config.source, BUILTIN_RESOLUTIONS[0])
        base = simulate_case(case)
        for axis, other in zip(
            axes, (rotate_case(case), replace(case, resolution=case.resolution / 2)), strict=True
        ):
            other_loads = simulate_case(other)
            peak, impulse = (100 * (other_loads[key] / base[key] - 1) for key in QUANTITIES[:2])
            axis.plot(np.linspace(0, 100, len(peak)), np.sort(peak), lw=1.2, label=scenario.name)
            print(
                f"{axis.get_title():21} {scenario.name} ({scenario.mass_kg:.0f} kg): "
                f"median change {np.median(peak):+.1f}%, median size {np.median(np.abs(peak)):.1f}%, "
                f"90% under {np.percentile(np.abs(peak), 90):.1f}%, "
                f"90% of impulses under {np.percentile(np.abs(impulse), 90):.1f}%",
                flush=True,
            )
        print_convergence(scenario.name, base, other_loads)
    axes[0].legend(fontsize=8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "part", choices=["formulas", "references", "block", "convergence", "held-out", "sites"]
    )
    parser.add_argument("--figures", type=Path, default=ROOT / "docs/images")
    parser.add_argument(
        "--scenarios", type=int, nargs="+", default=[0, 1, 2], help="of the workstation design"
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=[100, 101, 102], help="of the held-out sites")
    arguments = parser.parse_args()
    if arguments.part == "held-out":
        validate_held_out_sites(arguments.seeds)
        return
    if arguments.part == "sites":
        validate_sites()
        return
    if arguments.part == "convergence":
        validate_convergence(arguments.scenarios)
    else:
        {"formulas": validate_formulas, "references": validate_references, "block": validate_block}[
            arguments.part
        ]()
    plt.savefig(arguments.figures / f"validation-{arguments.part}.png", dpi=100)


if __name__ == "__main__":
    main()
