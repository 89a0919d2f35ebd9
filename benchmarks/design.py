"""The design loads of a finished campaign: their check on fresh scenarios, and the commands' CPU time.

python benchmarks/design.py check results/office [--count 12] [--seed 0]
python benchmarks/design.py speed results/office
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

import standoff
from standoff.campaign.plan import Campaign
from standoff.design.search import LOAD_NAMES, list_regions
from standoff.prediction.envelope import split_sources, stack_sources
from standoff.prediction.regions import Ring
from standoff.scenarios import pack_scenarios

SOURCE_COLUMNS = ["mass_kg", "x", "y", "z", "vx", "vy", "vz"]
MAX_MEDIAN_RATIO = 1.25


def sample_region(region, count, rng):
    """Return `count` sources at the largest mass: half anywhere on the region's boundary, half anywhere."""
    candidates = rng.random((count, 5))
    candidates[:, 0] = 1
    if isinstance(region, Ring):
        candidates[::2, 1:3] = 0, 1
        return stack_sources(region.build_sources(candidates))
    masses, positions, velocities = region.build_sources(candidates)
    positions[::2, :2] = region.locate_on_outline(rng.uniform(0, region.outline.length, len(positions[::2])))
    speeds = np.linalg.norm(velocities, axis=1)
    return stack_sources(region.place_sources(positions[:, :2], masses, positions[:, 2], speeds))


def list_fresh_sources(regions, simulated, count, rng):
    """Return corners that the campaign did not simulate, for up to half of `count`, then random sources."""
    corners = []
    for zone in regions:
        if not isinstance(zone, Ring):
            limits = (zone.limits[name][1] for name in ("mass_kg", "z", "speed_m_s"))
            corners += stack_sources(
                zone.place_sources(shapely.get_coordinates(zone.outline), *limits)
            ).tolist()
    corners = [row for row in np.unique(corners, axis=0) if not np.isclose(simulated, row).all(axis=1).any()]
    corners = list(rng.permutation(corners))[: count // 2]
    samples = np.stack([sample_region(region, count, rng) for region in regions], axis=1).reshape(-1, 7)
    return np.array([*corners, *samples[: count - len(corners)]])


def check_design_loads(results, count, seed, cores):
    campaign, model = Campaign.from_directory(results), standoff.load(results / "model.h5")
    regions, design = list_regions(model), standoff.read_design_loads(results)
    design = design[design["kind"] == design["kind"][0]]
    simulated = stack_sources(pack_scenarios(campaign.list_scenarios()))
    sources = list_fresh_sources(regions, simulated, count, np.random.default_rng(seed))
    scenarios = pd.DataFrame(sources, columns=SOURCE_COLUMNS).assign(scenario=[f"f{i}" for i in range(count)])
    print(scenarios.to_string(index=False), flush=True)
    solver = campaign.config.solver.model_copy(update={"resolution": campaign.require_resolution()})
    config = campaign.config.model_copy(update={"solver": solver})
    fresh = standoff.simulate(config, scenarios, cores=cores, work_directory=results / "fresh")
    maxima = pd.concat(
        fresh[fresh["scenario"].isin(scenarios["scenario"][region.contains_sources(split_sources(sources))])]
        .groupby("probe")[list(LOAD_NAMES)]
        .max()
        .assign(zone=region.name)
        for region in regions
    )
    rows = design.merge(maxima.reset_index(names="name"), "left", ["name", "zone"], suffixes=("", "_fresh"))
    print(f"{rows['simulated'].sum()} of {len(rows)} {rows['kind'][0]} rows are confirmed.")
    has_passed = True
    for name in LOAD_NAMES:
        exceedances = rows[f"{name}_fresh"] / rows[f"{name}_high"]
        ratios = rows[f"{name}_high"] / rows[[f"{name}_fresh", f"simulated_{name}"]].max(axis=1)
        increases = rows[f"{name}_fresh"] / rows[f"simulated_{name}"]
        print(
            f"{name}: {(exceedances > 1).sum()} rows exceeded\n"
            f"  fresh / high: at most {exceedances.max():.3f}\n"
            f"  fresh / the campaign's largest: at most {increases.max():.3f}\n"
            f"  high / largest simulated: median {ratios.median():.3f}, at most {ratios.max():.3f}\n"
            f"  mesh error: median {rows[name.split('_')[0] + '_mesh_error'].median():.3f}"
        )
        has_passed &= not (exceedances > 1).any() and ratios.median() < MAX_MEDIAN_RATIO
    print("Passed." if has_passed else "Failed.")
    return has_passed


def time_commands(results):
    """Time each command on a finished campaign. `setback` runs twice, so that simulations are excluded."""

    def measure_cpu_seconds(*arguments):
        start = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
        end = resource.getrusage(resource.RUSAGE_CHILDREN)
        return end.ru_utime + end.ru_stime - start.ru_utime - start.ru_stime

    design = standoff.read_design_loads(results)
    print(f"{len(design)} rows, of which {(design['kind'] == 'panel').sum()} are panels")
    stage = (
        "import sys; from standoff.campaign.plan import Campaign; from standoff.design import stages; "
        "stages.write_design_loads(Campaign.from_directory(sys.argv[1]))"
    )
    command = ["-m", "standoff.cli"]
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory, "output.csv")
        jobs = {
            "design_loads.csv": ["-c", stage, results],
            "envelope": [*command, "envelope", results / "model.h5", "-o", output],
            "diff": [*command, "diff", results, results, "-o", output],
        }
        if design["utilisation"].notna().any() and design["zone"][0] != Ring.name:
            jobs["setback"] = [*command, "setback", results, "--zone", design["zone"][0]]
            jobs["setback, cases stored"] = jobs["setback"]
        for name, arguments in jobs.items():
            print(f"{name}: {measure_cpu_seconds(*arguments):.1f} CPU s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=["check", "speed"])
    parser.add_argument("results", type=Path)
    parser.add_argument("--count", type=int, default=12)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cores", type=int)
    options = parser.parse_args()
    if options.benchmark == "speed":
        time_commands(options.results)
    else:
        sys.exit(not check_design_loads(options.results, options.count, options.seed, options.cores))
