"""The report and the explorer for a campaign with zones and panels."""

import re
from threading import Thread

import meshio
import numpy as np
import pytest
from bs4 import BeautifulSoup

import standoff
from standoff.geometry.panels import compute_corners, compute_tangents
from standoff.report import build_report
from standoff.report.explorer import Explorer
from standoff.report.figures.design import group_facades
from standoff.unit_system import UnitSystem

PSI_KPA, FOOT_M, POUND_KG = 6.894757, 0.3048, 0.45359237


def test_report_with_design_loads_opens_with_schedule_in_us_units(zone_campaign):
    page = BeautifulSoup(build_report(zone_campaign, UnitSystem.US).read_text(), "html.parser")
    section = page.select_one("main section")
    assert "Design loads" in section.h2.text and "Mass factor1.2" in section.text
    figures = ["figure-design-utilisation", "figure-governing-sources", "figure-design-peaks"]
    assert [figure["id"] for figure in section.select("figure[id]")] == figures
    schedule, sources = (
        [[cell.text for cell in row("td")] for row in body("tr")] for body in section("tbody")
    )
    design = standoff.read_design_loads(zone_campaign).query("kind == 'panel'").set_index(["name", "zone"])
    assert len(schedule) == 8 and schedule[0][:2] == list(design.utilisation.idxmax())
    for name, zone, peak, *_, labels, _ in schedule:
        row = design.loc[name, zone]
        assert PSI_KPA * float(peak) == pytest.approx(row.peak_kpa_high, rel=0.005)
        source = next(source for source in sources if source[0] == labels.split(",")[0])
        position = [float(text) for text in re.findall(r"-?[\d.]+", source[2].replace("\N{MINUS SIGN}", "-"))]
        assert FOOT_M * np.array(position) == pytest.approx([row.peak_x, row.peak_y, row.peak_z], abs=0.1)
    assert len(section.select("tr.highlighted")) == (design.utilisation > 1).sum() > 0
    assert not page.select("td i") and "loaded: false" in page.pre.text


def test_export_vtu_leaves_unloaded_part_without_loads(zone_campaign, run_command, tmp_path):
    assert run_command("export", zone_campaign, "--scenario", "s9", "-o", tmp_path / "loads.vtu")[0] == 0
    mesh = meshio.read(tmp_path / "loads.vtu")
    has_load = np.isfinite(mesh.point_data["peak_kpa"])
    assert has_load[mesh.points[:, 1] < 7].mean() > 0.3 and not has_load[mesh.points[:, 1] > 7].any()


def test_group_facades_separates_directions_and_hidden_panels():
    centres = np.array([[0, 0, 2], [4, 0, 2], [0, 9, 2], [5, 3, 2], [0, 3, 5.0]])
    normals = np.array([[0, -1, 0]] * 3 + [[1, 0, 0], [0, 0, 1.0]])
    facades = group_facades(compute_corners(centres, compute_tangents(normals)), normals)
    assert {facade.title.replace("\N{MINUS SIGN}", "-"): facade.indices.tolist() for facade in facades} == {
        "Facing -y": [0, 1],
        "Facing -y, further back": [2],
        "Facing +x": [3],
        "Roof, from above": [4],
    }


def test_explorer_plan_click_keeps_source_in_zones_in_us_units(page, zone_campaign):
    def click_plan(x, y):
        """The plan's origin is the top left corner of the site, at (-10, 10) m."""
        script = "([x, y]) => new DOMPoint(x, y).matrixTransform(plan.getScreenCTM()).toJSON()"
        point = page.evaluate(script, [(x + 10) / FOOT_M, (10 - y) / FOOT_M])
        page.mouse.click(point["x"], point["y"])
        page.wait_for_function("() => prediction && !isFetching")
        assert "Inside the trained range" in page.inner_text("#status")
        return [FOOT_M * float(page.input_value(f"#{axis}_ft")) for axis in "xy"]

    with Explorer(zone_campaign / "model.h5", units=UnitSystem.US) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        page.goto(server.url)
        page.wait_for_function("() => prediction")
        assert "Inside the trained range" in page.inner_text("#status")
        assert click_plan(25, 5) == pytest.approx([25, 5], abs=0.5)
        x, y = click_plan(1, -13.5)
        assert [x, y] == pytest.approx([0, -17.5], abs=0.5)
        mass = POUND_KG * float(page.input_value("#mass_lb"))
        expected = server.model.predict({"mass_kg": mass, "x": x, "y": y, "z": 0}).peak_kpa / PSI_KPA
        np.testing.assert_allclose(page.evaluate("viewer.load.values"), expected, rtol=1e-4)
        page.fill("#y_ft", "-40")
        page.wait_for_function("() => prediction && !isFetching")
        assert "outside zone 'kerb'" in page.inner_text("#status")
        server.shutdown()


def test_export_model_deck_applies_predicted_upper_bound_to_panel(zone_campaign, run_command, tmp_path):
    query = {"mass_kg": 200, "x": 0, "y": -17.5, "z": 0}
    (tmp_path / "query.csv").write_text("mass_kg,x,y,z\n200,0,-17.5,0\n")
    (tmp_path / "mesh.k").write_text("*NODE\n1,2,0,1.5\n2,4,0,1.5\n3,4,0,2.5\n*ELEMENT_SHELL\n1,1,1,2,3,3\n")
    options = "--format", "ls-dyna", "--deck-units", "m-kg-s", "--mesh", tmp_path / "mesh.k"
    status, output = run_command(
        "export", zone_campaign, tmp_path / "query.csv", *options, "-o", tmp_path / "a.k"
    )
    assert status == 0, output
    time, pressure = np.loadtxt((tmp_path / "a.k").read_text().split("*")[-3].splitlines()[2:]).T
    expected = standoff.load(zone_campaign / "model.h5").predict(query).set_index("probe").loc["strong"]
    assert pressure.max() == pytest.approx(1e3 * expected.peak_kpa_high, rel=1e-5)
    assert np.trapezoid(pressure, time) == pytest.approx(expected.impulse_pa_s_high, rel=1e-4)
