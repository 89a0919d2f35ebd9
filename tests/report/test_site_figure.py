from pathlib import Path

import numpy as np
import pytest

from standoff.campaign.site import Site
from standoff.config import load_config
from standoff.report.figures.site import plot_site
from standoff.scenarios import generate_scenarios
from standoff.scenarios.zones import Zone, build_zones
from standoff.unit_system import UnitSystem

SUBSTATION = Path(__file__).parents[2] / "examples/substation.yaml"


def test_plot_site_draws_zones_panels_and_reflecting_parts_in_feet():
    config = load_config(SUBSTATION)
    site = Site.from_config(config, has_surface=False)
    centre, scenarios = site.get_centre(config), generate_scenarios(config, site.structure)
    zones = build_zones(config.scenarios.model_dump(mode="json"), centre, Zone)
    figure = plot_site(
        site.structure, site.probes, scenarios, True, centre, zones, site.panels, UnitSystem.US, True
    )
    views = {axes.get_title("left"): axes for axes in figure.axes}
    plan = views["Plan"]

    street = next(line for line in plan.lines if line.get_label() == "Zone")
    np.testing.assert_allclose(street.get_xydata() * 0.3048, [[-16, -15], [2, -13], [16, -13]])
    hatched = [patch.get_path().get_extents().extents * 0.3048 for patch in plan.patches if patch.get_hatch()]
    np.testing.assert_allclose(hatched, [[6, -4, 12.4, 12.4], [-12.5, 13, -2, 19]])
    assert {"workshop", "switch_hall", "yard, 110 to 220 lb"} <= {text.get_text() for text in plan.texts}

    facade_names = [text.get_text() for axes in figure.subfigs[2].axes for text in axes.texts]
    assert sorted(facade_names) == sorted(site.panels.centres.names)
    door = views["Facing \N{MINUS SIGN}y"].collections[0].get_paths()[0].get_extents().extents
    assert door * 0.3048 == pytest.approx([-5.2, 0.1, -2.8, 3.1])


def test_preview_rejects_overhanging_panel_and_writes_nothing(run_command, tmp_path):
    (tmp_path / "panels.csv").write_text("name,x,y,z,width,height\ndoor,1,0,1,3,2\n")
    config = tmp_path / "wall.yaml"
    config.write_text(
        "structure: {parts: [{box: {min: [0, 0, 0], max: [9, 1, 3]}}]}\npanels: {file: panels.csv}"
    )
    status, output = run_command("preview", config, "-o", tmp_path / "wall.png")
    assert status == 1
    assert "'door' overhangs" in output
    assert not (tmp_path / "wall.png").exists()
