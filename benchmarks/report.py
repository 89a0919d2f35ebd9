"""How long the report takes to build, how large it is, and the explorer's latency.

    python benchmarks/report.py [RESULTS_DIRECTORY] [--picture docs/images/report.png]

The directory (default: results/workstation) is not modified. The explorer's figures need Chromium on PATH.
"""

import argparse
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from standoff.campaign.results import STAGE_OUTPUTS
from standoff.storage import has_histories, read_dataset

STANDOFF = [sys.executable, "-m", "standoff.cli"]
SLIDER_MOVE_COUNT = 60
# From a slider's move to the end of the frame that shows its loads.
MEASURE_SLIDER_MOVE = """async (step) => {
    const { key, low, high } = data.sliders[step % data.sliders.length];
    const slider = getElement(key).nextElementSibling, start = performance.now();
    slider.value = low + (high - low) * ((0.618 * step) % 1);
    slider.dispatchEvent(new Event("input"));
    while (isFetching) await new Promise((resolve) => setTimeout(resolve));
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return performance.now() - start;
}"""


def measure_report_build(directory: Path) -> None:
    dataset, start = read_dataset(directory / "dataset.h5"), time.perf_counter()
    subprocess.run([*STANDOFF, "report", directory], check=True, stdout=subprocess.DEVNULL)
    wall, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    histories = "with" if has_histories(directory / "dataset.h5") else "without"
    print(f"{len(dataset.scenarios)} cases, {len(dataset.probes)} probes, {histories} histories")
    print(f"report.html: {(directory / 'report.html').stat().st_size / 1e6:.1f} MB")
    print(
        f"build: {wall:.1f} s wall, {usage.ru_utime + usage.ru_stime:.1f} s CPU, "
        f"{usage.ru_maxrss / 1e3:.0f} MB"
    )


def measure_explorer_latency(page, model: Path) -> None:
    arguments = [*STANDOFF, "explore", model, "--allow-failed-mesh"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(server.stdout.readline().split()[1])
            page.wait_for_function("() => prediction")
            latencies_ms = [page.evaluate(MEASURE_SLIDER_MOVE, step) for step in range(SLIDER_MOVE_COUNT)]
        finally:
            server.terminate()
    print(
        f"explorer, slider to screen: median {statistics.median(latencies_ms):.0f} ms, "
        f"slowest {max(latencies_ms):.0f} ms"
    )


def save_screenshot(page, report: Path, picture: Path) -> None:
    """Save the README's screenshot: the opening of a report with design loads."""
    from PIL import Image

    page.set_viewport_size({"width": 1400, "height": 900})
    page.goto(report.as_uri())
    page.add_style_tag(path=Path(__file__).with_name("report_picture.css"))
    page.wait_for_timeout(1000)
    picture.parent.mkdir(parents=True, exist_ok=True)
    page.locator("main").screenshot(path=picture)
    Image.open(picture).convert("RGB").save(picture, optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path, nargs="?", default=Path("results/workstation"))
    parser.add_argument("--picture", type=Path, help="with design loads, also save the README's picture here")
    arguments = parser.parse_args()
    if not (arguments.directory / "model.h5").exists():
        parser.error(f"{arguments.directory} has no model.h5: run its campaign first")
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        for name in {name for names in STAGE_OUTPUTS.values() for name in names} | {"rounds.csv"}:
            if (arguments.directory / name).exists():
                shutil.copy(arguments.directory / name, directory)
        measure_report_build(directory)
        if not (chromium := shutil.which("chromium")):
            sys.exit("The explorer was not measured: chromium is not on PATH.")
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
            measure_explorer_latency(
                browser.new_page(viewport={"width": 1440, "height": 900}), directory / "model.h5"
            )
            if arguments.picture:
                save_screenshot(
                    browser.new_page(device_scale_factor=1.25), directory / "report.html", arguments.picture
                )


if __name__ == "__main__":
    main()
