"""Every format version opens, and version 2 is the current layout. Stored files are never regenerated."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest

import standoff
from standoff.campaign.loads import read_loads
from standoff.config import ExtractionSettings
from standoff.storage import read_case, read_dataset, read_tree, write_dataset

TESTS = Path(__file__).parents[1]
CAMPAIGN_MODEL = TESTS / "prediction/model-v1.h5"
TABLE_MODELS = sorted(TESTS.glob("prediction/stored_table_models/*.h5"))
DATASET = TESTS / "storage/dataset-v1.h5"


def read_raw_contents(path):
    """Return the attributes, dtype and values of every HDF5 node, read without Standoff."""
    contents = {}

    def visit_node(name, node):
        contents[name] = {"attributes": dict(node.attrs)}
        if "json" in node.attrs:
            contents[name]["value"] = json.loads(node[0])
        elif isinstance(node, h5py.Dataset):
            contents[name] |= {"dtype": node.dtype.str, "value": node[()]}

    with h5py.File(path) as file:
        visit_node("/", file)
        file.visititems(visit_node)
    return contents


@pytest.mark.parametrize("stored_path", [CAMPAIGN_MODEL, *TABLE_MODELS], ids=lambda path: path.stem)
def test_save_version_1_model_preserves_every_node(stored_path, tmp_path):
    standoff.load(stored_path).save(tmp_path / "model.h5")
    actual, expected = read_raw_contents(tmp_path / "model.h5"), read_raw_contents(stored_path)
    expected["/"]["attributes"]["format_version"] = 2
    assert actual.pop("mesh_error", {}).get("value") is None
    np.testing.assert_equal(actual, expected)


@pytest.mark.parametrize("name", ["model-v2.h5", "table-model-v2.h5"])
def test_save_version_2_model_reproduces_every_node(name, tmp_path):
    stored_path = TESTS / "prediction" / name
    standoff.load(stored_path).save(tmp_path / name)
    np.testing.assert_equal(read_raw_contents(tmp_path / name), read_raw_contents(stored_path))


def test_write_version_1_dataset_preserves_every_node_and_adds_empty_columns(tmp_path):
    write_dataset(tmp_path / "dataset.h5", read_dataset(DATASET))
    actual = read_raw_contents(tmp_path / "dataset.h5")
    expected = {name: node for name, node in read_raw_contents(DATASET).items() if "histories" not in name}
    expected["/"]["attributes"]["format_version"] = 2
    np.testing.assert_equal({name: actual.pop(name) for name in expected}, expected)
    assert {"loads/peak_mesh_error", "surface_loads/negative_duration_ms"} <= set(actual)
    assert all(np.isnan(node["value"]).all() for node in actual.values())


def test_write_version_2_dataset_reproduces_every_node(tmp_path):
    stored_path = TESTS / "storage/dataset-v2.h5"
    dataset = read_dataset(stored_path)
    assert (dataset.surface_loads["peak_mesh_error"] == 0.25).all()
    write_dataset(tmp_path / "dataset.h5", dataset)
    np.testing.assert_equal(read_raw_contents(tmp_path / "dataset.h5"), read_raw_contents(stored_path))


def test_read_loads_version_1_case_keeps_loads_and_has_no_mesh_error():
    path = TESTS / "storage/case-v1.h5"
    info = read_case(path).info
    loads = read_loads(path, info["run"].get("identity", ""), ExtractionSettings())
    np.testing.assert_allclose(loads.values[1:6], info["loads"][1:], rtol=1e-12)
    # Peaks are recovered again from the histories, and the end of a plateau is no longer raised.
    np.testing.assert_allclose(loads.values[0], info["loads"][0], rtol=0.01)
    assert np.isnan(loads.get_column("peak_mesh_error")).all()


@pytest.mark.parametrize("recover_peaks", [True, False], ids=["stored", "extracted"])
def test_read_loads_version_2_case_has_mesh_errors(recover_peaks):
    loads = read_loads(
        TESTS / "storage/case-v2.h5", "stored", ExtractionSettings(recover_peaks=recover_peaks)
    )
    # The upper bound on the peak is the same whether or not the peak is recovered.
    recovered = read_loads(TESTS / "storage/case-v2.h5", "stored", ExtractionSettings()).get_column(
        "peak_kpa"
    )
    bound = loads.get_column("peak_kpa") * (1 + loads.get_column("peak_mesh_error"))
    assert bound == pytest.approx(recovered * (1.1, 1.2, 1.3))
    assert loads.get_column("impulse_mesh_error").tolist() == [0.01, 0.02, 0.03]


def test_campaign_model_keys_are_fixed(tmp_path):
    standoff.load(CAMPAIGN_MODEL).save(tmp_path / "model.h5")
    tree = read_tree(tmp_path / "model.h5", "model")
    assert " ".join(tree) == (
        "type surrogate feature_set structure probes site gains trained_points trained unseen mesh_check "
        "config solver cases missing mesh_error"
    )
    assert {key: " ".join(tree[key]) for key in ("structure", "probes", "site", "gains", "trained")} == {
        "structure": "vertices faces",
        "probes": "names points normals given",
        "site": "points normals ground centre",
        "gains": "centre radius elevations pulse_m codes least step",
        "trained": "limits off_aim_deg",
    }


def test_table_model_keys_are_fixed(tmp_path):
    standoff.load(TABLE_MODELS[0]).save(tmp_path / "model.h5")
    tree = read_tree(tmp_path / "model.h5", "model")
    assert " ".join(tree) == "type target inputs surrogate validation"
    assert {" ".join(column) for column in tree["inputs"]} == {"name low high typical log", "name categories"}
