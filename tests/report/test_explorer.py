import http.client
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from threading import Thread
from urllib.parse import urlencode

import numpy as np
import pytest

from standoff.report.explorer import Explorer

QUERY = {"mass_kg": 800, "distance_m": 50, "speed_m_s": 100, "elevation_deg": 30, "azimuth_deg": 90}
QUERY_TABLE = {
    "mass_kg": [800],
    "x": 0,
    "y": 25 * 3**0.5,
    "z": 25,
    "vx": 0,
    "vy": -50 * 3**0.5,
    "vz": -50,
}


@contextmanager
def run_server(model_path, **options):
    with Explorer(model_path, **options) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def server(campaign):
    with run_server(campaign / "model.h5") as server:
        yield server


def wait_until_idle(page):
    page.wait_for_function(
        "() => document.querySelector('#status strong').textContent && !isFetching && viewer.raster"
        " && !viewer.frameRequest"
    )


def open_page(page, url):
    page.goto(url)
    wait_until_idle(page)


def fill_parameters(page, **parameters):
    for key, value in parameters.items():
        page.fill(f"#{key}", str(value))
    wait_until_idle(page)


def assert_loads_match_query(page, server, column="peak_kpa"):
    assert {key: float(page.input_value(f"#{key}")) for key in QUERY} == QUERY
    expected = server.model.predict(QUERY_TABLE)[column]
    np.testing.assert_allclose(page.evaluate("viewer.load.values"), expected, rtol=1e-5)


def assert_loads_withdrawn(page):
    assert page.evaluate("viewer.load") is None
    assert "good" not in page.get_attribute("#status", "class")
    for selector in ("#probe-loads tbody", "#maximum", "#source-position"):
        assert not any(character.isdigit() for character in page.text_content(selector))


def test_explorer_loads_match_predict(page, server, special_names, click_probe):
    open_page(page, server.url)
    assert page.locator("#probe option").all_text_contents()[: len(special_names)] == list(special_names)
    assert "Inside the trained range" in page.inner_text("#status")
    fill_parameters(page, **QUERY)
    assert_loads_match_query(page, server)

    index = page.evaluate("viewer.visibleProbes[0].index")
    click_probe(index)
    _, value, interval = page.locator("#probe-loads tbody tr").nth(1).locator("td").all_text_contents()
    actual = [float(text.replace(",", "")) for text in (value, *interval.split(" to "))]
    row = server.model.predict(QUERY_TABLE).iloc[index]
    assert actual == pytest.approx([row[f"impulse_pa_s{end}"] for end in ("", "_low", "_high")], rel=1e-3)

    page.select_option("#bound", "high")
    assert_loads_match_query(page, server, "peak_kpa_high")
    assert all(url.startswith(server.url) for url in page.requested_urls)


@pytest.mark.parametrize("navigation", ["back", "reload", "shared_url"])
def test_explorer_after_navigation_restores_inputs_and_loads(page, server, navigation):
    open_page(page, server.url)
    fill_parameters(page, **QUERY)
    page.select_option("#bound", "high")
    page.select_option("#probe", "p7")
    page.wait_for_function("() => location.search.includes('probe=p7')")
    url = page.url
    if navigation == "reload":
        page.reload()
    else:
        page.goto("about:blank")
        page.go_back() if navigation == "back" else page.goto(url)
    wait_until_idle(page)
    assert_loads_match_query(page, server, "peak_kpa_high")
    assert page.input_value("#probe") == "p7"
    assert float(page.input_value("[data-key=mass_kg] [type=range]")) == QUERY["mass_kg"]


@pytest.mark.parametrize("method", ["type", "drag"])
def test_explorer_with_stalled_server_withdraws_loads_and_recovers(page, server, method):
    open_page(page, f"{server.url}?{urlencode(QUERY)}")
    with server._lock:  # blocks every prediction
        if method == "type":
            page.fill("#mass_kg", "1500")
        else:
            page.hover("[data-key=mass_kg] [type=range]")
            page.mouse.down()
            page.wait_for_function("() => !viewer.load")
            page.mouse.up()
        assert_loads_withdrawn(page)
        page.fill("#mass_kg", str(QUERY["mass_kg"]))
        assert_loads_withdrawn(page)
    wait_until_idle(page)
    assert_loads_match_query(page, server)


def test_explorer_after_request_timeout_reports_it_and_retries(page, server):
    page.add_init_script(
        "const { timeout } = AbortSignal; AbortSignal.timeout = (ms) => timeout(window.timeoutMs ?? ms)"
    )
    open_page(page, f"{server.url}?{urlencode(QUERY | {'mass_kg': 300})}")
    with server._lock:
        page.evaluate("window.timeoutMs = 100")
        page.fill("#mass_kg", str(QUERY["mass_kg"]))
        page.wait_for_selector("#status:has-text('not responding')")
        assert_loads_withdrawn(page)
        page.evaluate("window.timeoutMs = 60000")
    wait_until_idle(page)
    assert_loads_match_query(page, server)


def test_explorer_with_stopped_server_withdraws_loads(page, server):
    open_page(page, server.url)
    page.route("**/loads?*", lambda route: route.abort("connectionrefused"))
    with page.expect_console_message():
        fill_parameters(page, mass_kg=700)
    assert "The server has stopped" in page.inner_text("#status")
    assert_loads_withdrawn(page)
    page.errors.clear()


def test_explorer_with_restarted_server_reloads_page(page, server, monkeypatch):
    open_page(page, server.url)
    monkeypatch.setattr(server, "page", server.page.replace(server.server_id.encode(), b"restarted"))
    monkeypatch.setattr(server, "server_id", "restarted")
    with page.expect_event("load"):
        page.fill("#mass_kg", "700")
    wait_until_idle(page)
    assert page.evaluate("data.serverId") == "restarted"
    assert page.evaluate("viewer.load.source.label").startswith("700 kg")


