"""The design loads: their schedule, the facades, and the governing sources."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from standoff.export.schedule import get_mass_factor
from standoff.geometry.panels import compute_corners, compute_tangents
from standoff.report.document import Block, FigureBlock, TableBlock, TextBlock
from standoff.report.figures import design as figures
from standoff.report.formatting import (
    MISSING_VALUE,
    format_count,
    format_fixed,
    format_label,
    format_position,
    format_quantity,
    format_value,
)
from standoff.report.results import Results
from standoff.report.verdict import Tile

if TYPE_CHECKING:
    import pandas as pd

MAX_SCHEDULE_ROWS, MAX_SOURCE_ROWS = 1000, 200
PROBE_MARKER_FRACTION = 0.02  # of the structure's diagonal
SOURCE_KEYS = ("mass_kg", "x", "y", "z", "speed_m_s")


def build_design_tiles(results: Results) -> list[Tile]:
    if (rows := results.design_rows) is None:
        return []
    tiles = []
    if rows.utilisation.notna().any():
        worst, exceeded_count = rows.loc[rows.utilisation.idxmax()], rows.name[rows.utilisation > 1].nunique()
        text = f"{worst['name']}, from {worst.zone}; {format_count(exceeded_count, 'panel')} over capacity"
        tiles.append(
            Tile(
                "Highest utilisation",
                format_fixed(worst.utilisation, 2),
                text,
                "bad" if exceeded_count else "good",
            )
        )
    for key, title in (
        ("peak_kpa_high", "Largest design peak"),
        ("impulse_pa_s_high", "Largest design impulse"),
    ):
        worst = rows.loc[rows[key].idxmax()]
        tiles.append(
            Tile(
                title, format_quantity(key, worst[key], results.units), f"{worst['name']}, from {worst.zone}"
            )
        )
    factor = get_mass_factor(results.dataset)
    text = "no margin on the design masses" if factor == 1 else "included in every mass in this report"
    return [*tiles, Tile("Mass factor", f"{factor:g}", text)]


def build_design_loads_section(results: Results) -> Iterator[Block]:
    if (rows := results.design_rows) is None:
        return
    kind, units = rows.kind.iloc[0], results.units
    elevations = list(_build_elevations(results, rows))
    yield from elevations[:1]
    sources = _list_governing_sources(results, rows)
    labels = sources.label.unstack()

    has_capacity = rows.utilisation.notna().any()
    titles = {"peak_kpa_high": "Design peak", "impulse_pa_s_high": "Design impulse"}
    titles |= {"capacity_kpa": "Capacity", "capacity_pa_s": "Capacity"} if has_capacity else {}
    ordered = rows.sort_values(["utilisation", "peak_kpa_high"], ascending=False)[:MAX_SCHEDULE_ROWS]
    cells = [
        [
            row["name"],
            row.zone,
            *(format_value(key, row[key], units) for key in titles),
            *[format_fixed(row.utilisation, 2)] * int(has_capacity),
            ",\N{NO-BREAK SPACE}".join(dict.fromkeys(labels[["peak", "impulse"]].loc[index])),
            "yes" if row.simulated else "no",
        ]
        for index, row in ordered.iterrows()
    ]
    header = [kind.capitalize(), "Zone", *(format_label(key, units, title) for key, title in titles.items())]
    caption = (
        f"The design-load schedule: {format_count(len(rows), 'row')}, "
        f"from the most {'utilised' if has_capacity else 'loaded'} {kind}. "
        "A design load is an upper bound over the zone, and allows for the surrogate's and the mesh's "
        "errors. Where two sources are named, the first governs the peak and the second the impulse. "
        + "Utilisation is the lesser ratio of load to capacity. " * int(has_capacity)
        + f"The first {len(ordered):,} are listed. " * (len(ordered) < len(rows))
        + "`standoff export` writes it as a workbook, and as decks for a structural model."
    )
    exceeded = np.flatnonzero(ordered.utilisation > 1).tolist()
    yield TableBlock(
        caption, [*header, *["Utilisation"] * int(has_capacity), "Source", "Simulated"], cells, 2, exceeded
    )
    yield from _build_source_blocks(results, sources)
    yield from elevations[1:]


def _build_elevations(results: Results, rows: "pd.DataFrame") -> Iterator[Block]:
    dataset, kind = results.dataset, rows.kind.iloc[0]
    if dataset.structure is None:
        return
    worst = rows.groupby("name")[["utilisation", "peak_kpa_high"]].max().reindex(dataset.probes.names)
    indices = dataset.panel_indices if dataset.panels else np.flatnonzero(dataset.probes.normals.any(axis=1))
    if not len(indices):
        return
    marker_size = PROBE_MARKER_FRACTION * np.linalg.norm(np.ptp(dataset.structure.bounds, axis=0))
    edges = marker_size * compute_tangents(dataset.probes.normals[indices])
    corners = (
        dataset.panels.corners if dataset.panels else compute_corners(dataset.probes.points[indices], edges)
    )
    worst = worst.iloc[indices]
    facades = figures.group_facades(corners, dataset.probes.normals[indices])
    for name, key, values, caption in (
        (
            "design-utilisation",
            "utilisation",
            worst.utilisation,
            "Each panel's utilisation in its worst zone. Red exceeds the capacity, and grey has none.",
        ),
        (
            "design-peaks",
            "peak_kpa",
            worst.peak_kpa_high,
            f"Each {kind}'s design peak, the largest of any zone.",
        ),
    ):
        if values.notna().any():
            figure = figures.plot_elevations(
                dataset.structure, facades, corners, list(worst.index), key, values.to_numpy(), results.units
            )
            yield FigureBlock(name, caption, figure)


def _list_governing_sources(results: Results, rows: "pd.DataFrame") -> "pd.DataFrame":
    """Return the source of each (row, load). A simulated one has its scenario's name, and others a number."""
    import pandas as pd

    tables = {}
    for load in "peak", "impulse":
        table = rows[[f"{load}_{key}" for key in SOURCE_KEYS]].set_axis(SOURCE_KEYS, axis=1)
        tables[load] = table.assign(
            zone=rows.zone, target=list(rows[["x", "y", "z"]].to_numpy()), case=rows[f"{load}_scenario"]
        )
    sources = pd.concat(tables).swaplevel()
    simulated = {case.name: (case.mass_kg, *case.position) for case in results.dataset.scenarios}
    expected = np.array([simulated[name] for name in sources.case])
    is_simulated = np.isclose(sources[list(SOURCE_KEYS[:4])], expected, atol=1e-3).all(axis=1)
    numbers = sources[~is_simulated].round(1).groupby(list(SOURCE_KEYS)).ngroup() + 1
    return sources.assign(label=sources.case.where(is_simulated, numbers.map("#{}".format)))


