import json
import re
import shutil
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
import yaml
from PIL import Image

from standoff.config import Config
from standoff.report import build_report
from standoff.storage import read_dataset, read_tree

CANVAS_DATA_URL = "document.querySelector('canvas').toDataURL()"


def wait_until_drawn(page):
    page.wait_for_function("() => viewer.raster && !viewer.frameRequest")


def open_offline(page, directory, tmp_path):
    """Open a copy of report.html without its figures directory."""
    report_copy = shutil.copy(directory / "report.html", tmp_path)
    page.context.set_offline(True)
    page.goto(f"file://{report_copy}")
    wait_until_drawn(page)
    assert page.requested_urls == [f"file://{report_copy}"]


def test_report_offline_shows_verdict_and_all_figures(page, campaign, tmp_path):
    open_offline(page, campaign, tmp_path)
    assert page.locator("main section").first.get_attribute("id") == "verdict"
    verdict, metrics = page.inner_text("#verdict"), json.loads((campaign / "metrics.json").read_text())
    for text in ("Mesh check passed", "\N{MINUS SIGN}4.0%", f"{metrics['test']['mape']:.1%}", "200 to 2,000"):
        assert text in verdict
    assert "the model comparison" in verdict
    names = {"largest-peaks", "site", "design", "histories", "mesh-check", "moving-source"}
    names |= {"held-out-loads", "sorted-peaks", "density-scatter", "calibration"}
    assert {file.name for file in (campaign / "figures").iterdir()} == {
        f"{n}.{s}" for n in names for s in ("png", "pdf")
    }
    widths = page.evaluate("[...document.images].map((image) => image.naturalWidth)")
    assert widths == [Image.open(campaign / "figures" / "site.png").width] * len(names)
    assert "Test error by scaled distance" in page.inner_text("main")

    output = Config.model_validate(yaml.safe_load(page.inner_text("pre")))
    assert output.model_dump(mode="json") == read_dataset(campaign / "dataset.h5").config


def test_report_escapes_user_names(page, campaign, special_names, tmp_path):
    open_offline(page, campaign, tmp_path)
    assert set(special_names) <= {
        text.rpartition(": ")[0] for text in page.locator("#case option").all_text_contents()
    }
    for index, name in enumerate(special_names):
        page.select_option("#probe", index=index)
        assert page.locator("#probe-loads td").first.text_content() == name
    assert page.locator("img[src=x], td b, option b").count() == 0


def test_viewer_drag_rotates_and_click_shows_simulated_loads(page, campaign, tmp_path):
    open_offline(page, campaign, tmp_path)
    dataset = read_dataset(campaign / "dataset.h5")
    canvas = page.locator("canvas")
    canvas.scroll_into_view_if_needed()
    before, box = page.evaluate(CANVAS_DATA_URL), canvas.bounding_box()
    page.mouse.move(box["x"] + 100, box["y"] + 200)
    page.mouse.down()
    page.mouse.move(box["x"] + 300, box["y"] + 220)
    page.mouse.up()
    page.select_option("#case", index=3)
    wait_until_drawn(page)
    assert page.evaluate(CANVAS_DATA_URL) != before
    assert page.evaluate("data.scene.azimuth - viewer.azimuth") > 1

    visible_probe = page.evaluate("viewer.visibleProbes.at(-1)")
    canvas.click(position={"x": visible_probe["screenPoint"][0], "y": visible_probe["screenPoint"][1]})
    name, _, peak, impulse, *_ = page.locator("#probe-loads td").all_text_contents()
    case = np.argsort(-dataset.loads["peak_kpa"].max(axis=1))[2]
    assert name == dataset.probes.names[visible_probe["index"]]
    for text, key in ((peak, "peak_kpa"), (impulse, "impulse_pa_s")):
        assert float(text.replace(",", "")) == pytest.approx(
            dataset.loads[key][case, visible_probe["index"]], rel=1e-3
        )


