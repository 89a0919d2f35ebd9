"""The Python API of loaded models: agreement with the commands, argument errors, warnings and reprs."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import standoff
from standoff import StandoffError, StandoffWarning
from standoff.cli import main
from standoff.scenarios import Scenario

TESTS = Path(__file__).parents[1]
CAMPAIGN_MODEL = TESTS / "prediction/model-v1.h5"
TABLE_MODELS = sorted(TESTS.glob("prediction/stored_table_models/*.h5"))
QUERY = {"mass_kg": 500, "x": 60, "y": 0, "z": 0}
METHOD_CALLS = {
    "predict": lambda model, **options: model.predict(QUERY, **options),
    "sweep": lambda model, **options: model.sweep("mass", count=2, **options),
    "envelope": lambda model, **options: model.envelope(distance_m=80, **options),
}

pytestmark = pytest.mark.filterwarnings("ignore::standoff.errors.StandoffWarning")


@pytest.fixture
def model():
    return standoff.load(CAMPAIGN_MODEL)


@pytest.fixture
def table_model():
    return standoff.load(TABLE_MODELS[0])


def test_import_loads_no_submodule_or_third_party_library():
    script = "import sys; before = set(sys.modules); import standoff; print(*set(sys.modules) - before)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert [name for name in modules if name.split(".")[0] not in sys.stdlib_module_names] == ["standoff"]


@pytest.mark.parametrize("name", standoff.__all__)
def test_public_name_resolves_and_has_docstring(name):
    assert getattr(standoff, name).__doc__
    assert name in dir(standoff)


@pytest.mark.parametrize(
    ("path", "arguments", "call_api"),
    [
        (
            CAMPAIGN_MODEL,
            "envelope --mass 300 900 --speed 0 0",
            lambda model: model.envelope(mass_kg=(300, 900), speed_m_s=0),
        ),
        (
            CAMPAIGN_MODEL,
            "sweep distance --range 30 90 --count 4 --at mass=700 --probe p2",
            lambda model: model.sweep("distance", range=(30, 90), count=4, at={"mass": 700}, probes="p2"),
        ),
        (
            TABLE_MODELS[0],
            "sweep distance_m --range 1 90 --at ground=clay",
            lambda model: model.sweep("distance_m", range=(1, 90), at={"ground": "clay"}),
        ),
    ],
    ids=["envelope", "campaign-sweep", "table-sweep"],
)
def test_method_matches_command_table_and_warnings(path, arguments, call_api, tmp_path, capsys):
    command, *options = arguments.split()
    with pytest.raises(SystemExit, match="0"):
        main([command, str(path), *options, "-o", str(tmp_path / "out.csv")])
    with pytest.warns(StandoffWarning) as records:
        actual = call_api(standoff.load(path))
    pd.testing.assert_frame_equal(actual, pd.read_csv(tmp_path / "out.csv"), rtol=1e-5, check_dtype=False)
    assert capsys.readouterr().err == "".join(f"Warning: {record.message}\n" for record in records)


@pytest.mark.parametrize("call_method", METHOD_CALLS.values(), ids=METHOD_CALLS)
def test_method_failed_mesh_raises_unless_allowed_then_warns(model, call_method):
    failed_model = replace(model, mesh_check={"verdict": "failed", "bias": {"peak": -0.6}})
    with pytest.raises(StandoffError, match="allow_failed_mesh=True"):
        call_method(failed_model)
    with pytest.warns(StandoffWarning, match="peaks are off by up to -60%"):
        assert set(call_method(failed_model, allow_failed_mesh=True).mesh_peak_bias) == {-0.6}


@pytest.mark.parametrize("call_method", METHOD_CALLS.values(), ids=METHOD_CALLS)
def test_method_unchecked_mesh_warns_at_caller(model, call_method):
    with pytest.warns(StandoffWarning, match="mesh was not checked") as records:
        call_method(model)
    assert {record.filename for record in records} == {__file__}


@pytest.mark.filterwarnings("error")
def test_predict_verified_model_warns_only_out_of_range(model):
    model.mesh_check = {"verdict": "passed"}
    model.surrogate.calibration_ = replace(model.surrogate.calibration_, note="")
    assert model.predict(QUERY).in_range.all()
    with pytest.warns(
        StandoffWarning, match=r"(?s)7 of 8 scenarios.*s2: mass_kg 9000 is outside.*and 2 more"
    ):
        model.predict(QUERY | {"mass_kg": [500] + [9000] * 7})


def test_range_reasons_with_labels_use_display_names(model):
    labels = {"mass_kg": ("Mass", "kg"), "elevation_deg": ("Elevation", "°")}
    assert model.predict_loads([Scenario("a", 2100, (0, 0, 60))], labels=labels).reasons == {
        0: "Mass 2100 kg is outside the trained range, 200 to 2000 kg; "
        "Elevation 90° is outside the trained range, 0 to 60°"
    }


@pytest.mark.parametrize(
    ("call_method", "message"),
    [
        (lambda model: standoff.load(model), "path must be .* not CampaignModel"),
        (lambda model: model.save(None), "path must be .* not NoneType"),
        (lambda model: model.predict(np.ones((2, 4))), "DataFrame.* not ndarray"),
        (lambda model: model.predict({"mass_kg": 500, "x": 60, "y": 0}), "no column 'z'"),
        (lambda model: model.predict(QUERY | {"mass_kg": "heavy"}), "'heavy' is not a number"),
        (lambda model: model.predict(QUERY | {"speed": 300}), "'speed' .*velocity"),
        (lambda model: model.predict(QUERY, pd.DataFrame(columns=list("xyz"))), "has no (points|rows)"),
        (lambda model: model.envelope(mass_kg=(1, 2, 3)), "mass_kg must be two numbers"),
        (lambda model: model.envelope(mass_kg=(500, np.nan)), "mass_kg must be a finite number"),
        (lambda model: model.envelope(speed_m_s=True), "speed_m_s must be a finite number"),
        (lambda model: model.envelope(mass_kg=5000), "outside the trained range"),
        (lambda model: model.envelope(azimuth_deg=(330, 30)), "To cross 0 degrees"),
        (lambda model: model.sweep("charge"), "Choose from: mass_kg"),
        (lambda model: model.sweep("mass", range=500), "two numbers"),
        (lambda model: model.sweep("mass", count=2.5), "count must be an integer"),
        (lambda model: model.sweep("mass", count=10**9), "count must be an integer"),
        (lambda model: model.sweep("mass", at=["speed=0"]), "at must be a mapping"),
        (lambda model: model.sweep("mass", at={"speed": [0, 1]}), "speed_m_s must be a finite number"),
        (lambda model: model.sweep("mass", at={"speed": 0, "speed_m_s": 900}), "fixed twice"),
        (lambda model: model.sweep("mass", at={"mass_kg": 1}), "swept parameter"),
        (lambda model: model.sweep("mass", at={"distance": 1}), "inside the structure"),
        (lambda model: model.sweep("mass", probes=[1]), "list of names"),
        (lambda model: model.sweep("mass", probes="roof"), "no probe 'roof'"),
    ],
)
def test_campaign_model_invalid_argument_raises_with_cause(model, call_method, message):
    with pytest.raises(StandoffError, match=message):
        call_method(model)


def test_table_model_invalid_request_raises_with_cause(table_model):
    with pytest.raises(StandoffError, match="trained on a campaign"):
        table_model.envelope()
    with pytest.raises(StandoffError, match="has no rows"):
        table_model.predict(pd.DataFrame(columns=list(table_model.typical)))
    with pytest.raises(StandoffError, match="has not seen 'peat'"):
        table_model.sweep("distance_m", at={"ground": "peat"})


def test_predict_unused_numeric_column_warns(model, table_model):
    for any_model, query in (model, QUERY), (table_model, table_model.typical):
        with pytest.warns(StandoffWarning, match="not used: 'depth'"):
            any_model.predict(query | {"depth": 2.5})


def test_predict_named_index_is_read_as_columns(model):
    query = pd.DataFrame([QUERY | {"scenario": "moving", "vx": -800}])
    pd.testing.assert_frame_equal(model.predict(query.set_index(["scenario", "vx"])), model.predict(query))


def test_results_share_no_memory_with_model_or_query(model, table_model):
    expected = model.predict(QUERY)
    model.ranges["mass_kg"] = (0, 1)
    for call_method in METHOD_CALLS.values():
        result = call_method(model)
        result.loc[0, "x"] = 999.0
    pd.testing.assert_frame_equal(model.predict(QUERY), expected)
    distances = np.array([10.0, 20.0])
    result = table_model.predict(table_model.typical | {"distance_m": distances})
    result.loc[0, "distance_m"] = 999.0
    assert distances[0] == 10


def test_repr_is_short_and_names_key_facts(model, table_model):
    expected_facts = [
        (model, "10 probes, 24 cases, mesh check unchecked\n  mass_kg 200 to 2000"),
        (standoff.load_config(None, {"name": "depot"}), "depot"),
        (replace(table_model, inputs=table_model.inputs * 300), "and 895 more inputs"),
        (standoff.storage.read_dataset(TESTS / "storage/dataset-v1.h5"), "'depot': 2 cases (1 missing)"),
        *((standoff.load(path), f"'speed': {path.stem} surrogate") for path in TABLE_MODELS),
        *((standoff.surrogates.create(name), "(") for name in standoff.surrogates.FAMILIES),
    ]
    for value, fact in expected_facts:
        assert fact in repr(value)
        assert len(repr(value)) < 500 and repr(value).count("\n") < 8
