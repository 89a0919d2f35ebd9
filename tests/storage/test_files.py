import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

from standoff.errors import StandoffError
from standoff.geometry import Probes, Structure
from standoff.physics.loads import LOAD_COLUMNS, Histories
from standoff.scenarios import Scenario
from standoff.storage import (
    Dataset,
    has_histories,
    read_case,
    read_case_histories,
    read_dataset,
    read_histories,
    read_tree,
    write_case,
    write_dataset,
    write_tree,
)

VERSION_1 = Path(__file__).with_name("dataset-v1.h5")


def create_histories(case):
    pressures = np.arange(3 * (5 + case), dtype=np.float32).reshape(3, -1)
    pressures[1, -1] = np.nan
    return Histories(np.linspace(0, 0.1, 5 + case), pressures)


def create_sample_dataset():
    corners = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1.0]])
    points, normals = np.array([[0, 0.2, 0.2], [9, 0, 0]]), np.array([[-1.0, 0, 0], [0, 0, 0]])
    return Dataset(
        scenarios=[
            Scenario("=1+1", 200.0, (40.0, 0.0, 0.0)),
            Scenario("北/门", 2e3, (0.0, 60.0, 9.5), (0.0, -3.0, 0.1)),
        ],
        probes=Probes(("wall", "<b>air"), points, normals, points - (0.01, 0, 0)),
        structure=Structure(corners, np.array([[0, 2, 1], [0, 1, 3], [1, 2, 3], [0, 3, 2]])),
        ground=True,
        centre=(0.5, 0.5, 0.0),
        loads={
            "peak_kpa": np.array([[153.5, 18.4], [0.1, 7]]),
            "min_kpa": np.array([[-3, np.nan], [-1, -2]]),
        },
        surface=Probes(("p1",), points[:1], normals[:1]),
        surface_loads={"peak_kpa": np.array([[150], [0.5]], dtype=np.float32)},
        cost={"core_seconds": np.array([12.0, 15.5])},
        config={"name": "depot", "scenarios": {"mass_kg": [200, 2000], "file": None}},
        solver="builtin",
        solver_version="1",
        mesh_check={"verdict": "failed", "bias": {"peak": -0.2}, "table": {"peak_kpa": [1.5, None]}},
        missing={"s3": "diverged"},
    )


def write_sample(path):
    cases = [path.with_name(f"case-{case}.h5") for case in range(2)]
    for case, case_file in enumerate(cases):
        write_case(case_file, create_histories(case), 2, {"core_seconds": 12})
    write_dataset(path, create_sample_dataset(), cases)
    return path


def convert_to_dict(dataset):
    def get_fields(value):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}

    return {
        k: get_fields(v) if isinstance(v, Probes | Structure) else v for k, v in get_fields(dataset).items()
    }


def assert_equals_sample(path, empty_columns=()):
    expected = create_sample_dataset()
    for columns in (expected.loads, expected.surface_loads):
        columns |= {name: np.nan * columns["peak_kpa"] for name in empty_columns if name not in columns}
    np.testing.assert_equal(convert_to_dict(read_dataset(path)), convert_to_dict(expected))
    for case, key in enumerate([0, "北/门"]):
        np.testing.assert_equal(
            read_histories(path, key).overpressure_pa, create_histories(case).overpressure_pa[:2]
        )
        np.testing.assert_equal(read_histories(path, key).time_s, create_histories(case).time_s)


def test_dataset_round_trip_preserves_all_fields(tmp_path):
    assert_equals_sample(write_sample(tmp_path / "d.h5"))


def test_read_dataset_version_1_returns_all_fields():
    """If this fails, fix the reader. Never regenerate the file."""
    assert_equals_sample(VERSION_1, LOAD_COLUMNS)


def test_dataset_round_trip_without_structure_or_histories(tmp_path):
    dataset = replace(
        create_sample_dataset(), structure=None, surface=None, surface_loads={}, missing={}
    ).select_cases([1])
    write_dataset(tmp_path / "d.h5", dataset)
    np.testing.assert_equal(convert_to_dict(read_dataset(tmp_path / "d.h5")), convert_to_dict(dataset))
    assert dataset.loads["peak_kpa"].tolist() == [[0.1, 7]] and not has_histories(tmp_path / "d.h5")
    with pytest.raises(StandoffError, match="without pressure histories"):
        read_histories(tmp_path / "d.h5", 0)


