"""The campaign's computing cost, software versions, checksums and settings."""

import hashlib
import os
import platform
import time
from collections.abc import Iterator
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np
import yaml

from standoff.campaign import results as layout
from standoff.physics.materials import MATERIALS
from standoff.report.document import Block, TableBlock, TextBlock, make_heading
from standoff.report.formatting import format_count, format_duration, format_number
from standoff.report.results import Results

PACKAGES = ("standoff", "numpy", "scipy", "numba", "jax", "snakemake")
FILES = ("scenarios.csv", "probes.csv", "dataset.h5", "model.h5", "metrics.json")


def build_cost_section(results: Results) -> Iterator[Block]:
    dataset, rows = results.dataset, []
    seconds = dataset.cost.get("core_seconds", np.empty(0))
    if len(seconds := seconds[np.isfinite(seconds)]):
        rows.append(
            [
                f"Simulation of {format_count(len(seconds), 'case')}",
                "core time",
                format_duration(seconds.sum()),
            ]
        )
        rows.append(["The median case", "core time", format_duration(float(np.median(seconds)))])
        rows.append(["The longest case", "core time", format_duration(seconds.max())])
    if meshes := dataset.mesh_verdict.resolutions:
        rows.append(
            [
                "Mesh check in free air",
                "core time",
                format_duration(sum(mesh.core_seconds or 0 for mesh in meshes)),
            ]
        )
    if results.metrics:
        rows.append(
            ["One training in validation", "wall time", format_duration(results.metrics["fit_seconds"])]
        )
    if results.model:
        durations = []
        for _ in range(3):
            start = time.perf_counter()
            results.model.predict_loads(dataset.scenarios[:1], allow_failed_mesh=True)
            durations.append(time.perf_counter() - start)
        label = f"One prediction at {format_count(len(dataset.probes), 'probe')}, with intervals"
        rows.append([label, "wall time", f"{format_number(1e3 * min(durations), 2)} ms"])
    caption = (
        "Computing time. The published campaign took 34,560 core-hours for 120 cases, and 4 s for a "
        "prediction."
    )
    yield TableBlock(caption, ["Step", "Measure", "Time"], rows, text_columns=2)


def build_reproduction_section(results: Results) -> Iterator[Block]:
    dataset = results.dataset
    rows = [
        ["Solver", f"{dataset.solver}, version {dataset.solver_version}"],
        ["Resolution", f"{format_number(dataset.mesh_verdict.resolution)} m/kg^(1/3)"],
    ]
    if material := MATERIALS.get(results.get_setting("source", "material")):
        rows.append(
            [
                "Source constants (SI)",
                ", ".join(
                    f"{key} = {value:g}"
                    for key, value in asdict(material).items()
                    if isinstance(value, int | float)
                ),
            ]
        )
    processors = format_count(os.cpu_count() or 1, "logical processor")
    rows += [
        [
            "Software",
            ", ".join(
                [f"Python {platform.python_version()}", *(f"{name} {version(name)}" for name in PACKAGES)]
            ),
        ],
        [
            "Machine",
            f"{platform.system()} {platform.machine()}, {processors}",
        ],
    ]
    caption = "The platform. Software and machine are those on which this report was built."
    yield TableBlock(caption, ["Item", "Value"], rows, text_columns=2)

    rows = []
    for path in (results.directory / name for name in FILES):
        if path.exists():
            with path.open("rb") as file:
                rows.append(
                    [
                        path.name,
                        hashlib.file_digest(file, "sha256").hexdigest(),
                        format_number(path.stat().st_size / 1e3),
                    ]
                )
    yield TableBlock(
        "The files that this report describes.", ["File", "SHA-256", "Size (kB)"], rows, text_columns=2
    )

    if dataset.config:
        yield make_heading("Settings")
        yield TextBlock(
            "These are the settings, with every default. To repeat the campaign, make a directory with "
            "`standoff init`, save them there as config/config.yaml, add any file that they name, and run "
            "`standoff run`."
        )
        yield TextBlock(
            yaml.safe_dump(
                _collect_settings(results),
                sort_keys=False,
                default_flow_style=None,
                allow_unicode=True,
                width=90,
            ),
            "code",
        )
    yield make_heading("Method")
    yield TextBlock(
        "The analyses follow the study of blast loads by Bayesian deep learning by Pan, Peng, Leng, Qiu "
        "and Zhong, doi:10.11883/bzycj-2024-0191. Standoff's manual says where it departs from that study."
    )


def _collect_settings(results: Results) -> dict[str, Any]:
    """Return the dataset's config without the keys that were unused."""
    settings = dict(results.dataset.config)
    # Changing the surrogate's settings does not rewrite the dataset, so read the current ones.
    if latest := layout.read_json(layout.Results(results.directory).settings_path).get("config"):
        settings["surrogate"] = latest["surrogate"]
    if results.dataset.solver == "builtin" and "solver" in settings:
        settings["solver"] = {key: value for key, value in settings["solver"].items() if key != "blastfoam"}
    if parts := results.get_setting("structure", "parts"):
        shapes = [{kind: shape for kind, shape in part.items() if shape is not None} for part in parts]
        settings["structure"] = settings["structure"] | {"parts": shapes}
    return settings
