"""CPU time of the hand-over commands on the office, with its panels and with ten times as many.

    python benchmarks/export.py

The histories are analytic, so no simulation runs. The mesh covers each panel with 6 x 6 shells.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from standoff.campaign.site import Site
from standoff.config import load_config
from standoff.physics.averaging import average_histories
from standoff.physics.loads import Histories, extract_loads
from standoff.scenarios import Scenario
from standoff.storage import Dataset, write_case, write_dataset
from standoff.tables import write_table

EXAMPLES = Path(__file__).parents[1] / "examples"
SCENARIOS = [Scenario(f"s{index}", 500, (x, -15, 0)) for index, x in enumerate(np.linspace(-30, 30, 12))]
TIME_S, SHELLS_PER_EDGE = np.linspace(0, 0.4, 2000), 6
DECK = "export . --deck-units m-kg-s --format"
COMMANDS = (
    "airblast --mass 500 --distance 15",
    "export . -o schedule.xlsx",
    "export . --resultants -o resultants.csv",
    f"{DECK} ls-dyna -o curves",
    f"{DECK} ls-dyna --mesh mesh.inp -o decks",
    f"{DECK} calculix --mesh mesh.inp -o decks",
    f"{DECK} opensees --mesh mesh.inp -o decks",
    "report .",
)


def compute_histories(scenario: Scenario, points: np.ndarray) -> Histories:
    distance = np.linalg.norm(points - scenario.position, axis=1, keepdims=True)
    phase = (TIME_S - distance / 500) / 0.02
    pressure = 3e7 * distance**-1.5 * np.clip(1 + 40 * phase, 0, 1) * (1 - phase) * np.exp(-2 * np.abs(phase))
    return Histories(TIME_S, pressure.astype(np.float32))


def build_results(directory: Path, strip_count: int) -> None:
    """Split each of the office's panels into `strip_count` strips, and write a campaign's files."""
    config = load_config(EXAMPLES / "office.yaml")
    original, table = Site.from_config(config, has_surface=False).panels, pd.read_csv(config.panels.file)
    offsets = ((np.arange(strip_count) + 0.5) / strip_count - 0.5)[:, None] * original.edges[:, None, 0]
    table = table.loc[table.index.repeat(strip_count)].reset_index(drop=True)
    table[["x", "y", "z"]] += offsets.reshape(-1, 3)
    table = table.assign(name=table.name + "_" + table.index.astype(str), width=table.width / strip_count)
    table.to_csv(directory / "panels.csv", index=False)
    config = load_config(EXAMPLES / "office.yaml", {"panels.file": str(directory / "panels.csv")})
    site = Site.from_config(config)
    panels, count = site.panels, len(site.probes)

    histories = compute_histories(SCENARIOS[0], panels.locate_quadrature_points(site.structure).points)
    start = time.process_time()
    average_histories(histories, 0, panels.point_counts)
    print(f"{len(panels)} panels\n  {time.process_time() - start:5.1f} s  averaging one case")

    paths, loads = [directory / scenario.name / "result.h5" for scenario in SCENARIOS], []
    for scenario, path in zip(SCENARIOS, paths, strict=True):
        histories = compute_histories(scenario, np.vstack([site.probes.points, site.surface.points]))
        loads.append(extract_loads(histories).columns)
        write_case(path, histories, count, {})
    names = [scenario.name for scenario in SCENARIOS]
    write_table(directory / "cases.csv", {"scenario": names, "role": "case", "folder": names})
    columns = {name: np.array([case[name] for case in loads]) for name in loads[0]}
    dataset = Dataset(
        **vars(site),
        scenarios=SCENARIOS,
        ground=True,
        centre=site.get_centre(config),
        loads={name: values[:, :count] for name, values in columns.items()},
        surface_loads={name: values[:, count:] for name, values in columns.items()},
    )
    write_dataset(directory / "dataset.h5", replace(dataset, config=config.model_dump(mode="json")), paths)
    write_design_loads(directory, dataset, table)
    write_mesh(directory / "mesh.inp", panels.centres.points, panels.edges)


def write_design_loads(directory: Path, dataset: Dataset, panels: pd.DataFrame) -> None:
    rows = panels.assign(kind="panel", zone="kerb", simulated=True)
    for load, name in ("peak", "peak_kpa"), ("impulse", "impulse_pa_s"):
        values = dataset.loads[name][:, dataset.panel_indices]
        cases = [SCENARIOS[case] for case in values.argmax(axis=0)]
        rows[name] = rows[f"simulated_{name}"] = values.max(axis=0)
        rows[f"{name}_high"], rows[f"{load}_scenario"] = 1.2 * rows[name], [case.name for case in cases]
        keys = [f"{load}_{key}" for key in ("mass_kg", "x", "y", "z", "speed_m_s")]
        rows[keys] = [(case.mass_kg, *case.position, 0) for case in cases]
    rows["utilisation"] = rows.peak_kpa_high / rows.capacity_kpa
    rows.to_csv(directory / "design_loads.csv", index=False)


def write_mesh(path: Path, centres: np.ndarray, edges: np.ndarray) -> None:
    fractions = np.stack(np.meshgrid(*[np.linspace(-0.5, 0.5, SHELLS_PER_EDGE + 1)] * 2), axis=-1)
    points = centres[:, None, None] + np.einsum("ije,pek->pijk", fractions, edges)
    labels = np.arange(1, points.size // 3 + 1).reshape(points.shape[:3])
    shells = np.stack(
        [labels[:, :-1, :-1], labels[:, :-1, 1:], labels[:, 1:, 1:], labels[:, 1:, :-1]], axis=-1
    )
    with path.open("w") as file:
        for keyword, rows in ("NODE", points.reshape(-1, 3)), ("ELEMENT, TYPE=S4", shells.reshape(-1, 4)):
            file.write(f"*{keyword}\n")
            pd.DataFrame(rows, index=range(1, len(rows) + 1)).to_csv(file, header=False)


def main() -> None:
    for strip_count in 1, 10:
        with tempfile.TemporaryDirectory() as directory:
            build_results(Path(directory), strip_count)
            for command in COMMANDS:
                arguments = [sys.executable, "-m", "standoff.cli", *command.split()]
                with subprocess.Popen(
                    arguments, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
                ) as process:
                    errors = process.stderr.read().decode()
                    _, status, usage = os.wait4(process.pid, 0)
                if status:
                    sys.exit(errors)
                print(
                    f"  {usage.ru_utime + usage.ru_stime:5.1f} s  {command}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