def test_case_round_trip_preserves_info_and_histories(tmp_path):
    write_case(tmp_path / "c.h5", create_histories(0), 2, {"core_seconds": 12})
    assert (read_case(tmp_path / "c.h5").probe_count, read_case(tmp_path / "c.h5").info) == (
        2,
        {"core_seconds": 12},
    )
    np.testing.assert_equal(
        read_case_histories(tmp_path / "c.h5").overpressure_pa, create_histories(0).overpressure_pa
    )


def test_tree_round_trip_preserves_key_order_and_dtypes(tmp_path):
    tree = {
        "z": [{"w": np.full((2, 3), n, dtype=np.float32)} for n in range(12)],
        "names": {
            "kg/m3": np.array(["é", ""]),
            ".": np.empty((0, 3)),
            "": np.array(2.5),
            "%2F": np.ones(2, bool),
        },
        "values": [None, True, 1, 2.5, "=1+1", {}, [], {"nested": np.float32(0.5)}],
        "no names": np.array([], dtype=str),
    }
    write_tree(tmp_path / "m.h5", "model", tree)
    actual = read_tree(tmp_path / "m.h5", "model")
    np.testing.assert_equal(actual, tree)
    assert list(actual["names"]) == list(tree["names"]) and actual["z"][0]["w"].dtype == np.float32


def test_read_dataset_invalid_file_error_names_path_and_cause(tmp_path):
    (tmp_path / "text.h5").write_text("mass_kg,x\n")
    (tmp_path / "empty.h5").touch()
    (tmp_path / "truncated.h5").write_bytes(VERSION_1.read_bytes()[:-100])
    write_tree(tmp_path / "model.h5", "model", {})
    write_tree(tmp_path / "incomplete.h5", "dataset", {})
    write_tree(tmp_path / "newer.h5", "dataset", {})
    with h5py.File(tmp_path / "newer.h5", "r+") as newer, h5py.File(tmp_path / "foreign.h5", "w") as foreign:
        newer.attrs["format_version"] = 3
        foreign["x"] = 1
    for name, message in {
        "absent": "No such file",
        "text": "not an HDF5 file",
        "empty": "not an HDF5 file",
        "truncated": "is truncated",
        "model": "is a Standoff model file, but a dataset file is needed",
        "incomplete": "damaged or incomplete",
        "newer": "format version 3.*Upgrade",
        "foreign": "not a dataset written by Standoff",
    }.items():
        with pytest.raises(StandoffError, match=rf"{name}\.h5: .*{message}"):
            read_dataset(tmp_path / f"{name}.h5")


def test_read_tree_bit_flip_raises_or_returns_original_values(tmp_path):
    tree = {"weights": np.arange(600.0), "bias": np.array(0.5), "name": "depot"}
    write_tree(tmp_path / "m.h5", "model", tree)
    original, error_count = (tmp_path / "m.h5").read_bytes(), 0
    for position in range(0, len(original), 7):
        (tmp_path / "m.h5").write_bytes(
            original[:position] + bytes([original[position] ^ 16]) + original[position + 1 :]
        )
        try:
            np.testing.assert_equal(read_tree(tmp_path / "m.h5", "model"), tree)
        except StandoffError:
            error_count += 1
    assert error_count > 50


def test_write_dataset_sigint_preserves_existing_file(tmp_path, request):
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs ignore it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous_handler))

    def yield_paths_with_sigint():
        yield tmp_path / "case-0.h5"
        signal.raise_signal(signal.SIGINT)
        yield tmp_path / "case-1.h5"

    path = write_sample(tmp_path / "d.h5")
    with pytest.raises(KeyboardInterrupt):
        write_dataset(path, replace(create_sample_dataset(), solver="other"), yield_paths_with_sigint())
    assert_equals_sample(path)
    assert len(list(tmp_path.iterdir())) == 3


SIZE_LIMITED_WRITE_SCRIPT = """
import resource, sys
from pathlib import Path
from standoff.errors import StandoffError
from standoff.storage import read_dataset, write_dataset
path = Path(sys.argv[1])
dataset, size = read_dataset(path), path.stat().st_size
for limit in [*range(0, size - 500, size // 15), size - 100]:
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    try:
        write_dataset(path, dataset, sorted(path.parent.glob("case-*")))
        print("written")
    except StandoffError as error:
        print(error)
"""


def test_write_dataset_size_limit_at_any_offset_preserves_existing_file(tmp_path):
    path = write_sample(tmp_path / "d.h5")
    result = subprocess.run(
        [sys.executable, "-c", SIZE_LIMITED_WRITE_SCRIPT, path], capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert set(result.stdout.splitlines()) == {
        f"{path}: not written (File too large). Any earlier file is unchanged."
    }
    assert_equals_sample(path)
    assert len(list(tmp_path.iterdir())) == 3