def test_raster_occlusion_matches_ray_tracing(page, campaign, tmp_path):
    open_offline(page, campaign, tmp_path)
    structure = read_dataset(campaign / "dataset.h5").structure
    points = np.random.default_rng(1).uniform(*structure.bounds, (1500, 3))
    points = points[np.isinf(structure.find_nearest(points, 0.5)[0])]
    for azimuth, elevation in ((0.3, 0.1), (2.0, 0.5), (4.4, 1.2)):
        view_direction, occluded = page.evaluate(
            """([azimuth, elevation, points]) => {
                Object.assign(viewer, { azimuth, elevation, raster: null }).drawFrame();
                const { raster } = viewer, { camera } = raster;
                return [camera.viewDirection,
                    points.map((point) => raster.isOccluded(camera.projectPoint(point)))];
            }""",
            [azimuth, elevation, points.tolist()],
        )
        traced = structure.intersects_segments(points, points + 100 * np.array(view_direction))
        assert 0.2 < traced.mean() < 0.8
        assert np.mean(traced == occluded) > 0.99


def test_report_for_failed_campaign_lists_all_findings(page, failed_campaign, tmp_path):
    open_offline(page, failed_campaign, tmp_path)
    verdict = page.inner_text("#verdict")
    assert verdict.startswith("Do not use this model for design")
    expected_findings = (
        "Mesh check failed",
        "\N{MINUS SIGN}30.0% in peak",
        "2 of 10 cases missing",
        "s9, s10",
        "free-field",
    )
    for text in (
        *expected_findings,
        "Too few cases to calibrate",
        "Afterburn is off",
        "Active learning ran 2 rounds",
        "12.5%",
    ):
        assert text in verdict
    for text in ("diverged near <i>the tank</i>", "No histories", "formula (baseline)", "3.1%", "11.7%"):
        assert text in page.inner_text("main")
    assert page.evaluate("viewer.visibleProbes.length") == 6


def test_report_without_model_is_built_and_removes_stale_figures(copy_campaign, page, tmp_path):
    directory = copy_campaign(
        mesh_check={"verdict": "unchecked"}, config={}, cost={}, surface=None, surface_loads={}
    )
    for name in ("model.h5", "metrics.json", "validation.h5"):
        (directory / name).unlink()
    (directory / "figures" / "mine.png").touch()
    build_report(directory)
    figure_names = {file.stem for file in (directory / "figures").iterdir()}
    assert figure_names == {"mine", "largest-peaks", "site", "design"}
    open_offline(page, directory, tmp_path)
    assert re.match(
        r"Use these loads with caution\s+Mesh not checked. No surrogate", page.inner_text("#verdict")
    )


