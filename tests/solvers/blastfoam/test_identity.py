"""The pinned values were computed by version 0.1.0. A change to one reruns users' finished cases."""

import shutil

import pytest

from standoff.config import load_config
from standoff.solvers import create_solver
from standoff.solvers.blastfoam import templates

DEFAULT_IDENTITY = {
    "version": "6.2.0",
    "mesh": {
        "scale_mass_kg": None,
        "free_field": "3d",
        "surface_level": None,
        "cells_between_levels": 2,
        "snap": True,
        "charge_cells_per_radius": 4.0,
        "charge_extra_levels": 6,
        "scaled_margin": 3.0,
    },
    "amr": {"levels": 4, "threshold": 0.005, "buffer_layers": 2, "interval": 3, "scaled_margin": 1.5},
    "schemes": {
        "flux": "Kurganov",
        "limiter": "vanAlbada",
        "air_limiter": "MUSCL",
        "velocity_limiter": "MUSCLV",
        "time": "RK2SSP",
        "courant": 0.5,
    },
    "sample_every": 3,
    "templates": "6ec4191289d34507",
    "revision": 1,
    "afterburn": [2300000.0, 0.0013],
}
# Every value differs from its default, and from the other values of its type.
CUSTOM_SETTINGS = {
    "version": "6.1.0",
    "mesh": {
        "scale_mass_kg": 500.0,
        "free_field": "wedge",
        "surface_level": 7,
        "cells_between_levels": 3,
        "snap": False,
        "charge_cells_per_radius": 8.0,
        "charge_extra_levels": 1,
        "scaled_margin": 2.5,
    },
    "amr": {"levels": 2, "threshold": 0.01, "buffer_layers": 4, "interval": 5, "scaled_margin": 2.0},
    "schemes": {
        "flux": "HLLC",
        "limiter": "vanLeer",
        "air_limiter": "Minmod",
        "velocity_limiter": "MinmodV",
        "time": "RK3SSP",
        "courant": 0.3,
    },
    "sample_every": 6,
}


def compute_identity(**settings):
    config = load_config(None, {"solver": {"name": "blastfoam", "blastfoam": settings}})
    return create_solver(config.solver).get_identity()


@pytest.fixture
def default_templates(tmp_path, monkeypatch):
    copy = shutil.copytree(templates.DEFAULT_DIRECTORY.parent, tmp_path / "cases")
    monkeypatch.setattr(templates, "DEFAULT_DIRECTORY", copy / "templates")
    return copy / "templates"


@pytest.fixture
def user_templates(tmp_path):
    (tmp_path / "user/system").mkdir(parents=True)
    (tmp_path / "user/system/fvSolution").write_text("// No implicit terms.\nsolvers {}\n")
    (tmp_path / "user/system/extra").write_text("mass {{ charge.mass_kg }};\n")
    return tmp_path / "user"


def replace_in_file(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_identity_default_and_custom_settings_equal_pinned_values():
    assert repr(compute_identity()) == repr(DEFAULT_IDENTITY)
    assert repr(compute_identity(**CUSTOM_SETTINGS)) == repr(DEFAULT_IDENTITY | CUSTOM_SETTINGS)


def test_identity_user_templates_equal_pinned_value(user_templates):
    (user_templates / "system/.fvSolution.swp").write_text("swap file")
    (user_templates / "system/fvSolution~").write_text("backup file")
    assert compute_identity(templates=user_templates)["templates"] == "e440071d8106e0da"
    replace_in_file(user_templates / "system/fvSolution", "{}", "{ p {} }")
    assert compute_identity(templates=user_templates)["templates"] != "e440071d8106e0da"


def test_identity_omits_only_result_neutral_settings():
    settings = load_config(None).solver.blastfoam.model_dump()
    identity = compute_identity()
    assert settings.keys() - identity.keys() == {"install", "decomposition"}
    assert settings["mesh"].keys() - identity["mesh"].keys() == {"max_cells"}
    assert settings["amr"].keys() - identity["amr"].keys() == {"balance"}
    assert settings["schemes"].keys() == identity["schemes"].keys()


@pytest.mark.parametrize(
    ("name", "old", "new", "is_equivalent"),
    [
        ("system/controlDict", "// Samples nothing.", "// No samples.", True),
        ("system/controlDict", "maxDeltaT      1;", "maxDeltaT      1; // s\n\n/* a\nb */{# c #}", True),
        ("_macros", "A uniform field.", "A constant field.", True),
        ("Allrun", "# Puts the programs", "# Adds the programs", True),
        ("system/controlDict", "maxDeltaT      1;", "maxDeltaT      2;", False),
        ("system/controlDict", "maxDeltaT      1;", "// maxDeltaT      1;", False),
        ("system/controlDict", "{{ checkpoint_seconds }}", "{{ checkpoint_seconds\n // 2\n}}", False),
        ("system/controlDict", "// Samples nothing.", "// {{ '\\npurgeWrite 1;' }}", False),
        ("_macros", "caseDicts/setConstraintTypes", "caseDicts/setConstraintTypes // other", False),
        ("Allrun", " -noRefine", "", False),
    ],
)
def test_identity_default_template_edit_changes_hash_only_for_code(
    default_templates, user_templates, name, old, new, is_equivalent
):
    before = [compute_identity(), compute_identity(templates=user_templates)]
    replace_in_file(default_templates / name, old, new)
    assert (compute_identity() == before[0]) == is_equivalent
    assert (compute_identity(templates=user_templates) == before[1]) == is_equivalent