def _build_source_blocks(results: Results, sources: "pd.DataFrame") -> Iterator[Block]:
    units = results.units
    groups = sorted((group for _, group in sources.groupby("label")), key=len, reverse=True)
    markers, cells = [], []
    for group in groups:
        source, loads = group.iloc[0], group.index.get_level_values(1)
        position = source[["x", "y", "z"]].to_numpy(float)
        markers.append(figures.GoverningSource(source.label, position, np.stack(group.target)))
        mass, speed = (format_value(key, source[key], units) for key in ("mass_kg", "speed_m_s"))
        counts = (str((loads == load).sum() or MISSING_VALUE) for load in ("peak", "impulse"))
        cells.append([source.label, source.zone, format_position(position, units), mass, speed, *counts])
    zones = {name: zone.geometry for name, zone in results.model.zones.items()} if results.model else {}
    figure = figures.plot_governing_sources(results.dataset.structure, zones, markers, units)
    yield FigureBlock("governing-sources", "The governing sources on the site plan.", figure)
    header = [format_label("mass_kg", units, "Mass"), format_label("speed_m_s", units), "Peaks", "Impulses"]
    caption = "The governing sources, with the number of the schedule's peaks and impulses that each governs."
    caption += (
        " A source with a # was predicted to govern, but not simulated."
        * (sources.label != sources.case).any().item()
    )
    yield TableBlock(
        caption, ["Source", "Zone", "Position", *header], cells[:MAX_SOURCE_ROWS], text_columns=3
    )
    if results.design is not None and len(results.design) > len(sources) / 2:
        yield TextBlock("design_loads.csv also has the design loads of every probe.")