@pytest.mark.parametrize("name", ["dataset.h5", "model.h5", "validation.h5", "metrics.json"])
def test_report_with_truncated_input_names_file_and_keeps_previous_report(copy_campaign, run_command, name):
    directory = copy_campaign()
    previous_report, original = (directory / "report.html").read_bytes(), (directory / name).read_bytes()
    (directory / name).write_bytes(original[: len(original) // 2])
    status, output = run_command("report", directory)
    assert status == 1
    assert re.search(f"{name}: is (truncated|damaged)", output)
    assert (directory / "report.html").read_bytes() == previous_report


def test_report_without_dataset_is_rejected(run_command, tmp_path):
    status, output = run_command("report", tmp_path)
    assert status == 1
    assert "has no dataset.h5" in output


def read_probe_row(page):
    return page.locator("#probe-loads td").all_text_contents()


@pytest.mark.parametrize("navigation", ["back", "reload", "shared_url"])
def test_report_after_navigation_restores_controls_and_loads(page, campaign, navigation):
    dataset = read_dataset(campaign / "dataset.h5")
    page.goto((campaign / "report.html").as_uri())
    page.select_option("#case", "s9")
    page.select_option("#quantity", "impulse_pa_s")
    page.select_option("#probe", "p7")
    page.wait_for_function("() => location.search.includes('probe=p7')")
    url = page.url
    assert parse_qs(urlsplit(url).query) == {"case": ["s9"], "quantity": ["impulse_pa_s"], "probe": ["p7"]}
    if navigation == "reload":
        page.reload()
    else:
        page.goto("about:blank")
        page.go_back() if navigation == "back" else page.goto(url)
    wait_until_drawn(page)
    expected = dataset.loads["impulse_pa_s"][8]
    assert [page.input_value(f"#{key}") for key in ("case", "probe")] == ["s9", "p7"]
    np.testing.assert_allclose(page.evaluate("[...viewer.load.values]")[: len(expected)], expected, rtol=1e-6)
    assert float(read_probe_row(page)[3].replace(",", "")) == pytest.approx(expected[6], rel=1e-3)


def test_report_maximum_row_names_governing_case_of_each_value(page, campaign):
    dataset = read_dataset(campaign / "dataset.h5")
    page.goto((campaign / "report.html").as_uri() + "?case=&probe=p7")
    wait_until_drawn(page)
    quantities = ("peak_kpa", "impulse_pa_s", "arrival_ms", "duration_ms")
    for cell, quantity in zip(read_probe_row(page)[2:], quantities, strict=True):
        values = dataset.loads[quantity][:, 6]
        value, _, case = cell.partition(" ")
        assert float(value.replace(",", "")) == pytest.approx(values.max(), rel=1e-3)
        assert case == f"({dataset.scenarios[values.argmax()].name})"


def test_viewer_selects_most_loaded_probe_and_makes_it_clickable(page, campaign, click_probe):
    dataset = read_dataset(campaign / "dataset.h5")
    url = (campaign / "report.html").as_uri()
    for case in range(4, 10):
        page.goto(f"{url}?case={dataset.scenarios[case].name}")
        wait_until_drawn(page)
        expected = int(dataset.loads["peak_kpa"][case].argmax())
        assert read_probe_row(page)[0] == dataset.probes.names[expected]
        page.select_option("#probe", index=(expected + 1) % len(dataset.probes))
        click_probe(expected)
        assert read_probe_row(page)[0] == dataset.probes.names[expected]


def test_report_at_phone_width_has_no_horizontal_overflow(page, campaign):
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto((campaign / "report.html").as_uri() + "?case=")
    wait_until_drawn(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_report_in_landscape_print_fits_each_figure_on_one_page(page, campaign):
    width, height = (round(mm * 96 / 25.4) for mm in (297 - 2 * 16, 210 - 2 * 18))  # the A4 page area
    page.goto((campaign / "report.html").as_uri())
    page.emulate_media(media="print")
    page.set_viewport_size({"width": width, "height": height})
    heights = page.locator("figure").evaluate_all("(figures) => figures.map((figure) => figure.offsetHeight)")
    assert len(heights) > 10
    assert max(heights) < height


def test_report_accuracy_table_shows_signed_bias(page, campaign):
    validation = read_tree(campaign / "validation.h5", "validation")
    expected = 100 * np.mean(validation["value"][..., 0] / validation["truth"][..., 0] - 1)
    page.goto((campaign / "report.html").as_uri())
    table = page.locator("figure", has_text="Accuracy and uncertainty")
    column = table.locator("th").all_text_contents().index("Bias")
    cell = table.locator("tr.highlighted").first.locator("td").nth(column).inner_text()
    assert float(cell.replace("\N{MINUS SIGN}", "-").rstrip("%")) == pytest.approx(expected, abs=0.06)


def test_report_from_metrics_without_bias_shows_missing_values(page, copy_campaign):
    directory = copy_campaign()
    metrics = json.loads(
        (directory / "metrics.json").read_text(),
        object_hook=lambda scores: {key: value for key, value in scores.items() if key != "bias"},
    )
    (directory / "metrics.json").write_text(json.dumps(metrics))
    page.goto(build_report(directory).as_uri())
    row = page.locator("figure", has_text="Accuracy and uncertainty").locator("tr.highlighted").first
    assert row.locator("td").all_text_contents()[2:4] == [f"{metrics['test']['mape']:.1%}", "\N{EN DASH}"]
