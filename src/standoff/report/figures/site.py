"""The structure, its probes and the sources around it, drawn to scale."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, LogNorm, to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from numpy.typing import ArrayLike, NDArray

from standoff.geometry import Probes, Structure
from standoff.geometry.panels import Panels
from standoff.report.figures import site_plan
from standoff.report.figures.design import arrange_facades, group_facades
from standoff.report.figures.site_plan import PLAN, X_ELEVATION, Y_ELEVATION
from standoff.report.figures.style import (
    BLUE,
    FIGURE_WIDTH,
    GREY,
    LIGHT_GREY,
    TEXT_COLOUR,
    add_bottom_legend,
    apply_style,
    create_subplots,
)
from standoff.report.formatting import (
    format_count,
    format_dimensions,
    format_label,
    format_number,
    format_quantity,
    format_range,
)
from standoff.report.scene import LOAD_COLOURS
from standoff.report.surface_mesh import SurfaceMesh, build_surface_mesh, interpolate_values
from standoff.scenarios import Scenario, pack_scenarios
from standoff.scenarios.zones import Zone
from standoff.unit_system import UnitSystem

VIEWS = ((-125, "Seen from \N{MINUS SIGN}x, \N{MINUS SIGN}y"), (55, "Seen from +x, +y"))
MAX_FACADES = 12
FACADE_HEIGHT = 1.9  # inches


@apply_style
def plot_site(
    structure: Structure | None,
    probes: Probes,
    scenarios: Sequence[Scenario],
    ground: bool,
    centre: ArrayLike,
    zones: Sequence[Zone] = (),
    panels: Panels | None = None,
    units: UnitSystem = UnitSystem.SI,
    has_facades: bool = False,
) -> Figure:
    """`probes` ends with the centres of `panels`. `has_facades` adds an elevation of each group of panels."""
    facades = group_facades(panels.corners, panels.centres.normals) if panels and has_facades else []
    facade_rows = [[row[0], row[-1]] for row in arrange_facades(facades[:MAX_FACADES])]
    heights = [2.75, 6.3 if zones else 3.45, *[FACADE_HEIGHT * len(facade_rows) + 0.25] * bool(facades)]
    figure = Figure((FIGURE_WIDTH, sum(heights)), layout="constrained")
    sections = np.ravel(figure.subfigures(len(heights), 1, height_ratios=heights, squeeze=False))

    loaded, mesh = _select_loaded_surface(structure)
    count = len(probes) - len(panels or ())
    plain_probes = Probes(probes.names[:count], probes.points[:count], probes.normals[:count])
    for axes, view in zip(sections[0].subplots(1, 2), VIEWS, strict=True):
        face_colours = np.tile(to_rgb("#e3e8ee"), (len(mesh.faces), 1))
        _draw_oblique_view(axes, view, loaded, mesh, plain_probes, face_colours, BLUE, units, panels)

    # Zones and the parts beside them need a larger plan than a ring of sources does.
    views, scale = [PLAN, X_ELEVATION, Y_ELEVATION][: 3 if zones else 2], units.get_scale("x")
    grid = (
        sections[1].subplot_mosaic([[0, 0], [1, 2]], height_ratios=[3, 1])
        if zones
        else sections[1].subplots(1, 2)
    )
    for index, plane in enumerate(views):
        axes = grid[index]
        if structure is not None:
            site_plan.draw_parts(axes, structure, plane, scale, has_labels=bool(zones) and plane == PLAN)
        site_plan.draw_zones(axes, zones, plane, units)
        if panels:
            site_plan.draw_site_panels(axes, panels, plane, scale)
        site_plan.draw_free_probes(axes, probes, plane, scale)
        site_plan.draw_sources(axes, scenarios, ground, plane, scale)
        site_plan.label_site_view(axes, plane, ground, units)

    subject = "Structure" if loaded is structure else "Loaded parts"
    subject = "Free field" if loaded is None else f"{subject} {format_dimensions(loaded.bounds, units)}"
    titles = [
        f"{subject}, {format_count(count, 'probe')}",
        _describe_sources(scenarios, centre, zones, units),
    ]
    if loaded and panels and facades:
        for index, axes in sections[2].subplot_mosaic(facade_rows).items():
            site_plan.draw_facade(axes, loaded, panels, facades[index], units)
        suffix = f", in the first {MAX_FACADES} of {len(facades)} views" * (len(facades) > MAX_FACADES)
        titles.append(format_count(len(panels), "panel") + suffix)
    for section, title in zip(sections, titles, strict=True):
        section.suptitle(title, x=0.01, ha="left", weight="bold", size=9)
    add_bottom_legend(figure, 6)
    return figure


def _describe_sources(
    scenarios: Sequence[Scenario], centre: ArrayLike, zones: Sequence[Zone], units: UnitSystem
) -> str:
    def format_extremes(key: str, values: NDArray) -> str:
        values = units.convert_from_si(key, values)
        return format_range(values.min(), values.max(), units.get_symbol(key))

    masses, positions, _ = pack_scenarios(scenarios)
    distances = format_extremes("x", np.linalg.norm(positions - np.asarray(centre), axis=1))
    location = f"in {format_count(len(zones), 'zone')}" if zones else f"at {distances}"
    return f"{format_count(len(masses), 'source')}, {format_extremes('mass_kg', masses)} {location}"


def _select_loaded_surface(structure: Structure | None) -> tuple[Structure | None, SurfaceMesh]:
    """Return the loaded faces and their uniform mesh. The parts that only reflect would hide them."""
    mesh = build_surface_mesh(structure)
    if structure is None or structure.loaded_faces.all():
        return structure, mesh
    margin = 2e-3 * float(np.linalg.norm(np.ptp(structure.bounds, axis=0)))  # covers a simplified mesh
    normals = mesh.normals[mesh.faces[:, 0]]
    faces = structure.cast_rays(
        mesh.vertices[mesh.faces].mean(axis=1) + margin * normals, -normals, 2 * margin
    )[1]
    corners = structure.triangles[structure.loaded_faces].reshape(-1, 3)
    loaded = Structure(corners, np.arange(len(corners)).reshape(-1, 3))
    return loaded, replace(mesh, faces=mesh.faces[(faces < 0) | structure.loaded_faces[faces]])


@apply_style
def plot_surface_loads(
    structure: Structure | None, probes: Probes, samples: Probes, peaks: NDArray, units: UnitSystem
) -> Figure:
    """`samples` starts with the probes, and `peaks` has a value for each sample."""
    figure, grid = create_subplots(1, 2, 2.7)
    peaks = units.convert_from_si("peak_kpa", peaks)
    low, high = max(np.nanmin(peaks), 1e-3), np.nanmax(peaks)
    colour_map = LinearSegmentedColormap.from_list("load", LOAD_COLOURS).with_extremes(bad=LIGHT_GREY)
    colours = ScalarMappable(LogNorm(low, max(high, 1.01 * low)), colour_map)
    structure, mesh = _select_loaded_surface(structure)
    neighbours, weights = mesh.compute_weights(samples.points, samples.normals)
    log_peaks = interpolate_values(np.log(np.maximum(peaks, low)), neighbours, weights)
    at_faces = np.exp(log_peaks[mesh.faces].mean(axis=1))
    face_colours, probe_colours = (
        np.reshape(colours.to_rgba(np.ma.masked_invalid(values)), (-1, 4))[:, :3]
        for values in (at_faces, peaks[: len(probes)])
    )
    for axes, view in zip(grid[0], VIEWS, strict=True):
        _draw_oblique_view(axes, view, structure, mesh, probes, face_colours, probe_colours, units)
    colour_bar = figure.colorbar(
        colours, ax=grid, label=format_label("peak_kpa", units), shrink=0.8, aspect=18
    )
    ticks = np.geomspace(low, colours.norm.vmax or high, 5)
    colour_bar.set_ticks(list(ticks), labels=[format_number(tick) for tick in ticks])
    colour_bar.ax.yaxis.set_minor_locator(NullLocator())
    return figure


def _draw_oblique_view(
    axes: Axes,
    view: tuple[float, str],
    structure: Structure | None,
    mesh: SurfaceMesh,
    probes: Probes,
    face_colours: NDArray,
    probe_colours: NDArray | str,
    units: UnitSystem,
    panels: Panels | None = None,
) -> None:
    """Draw an orthographic view by the painter's algorithm, which suffices for small triangles."""
    azimuth, elevation = np.radians([view[0], 27])
    view_direction = np.array(
        [np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)]
    )
    right = np.array([-np.sin(azimuth), np.cos(azimuth), 0])
    projection = np.column_stack([right, np.cross(view_direction, right)])
    low, high = np.array([probes.points.min(axis=0), probes.points.max(axis=0)])
    is_visible = np.ones(len(probes), bool)
    if structure is not None:
        low, high = structure.bounds
        corners, normals = (
            mesh.vertices[mesh.faces],
            mesh.normals[mesh.faces].mean(axis=1),
        )
        front = np.flatnonzero(normals @ view_direction > -0.05)
        front = front[np.argsort(corners[front].mean(axis=1) @ view_direction)]
        shading = 0.78 + 0.22 * normals[front] @ (0.5 * view_direction + projection @ [-0.45, 0.74])
        colours = np.clip(face_colours[front] * shading[:, None], 0, 1)
        axes.add_collection(
            PolyCollection(corners[front] @ projection, color=colours, lw=0.3, rasterized=True)
        )
        is_visible = _find_visible_points(structure, probes, view_direction)
        if panels:
            is_shown = _find_visible_points(structure, panels.centres, view_direction)
            site_plan.draw_panels(axes, panels.corners[is_shown] @ projection)
    size = min(9, 3000 / len(probes)) * (2 if structure is None else 1)
    fill = probe_colours if isinstance(probe_colours, str) else probe_colours[is_visible]
    x, y = (probes.points[is_visible] @ projection).T
    axes.scatter(x, y, size, fill, edgecolors="#8894a0" if structure is None else "white", lw=0.4, zorder=3)

    # Dimension lines follow the bounding box's two nearest bottom edges and one vertical edge.
    near, back = np.where(view_direction > 0, high, low), np.where(view_direction > 0, low, high)
    gap = 0.08 * np.linalg.norm(high - low) * np.sign(view_direction)
    lines = {
        "x": [(low[0], near[1] + gap[1], low[2]), (high[0], near[1] + gap[1], low[2])],
        "y": [(near[0] + gap[0], low[1], low[2]), (near[0] + gap[0], high[1], low[2])],
        "z": [(near[0] + gap[0], back[1] - gap[1], height) for height in (low[2], high[2])],
    }
    for (name, ends), length in zip(lines.items(), high - low, strict=True):
        if length > 0:
            line = np.array(ends) @ projection
            axes.plot(*line.T, ".-", color=GREY, lw=0.6)
            label = f"{name}: {format_quantity('x', length, units)}"
            box = {"fc": "white", "lw": 0, "pad": 1}
            axes.annotate(
                label, tuple(line.mean(axis=0)), size=7, ha="center", va="center", color=TEXT_COLOUR, bbox=box
            )
    axes.set_title(view[1])
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.07)
    axes.set_axis_off()


def _find_visible_points(structure: Structure, probes: Probes, view_direction: NDArray) -> NDArray[np.bool_]:
    ray_ends = probes.points + 4 * np.linalg.norm(np.ptp(structure.bounds, axis=0)) * view_direction
    return (probes.normals @ view_direction >= 0) & ~structure.intersects_segments(probes.points, ray_ends)
