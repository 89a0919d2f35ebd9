"""Rendered cases, read back by PyFoam and meshed by a packaged OpenFOAM."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PyFoam.RunDictionary.ParsedParameterFile import ParsedParameterFile

from standoff.config import load_config
from standoff.errors import StandoffError
from standoff.installation import WORKFLOW_ROOT
from standoff.physics import empirical
from standoff.physics.materials import AFTERBURN
from standoff.solvers.blastfoam.layout import plan_layout
from standoff.solvers.blastfoam.render import plan_case

PACKAGED_OPENFOAM = Path("/usr/share/openfoam")


def read_dictionary(path):
    return ParsedParameterFile(str(path), noVectorOrTensor=True)


def test_prepare_moving_source_renders_expected_entries(make_case, tmp_path):
    solver, case = make_case(velocity=(900, 0, -480), schemes={"flux": "HLLC", "courant": 0.3})
    solver.prepare_case(case, tmp_path)
    files = {p.name: read_dictionary(p) for p in tmp_path.glob("*/*") if p.is_file()}
    assert len(files) == 16
    assert files["fvSchemes"]["fluxScheme"] == "HLLC"
    assert files["controlDict"]["maxCo"] == 0.3
    assert files["U"]["boundaryField"]["wall"]["type"] == "slip"

    tnt = files["phaseProperties"]["tnt"]
    assert (tnt["activationModel"], tnt["initiation"]["E0"]) == ("none", 7e9)
    assert tnt["products"]["equationOfState"]["A"] == 371.2e9
    assert tnt["linearCoeffs"]["Q0"] == AFTERBURN.energy_j_kg
    air = files["phaseProperties"]["air"]["thermodynamics"]
    assert 0.4 * air["Cv"] * 288.15 * 1.225 == pytest.approx(101325)

    fields = files["setFieldsDict"]
    defaults, charge = list(fields["defaultFieldValues"]), fields["regions"][-1]
    assert list(defaults[defaults.index("U") + 1]) == [0, 0, 0]
    assert (list(charge["centre"]), list(charge["fieldValues"][-1])) == ([-25, 0, 10], [900, 0, -480])

    probes = files["controlDict"]["functions"]["probes"]
    assert str(probes["append"]) == "no"
    offsets = np.array([list(point) for point in probes["probeLocations"]]) - case.probes.points
    np.testing.assert_allclose(offsets, 0.9 * case.probes.normals, atol=1e-9)
    assert os.access(tmp_path / "Allrun", os.X_OK)


def test_prepare_surface_burst_uses_afterburn_duration_of_double_mass(make_case, tmp_path):
    for afterburn in (True, False):
        solver, case = make_case(position=(-25, 0, 0), afterburn=afterburn)
        solver.prepare_case(case, tmp_path / str(afterburn))
    on, off = (
        read_dictionary(tmp_path / name / "constant/phaseProperties")["tnt"] for name in ("True", "False")
    )
    assert on["linearCoeffs"]["tEnd"] == pytest.approx(AFTERBURN.compute_duration_s(2000))
    assert off["afterburnModel"] == "none"


@pytest.mark.parametrize("seed", range(8))
def test_plan_layout_random_scenario_covers_all_probes(make_case, seed):
    random = np.random.default_rng(seed)
    mass = 10 ** random.uniform(0, 4)
    angle, distance = random.uniform(0, 2 * np.pi), 10 + random.uniform(3, 20) * mass ** (1 / 3)
    position = distance * np.array([np.cos(angle), np.sin(angle), random.choice([0, 0.7])])
    _, case = make_case(position=position, mass_kg=mass, resolution=0.03)
    layout = plan_layout(case, load_config(None).solver.blastfoam)
    points = np.vstack([case.probes.points, case.structure.vertices, position])
    assert (points >= layout.low).all() and (points < layout.high - 2 * mass ** (1 / 3)).all()
    assert layout.low[2] == 0
    np.testing.assert_allclose((layout.high - layout.low) / layout.counts, 16 * 0.03 * mass ** (1 / 3))
    axis = layout.zone.end - layout.zone.start
    axial_fraction = (points - layout.zone.start) @ axis / (axis @ axis)
    assert ((axial_fraction > 0) & (axial_fraction < 1)).all()
    assert (
        np.linalg.norm(points - layout.zone.start - axial_fraction[:, None] * axis, axis=1).max()
        < layout.zone.radius
    )
    z = np.linalg.norm(case.probes.points - position, axis=1).max() / mass ** (1 / 3)
    assert 1e3 * layout.end_time > (empirical.arrival(z) + empirical.duration(z)) * mass ** (1 / 3)


@pytest.mark.parametrize("mass_kg", [200, 2000])
def test_plan_case_paper_preset_has_mass_independent_cell_sizes(make_case, mass_kg):
    solver = load_config(WORKFLOW_ROOT / "config" / "paper.yaml").solver
    plan = plan_case(make_case(mass_kg=mass_kg, resolution=solver.resolution)[1], solver.blastfoam)
    assert (plan.layout.background, plan.layout.cell, plan.surface_cell) == pytest.approx((5, 2.5, 5 / 32))


def test_prepare_thin_wall_raises_surface_level(make_case, tmp_path):
    def make_wall_case(thickness):
        return make_case(structure={"parts": [{"box": {"min": [0, -6, 0], "max": [thickness, 6, 4]}}]})

    solver, case = make_wall_case(0.3)
    solver.prepare_case(case, tmp_path)
    controls = read_dictionary(tmp_path / "system/snappyHexMeshDict")["castellatedMeshControls"]
    assert 0.15 < 6 / 2 ** controls["refinementSurfaces"]["structure"]["level"][0] < 0.3
    solver, case = make_wall_case(0.01)
    with pytest.raises(StandoffError, match="walls thinner than"):
        solver.prepare_case(case, tmp_path)


def test_prepare_user_template_overrides_default_and_errors_name_file(make_case, tmp_path):
    user_template = tmp_path / "own" / "system" / "fvSchemes"
    user_template.parent.mkdir(parents=True)
    user_template.write_text("mass {{ charge.mass_kg }};")
    solver, case = make_case(templates=tmp_path / "own")
    solver.prepare_case(case, tmp_path / "case")
    assert (tmp_path / "case/system/fvSchemes").read_text() == "mass 1000.0;\n"
    user_template.write_text("mass {{ weight }};")
    with pytest.raises(StandoffError, match=r"own/system/fvSchemes, line 1: 'weight' is undefined"):
        solver.prepare_case(case, tmp_path / "case")


def test_estimate_above_max_cells_raises(make_case):
    solver, case = make_case(resolution=0.001)
    with pytest.raises(StandoffError, match="max_cells"):
        solver.estimate_cost(case)


@pytest.mark.skipif(
    not (PACKAGED_OPENFOAM.is_dir() and shutil.which("/usr/bin/snappyHexMesh")), reason="needs OpenFOAM"
)
def test_snappy_hex_mesh_default_structure_excludes_solid_volume(make_case, tmp_path):
    solver, case = make_case(structure="default", position=(-30, 0, 5), resolution=0.2)
    solver.prepare_case(case, tmp_path)
    for program in ("blockMesh", "snappyHexMesh -overwrite", "checkMesh"):
        environment = {"PATH": "/usr/bin", "WM_PROJECT_DIR": str(PACKAGED_OPENFOAM), "HOME": str(tmp_path)}
        process = subprocess.run(
            program.split(), cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stdout[-1000:] + process.stderr
    assert re.search(r"(?s)regions: 1 \(OK\).*structure.*Cell volumes OK", process.stdout)
    corners = np.array(
        [list(point) for point in read_dictionary(tmp_path / "system/blockMeshDict")["vertices"]]
    )
    air = float(re.search(r"Total volume = ([\d.e+]+)\. ", process.stdout)[1])
    solid = np.linalg.det(case.structure.triangles).sum() / 6
    assert np.ptp(corners, axis=0).prod() - air == pytest.approx(solid, rel=0.05)