@pytest.mark.parametrize("width", [320, 390, 768])
def test_explorer_at_phone_width_keeps_warning_in_view_without_overflow(page, server, width):
    page.set_viewport_size({"width": width, "height": 640})
    open_page(page, server.url)
    fill_parameters(page, mass_kg=9000, speed_m_s=3000)
    page.click("#verdict summary")
    for selector in ("#mass_kg", "#azimuth_deg", "#probe-loads", "canvas"):
        page.locator(selector).scroll_into_view_if_needed()
        box = page.locator("#status").bounding_box()
        assert -1 < box["y"] <= 640 - box["height"]
    assert "Outside the trained range" in page.inner_text("#status")
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_explorer_selects_most_loaded_probe_and_makes_it_clickable(page, server, click_probe):
    for azimuth in range(0, 360, 90):
        open_page(page, f"{server.url}?azimuth_deg={azimuth}")
        expected = int(np.argmax(page.evaluate("viewer.load.values")))
        name = server.model.probes.names[expected]
        assert page.input_value("#probe") == name
        for click in (partial(click_probe, expected), partial(page.click, "#maximum")):
            page.select_option("#probe", index=(expected + 1) % len(server.model.probes))
            click()
            assert page.input_value("#probe") == name


def test_colour_scales_cover_random_scenarios_in_trained_range(page, server):
    open_page(page, server.url)
    low, high = np.transpose(page.evaluate("data.scales"))
    rng = np.random.default_rng(0)
    for _ in range(100):
        query = {key: rng.uniform(*limits) for key, limits in server.model.ranges.items()}
        query |= {key: rng.choice(server.model.ranges[key]) for key in ("mass_kg", "distance_m")}
        values = np.transpose(server.predict_loads(query)["value"])
        assert ((low <= values) & (values <= high)).all()


def test_explorer_outside_range_recolours_and_warns_with_display_names(page, server):
    open_page(page, server.url)
    brightness = "viewer.raster.image.data.reduce((sum, value) => sum + value)"
    before = page.evaluate(brightness)
    page.locator("[data-key=mass_kg] [type=range]").press("End")
    wait_until_idle(page)
    assert page.evaluate(brightness) < before
    assert "Outside the trained range" in page.inner_text("#status")
    assert "Mass, TNT equivalent 2500 kg is outside" in page.inner_text("#status")


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({"mass_kg": ""}, "Mass, TNT equivalent (kg) must be a number."),
        ({"mass_kg": -5}, "Mass, TNT equivalent (kg) must be from 0.001 to 10,000,000."),
        ({"distance_m": 3}, "The source is inside the structure."),
    ],
)
def test_explorer_with_invalid_input_withdraws_loads_and_names_cause(page, server, parameters, expected):
    open_page(page, f"{server.url}?{urlencode(QUERY)}")
    fill_parameters(page, **parameters)
    assert page.inner_text("#status span") == expected
    assert_loads_withdrawn(page)
    fill_parameters(page, **QUERY)
    assert_loads_match_query(page, server)


def test_explorer_with_failed_mesh_requires_flag_and_shows_report_verdict(page, failed_campaign, run_command):
    status, output = run_command("explore", failed_campaign / "model.h5")
    assert status == 1
    assert "--allow-failed-mesh" in output
    page.goto((failed_campaign / "report.html").as_uri())
    expected = page.locator(".findings li").all_text_contents()
    with run_server(failed_campaign / "model.h5", allow_failed_mesh=True) as server:
        open_page(page, server.url)
        assert page.inner_text("#verdict").startswith("Do not use this model for design")
        assert "30.0% in peak" in page.inner_text("#verdict")
        assert page.locator(".findings li").all_text_contents() == expected
        assert page.evaluate("viewer.visibleProbes.length") == 6


def test_explorer_without_results_directory_shows_caution(page, campaign, tmp_path):
    path = tmp_path / "<b>model.h5"
    shutil.copy(campaign / "model.h5", path)
    with run_server(path) as server:
        open_page(page, server.url)
        assert page.inner_text("h1") == str(path)
        assert "with caution. The surrogate's error and coverage are unknown" in page.inner_text("#verdict")


def test_server_rejects_other_hosts_unknown_paths_and_used_port(campaign, run_command):
    with run_server(campaign / "model.h5") as server:
        assert server.server_address[0] == "127.0.0.1"
        for host, path, status in (
            ("localhost:9", "/", 200),
            ("site.example", "/", 403),
            ("localhost", "/model.h5", 404),
        ):
            connection = http.client.HTTPConnection("127.0.0.1", server.server_port)
            connection.request("GET", path, headers={"Host": host})
            response = connection.getresponse()
            response.read()
            connection.close()
            assert response.status == status
        status, output = run_command("explore", campaign / "model.h5", "--port", server.server_port)
        assert status == 1
        assert "Choose another with --port" in output


def test_explore_command_prints_url_and_exits_cleanly_on_sigint(campaign):
    arguments = [sys.executable, "-m", "standoff.cli", "explore", campaign / "model.h5"]

    def restore_sigint_handler():  # Background shells start their children with SIGINT ignored.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(arguments, preexec_fn=restore_sigint_handler, **pipes) as process:
        try:
            port = int(process.stdout.readline().partition("http://127.0.0.1:")[2].partition("/")[0])
            connection = http.client.HTTPConnection("127.0.0.1", port)
            connection.request("GET", "/")
            assert b"Standoff explorer" in connection.getresponse().read()
        finally:
            process.send_signal(signal.SIGINT)
        assert process.communicate()[1] == ""
        assert process.returncode == 0
