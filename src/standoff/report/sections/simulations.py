"""The structure and its loads, the scenario design, and pressure histories."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from standoff.physics.loads import QUANTITIES
from standoff.report.document import Block, FigureBlock, Finding, TableBlock, TextBlock
from standoff.report.figures import cases, site
from standoff.report.formatting import (
    format_count,
    format_dimensions,
    format_fixed,
    format_label,
    format_number,
    format_position,
    format_value,
)
from standoff.report.results import Results
from standoff.report.scene import build_scene, describe_source, encode_array
from standoff.scenarios.zones import Zone, build_zones
from standoff.storage import has_histories, read_histories

MAX_VIEWER_VALUES = 700_000  # 3.7 MB in the page
MAX_TABLE_ROWS = 200
MAX_LISTED_PROBES = 10
HISTORY_TITLES = {
    "peak_kpa": "Peak",
    "raw_peak_kpa": "Raw peak",
    "impulse_pa_s": "Impulse",
    "arrival_ms": "Arrival",
    "duration_ms": "Duration",
    "min_kpa": "Suction",
}


def select_viewer_cases(results: Results) -> np.ndarray:
    """Return the indices of the most severe cases that fit in MAX_VIEWER_VALUES."""
    return results.cases_by_peak[: max(3, MAX_VIEWER_VALUES // (len(QUANTITIES) * len(results.samples)))]


def build_viewer_data(results: Results) -> dict[str, Any]:
    dataset, case_indices = results.dataset, select_viewer_cases(results)
    units = results.units
    loads = [units.convert_from_si(quantity, results.get_sample_loads(quantity)) for quantity in QUANTITIES]
    scenarios, probe_count = dataset.scenarios, len(dataset.probes)
    entries: list[dict[str, Any]] = [
        {"name": "", "title": "The largest of all simulated cases", "source": None}
    ]
    for scenario in (scenarios[case] for case in case_indices):
        source = describe_source(scenario, dataset.centre, units)
        entries.append(
            {"name": scenario.name, "title": f"{scenario.name}: {source['label']}", "source": source}
        )
    values = np.stack([np.vstack([np.fmax.reduce(load), load[case_indices]]) for load in loads], axis=1)
    governing_cases = [np.nan_to_num(load[:, :probe_count], nan=-np.inf).argmax(axis=0) for load in loads]
    x, y, _ = entries[1]["source"]["position"]
    return {
        "scene": build_scene(
            dataset.structure,
            dataset.probes,
            dataset.surface,
            dataset.ground,
            dataset.centre,
            np.arctan2(y, x),
            units,
        ),
        "quantities": {quantity: format_label(quantity, units) for quantity in QUANTITIES},
        "cases": entries,
        "governingCases": [[scenarios[case].name for case in row] for row in governing_cases],
        "loads": encode_array(values, "float32"),
    }


def build_loads_section(results: Results) -> Iterator[Block]:
    dataset, case_count, units = results.dataset, len(results.dataset.scenarios), results.units
    probes = format_count(len(dataset.probes) - len(dataset.panel_indices), "probe")
    probes += f" and {format_count(len(dataset.panels), 'panel')}" if dataset.panels else ""
    if dataset.structure is None:
        yield TextBlock(
            f"There is no structure: the loads are side-on pressures at {probes} in the air or on the ground."
        )
        colouring = ""
    else:
        surface_text = (
            f", and at {format_count(len(dataset.surface), 'further point')} of its surface"
            if dataset.surface
            else ""
        )
        yield TextBlock(
            f"The structure measures {format_dimensions(dataset.structure.bounds, units)}. Loads were "
            f"simulated at {probes}{surface_text}."
        )
        colouring = " The surface is interpolated between simulated points, and is grey where none is near."
    listed_count = len(select_viewer_cases(results))
    ordering = (
        "Cases are listed from the most severe."
        if listed_count == case_count
        else f"The {listed_count} most severe cases are listed."
    )
    yield TextBlock(f"Simulated loads, on a logarithmic colour scale.{colouring} {ordering}", "viewer")
    largest = np.fmax.reduce(results.get_sample_loads("peak_kpa"))
    caption = f"The largest peak at each point over {format_count(case_count, 'simulated case')}."
    if results.model and results.design is None:
        caption += (
            " This is not a design envelope, since the cases only sample the range: `standoff envelope` "
            "gives one."
        )
    yield FigureBlock(
        "largest-peaks",
        caption,
        site.plot_surface_loads(dataset.structure, dataset.probes, results.samples, largest, units),
    )

    peaks, impulses = (units.convert_from_si(key, dataset.loads[key]) for key in ("peak_kpa", "impulse_pa_s"))
    rows = [
        [
            dataset.probes.names[probe],
            *(
                format_fixed(value, 2)
                for value in units.convert_from_si("x", dataset.probes.coordinates[probe])
            ),
        ]
        + [
            cell
            for load in (peaks[:, probe], impulses[:, probe])
            for cell in (format_number(load.max()), dataset.scenarios[load.argmax()].name)
        ]
        for probe in np.argsort(-peaks.max(axis=0))[:MAX_LISTED_PROBES]
    ]
    header = [
        "Probe",
        *(format_label(axis, units, axis) for axis in "xyz"),
        format_label("peak_kpa", units, "Largest peak"),
        "In case",
        format_label("impulse_pa_s", units, "Largest impulse"),
        "In case",
    ]
    yield TableBlock("The probes with the largest simulated peaks.", header, rows)


def build_design_section(results: Results) -> Iterator[Block]:
    dataset, parameters = results.dataset, results.compute_parameters(results.dataset.scenarios)
    origin = (
        "a scrambled Sobol design"
        if results.get_setting("scenarios", "design") == "sobol"
        else "the paper's design"
    )
    origin += " in each zone" if results.get_setting("scenarios", "zones") else ""
    origin = "a file" if results.get_setting("scenarios", "file") else origin
    origin += ", then active learning" if results.read_optional_table("rounds.csv") else ""
    origin += ", then the search for design loads" if results.design is not None else ""
    surface_burst_count = sum(dataset.ground and scenario.position[2] == 0 for scenario in dataset.scenarios)
    units = results.units
    centre = format_position(np.array(dataset.centre), units)
    yield TextBlock(
        "The dataset holds "
        f"{format_count(len(dataset.scenarios), 'scenario')}{f' from {origin}' if dataset.config else ''}, "
        f"with {format_count(surface_burst_count, 'surface burst')} and "
        f"{format_count(int((parameters['speed_m_s'] == 0).sum()), 'source')} at rest. Distance, elevation "
        f"and azimuth are seen from the centre, {centre}; azimuth runs from +x towards +y."
    )
    zones = build_zones(dataset.config.get("scenarios", {}), dataset.centre, Zone)
    figure = site.plot_site(
        dataset.structure,
        dataset.probes,
        dataset.scenarios,
        dataset.ground,
        dataset.centre,
        zones,
        dataset.panels,
        units,
    )
    yield FigureBlock("site", "Probes and sources, to scale. A larger marker is a larger mass.", figure)
    rows = [
        [
            format_label(key, units),
            *(format_value(key, value, units) for value in np.percentile(values, [0, 50, 100])),
        ]
        for key, values in parameters.items()
    ]
    key = "scaled_distance_m_kg13"
    nearest, farthest = (format_value(key, value, units) for value in results.scaled_distances)
    rows.append([format_label(key, units, "Scaled distance to a probe"), nearest, "", farthest])
    yield TableBlock("Ranges of the simulated sources.", ["Parameter", "Minimum", "Median", "Maximum"], rows)
    figure = cases.plot_design(parameters, results.compute_parameters(results.missing_scenarios), units)
    yield FigureBlock("design", "How the scenarios cover their ranges.", figure)
    if dataset.missing:
        caption = f"Missing cases: {len(dataset.missing):,} in all. Nothing in this report includes them."
        yield TableBlock(
            caption, ["Scenario", "Cause"], list(dataset.missing.items())[:MAX_TABLE_ROWS], text_columns=2
        )


def build_histories_section(results: Results) -> Iterator[Block]:
    dataset, path = results.dataset, results.directory / "dataset.h5"
    yield TextBlock(
        "Peak is the largest overpressure. Arrival is when half of the first shock's height is passed. "
        "Impulse is the maximum of the running integral of overpressure, so a later reflection counts, and "
        "duration runs from arrival to that maximum."
    )
    if not has_histories(path):
        yield Finding("note", "No histories", "This dataset was saved without its pressure histories.")
        return
    panels = []
    rows: list[list[str]] = []
    units = results.units
    for case in _select_first_middle_last(results.cases_by_peak):
        histories, row = read_histories(path, case), []
        for probe in _select_first_middle_last(np.argsort(-dataset.loads["peak_kpa"][case])):
            load = {
                key: units.get_scale(key) * float(dataset.loads[key][case, probe]) for key in HISTORY_TITLES
            }
            time, pressure = (
                histories.time_s * 1e3,
                units.convert_from_si("peak_kpa", histories.overpressure_pa[probe] / 1e3),
            )
            row.append(
                cases.HistoryPanel(time, pressure, load["peak_kpa"], load["arrival_ms"], load["duration_ms"])
            )
            names = [
                f"({chr(ord('a') + len(rows))})",
                dataset.scenarios[case].name,
                dataset.probes.names[probe],
            ]
            rows.append([*names, *map(format_number, load.values())])
        panels.append(row)
    caption = (
        "Pressure histories. Rows run from the most severe case to the mildest, and columns from its most "
        "loaded probe to its least. The mesh smears the shock front, so a recovered peak lies above the "
        "history."
    )
    yield FigureBlock("histories", caption, cases.plot_histories(panels, units))
    header = [
        "Plot",
        "Case",
        "Probe",
        *(format_label(key, units, title) for key, title in HISTORY_TITLES.items()),
    ]
    yield TableBlock("Loads read from those histories.", header, rows, text_columns=3)


def _select_first_middle_last(order: np.ndarray) -> list[int]:
    return list(dict.fromkeys(order[[0, len(order) // 2, -1]].tolist()))
