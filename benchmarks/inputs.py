"""Input and output times by size, against pandas and trimesh. docs/formats.md gives the results.

python benchmarks/inputs.py [tables] [writing] [meshes] [dataset]
"""

import resource
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from standoff.config import load_config
from standoff.errors import StandoffError
from standoff.geometry import build_structure, sample_surface_probes
from standoff.geometry.cells import MAX_TRIANGLES
from standoff.physics.loads import LOAD_COLUMNS, Histories
from standoff.scenarios import generate_scenarios
from standoff.storage import Dataset, read_dataset, write_case, write_dataset
from standoff.tables import read_table, reader, write_table

RANDOM = np.random.default_rng(0)


def measure_cpu(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> float:
    start = time.process_time()
    function(*arguments, **keywords)
    return time.process_time() - start


def expect_rejection(function: Callable[[Path], Any], path: Path) -> None:
    with suppress(StandoffError):
        function(path)
        raise AssertionError(f"{path} was accepted")


def read_columns(path: Path) -> list[Any]:
    table = read_table(path)
    return [table.get_texts(name) if name == "name" else table.get_numbers(name) for name in table.names]


def benchmark_tables(directory: Path) -> None:
    import openpyxl  # noqa: F401  Imported before the timing starts.
    import pandas as pd

    print("Reading 8 columns of numbers (CPU s, best of 5): file, rows, Standoff, pandas, ratio")
    for file_name, row_counts, options in [
        ("commas.csv", (10_000, 100_000, 1_000_000), {}),
        ("semicolons.csv", (1_000_000,), {"sep": ";", "decimal": ","}),
        ("named.csv", (1_000_000,), {}),
        ("book.xlsx", (2_000, 20_000), {}),
    ]:
        for row_count in row_counts:
            path = directory / file_name
            columns = dict(zip("abcdefgh", RANDOM.normal(0, 300, (8, row_count)).round(3), strict=True))
            if file_name == "named.csv":
                columns["name"] = np.char.add("s", np.arange(row_count).astype(str))
            is_workbook = path.suffix == ".xlsx"
            if is_workbook:
                pd.DataFrame(columns).to_excel(path, index=False)
            else:
                write_table(path, columns)
            if options:
                path.write_bytes(path.read_bytes().translate(bytes.maketrans(b",.", b";,")))
            read_peer = pd.read_excel if is_workbook else pd.read_csv
            repeats = [
                (measure_cpu(read_columns, path), measure_cpu(read_peer, path, **options)) for _ in range(5)
            ]
            seconds, peer_seconds = np.min(repeats, axis=0)
            print(
                f"  {file_name:15} {row_count:9,} {seconds:7.3f} {peer_seconds:7.3f} "
                f"{seconds / peer_seconds:5.1f}"
            )
    (directory / "long.csv").write_text("a,b\n" + "1,2\n" * 2 * reader.MAX_ROWS)
    seconds = measure_cpu(expect_rejection, read_table, directory / "long.csv")
    print(f"  twice the row limit is refused in {seconds:.3f}")


def benchmark_writing(directory: Path) -> None:
    import pandas as pd

    print("Writing 2 text and 18 number columns, 6 digits (CPU s): rows, Standoff, pandas")
    names = np.array([f"s{number}" for number in range(200)])
    chunk = {"scenario": names[:100].repeat(200), "probe": np.tile(names, 100)}
    chunk |= {f"load_{column}": RANDOM.lognormal(4, 1, 20_000) for column in range(18)}
    peer = measure_cpu(pd.concat([pd.DataFrame(chunk)] * 10).to_csv, directory / "a.csv", float_format="%.6g")
    print(f"    200,000 {measure_cpu(write_table, directory / 'a.csv', [chunk] * 10, 6):7.2f} {peer:7.2f}")
    print(f"  2,000,000 {measure_cpu(write_table, directory / 'a.csv', [chunk] * 100, 6):7.2f}")


def benchmark_meshes(directory: Path) -> None:
    import trimesh

    def prepare_structure(path: Path) -> None:
        structure = build_structure(load_config(None, {"structure.file": path}))
        assert structure is not None
        sample_surface_probes(structure, 200)

    def read_with_trimesh(path: Path) -> None:
        trimesh.load_mesh(path).fix_normals(multibody=False)

    print("Reading, checking and probing a ring (CPU s): file, faces, Standoff, trimesh (no probes)")
    trimesh.creation.box(bounds=[[0, 0, 0], [1, 1, 1]]).export(directory / "warm-up.stl")
    prepare_structure(directory / "warm-up.stl")
    for name, sizes in [("ring.stl", (25, 250, 2500)), ("ring.obj", (25, 250))]:
        for sections in sizes:
            ring = trimesh.creation.torus(12, 4, sections, 100).apply_translation((0, 0, 2))
            ring.export(path := directory / name)
            print(
                f"  {name} {len(ring.faces):8,} {measure_cpu(prepare_structure, path):7.2f} "
                f"{measure_cpu(read_with_trimesh, path):7.2f}"
            )
    count = 2 * MAX_TRIANGLES
    (directory / "fine.stl").write_bytes(bytes(80) + count.to_bytes(4, "little") + bytes(50 * count))
    seconds = measure_cpu(expect_rejection, prepare_structure, directory / "fine.stl")
    print(f"  twice the face limit is refused in {seconds:.3f}")


def benchmark_dataset(directory: Path) -> None:
    print("Datasets of 200 probes, 1,000 surface points, 1,500 samples a history (CPU s, MB)")
    config = load_config(None, {"structure": "default"})
    structure = build_structure(config)
    assert structure is not None
    probes, surface = sample_surface_probes(structure, 200), sample_surface_probes(structure, 1000)
    time_s = np.linspace(0, 0.3, 1500)
    phase = (time_s - RANDOM.uniform(0.1, 0.2, (200, 1))) / 0.03
    pressures = np.where(phase > 0, 5e4 * (1 - phase) * np.exp(-phase), 0).astype(np.float32)
    write_case(directory / "case.h5", Histories(time_s, pressures), 200, {})
    path = directory / "dataset.h5"
    for case_count in (120, 1200):
        common: dict[str, Any] = {
            "scenarios": generate_scenarios(config, structure, case_count),
            "loads": {name: RANDOM.lognormal(4, 1, (case_count, 200)) for name in LOAD_COLUMNS},
            "config": config.model_dump(mode="json"),
            **{"probes": probes, "structure": structure, "ground": True, "centre": (0, 0, 0)},
        }
        write_dataset(path, Dataset(**common))
        loads_only_mb = path.stat().st_size / 1e6
        surface_loads = {name: RANDOM.lognormal(4, 1, (case_count, 1000)) for name in LOAD_COLUMNS}
        full_dataset = Dataset(**common, surface=surface, surface_loads=surface_loads)
        seconds = measure_cpu(write_dataset, path, full_dataset, [directory / "case.h5"] * case_count)
        print(
            f"  {case_count:5,} cases: write {seconds:.2f}, read {measure_cpu(read_dataset, path):.2f}, "
            f"{path.stat().st_size / 1e6:.0f} MB; probes' loads alone {loads_only_mb:.2f} MB"
        )


if __name__ == "__main__":
    benchmarks = {
        "dataset": benchmark_dataset,
        "writing": benchmark_writing,
        "meshes": benchmark_meshes,
        "tables": benchmark_tables,
    }
    for benchmark_name in sys.argv[1:] or benchmarks:
        with tempfile.TemporaryDirectory() as temporary_directory:
            benchmarks[benchmark_name](Path(temporary_directory))
        print(f"  peak memory so far: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB")
