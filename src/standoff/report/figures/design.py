"""Design loads on elevations of the facades, and the governing sources on the site plan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import BoundaryNorm, LinearSegmentedColormap, ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from numpy.typing import NDArray
from shapely.plotting import patch_from_polygon

from standoff.geometry import Structure
from standoff.geometry.box_tree import Floats, Indices
from standoff.report.figures.style import (
    BLUE,
    FIGURE_WIDTH,
    GREY,
    LIGHT_GREY,
    RED,
    TEXT_COLOUR,
    add_bottom_legend,
    apply_style,
    create_subplots,
)
from standoff.report.formatting import MINUS, format_fixed, format_label, format_number
from standoff.report.scene import LOAD_COLOURS
from standoff.report.surface_mesh import compute_footprint
from standoff.unit_system import UnitSystem

UTILISATION_BOUNDS = (0, 0.5, 0.8, 1, 1.5)
UTILISATION_COLOURS = ("#cfe3f3", "#8fb4d9", "#fedd8c", "#dc4440", "#7a1538")
WALL_COLOUR = "#eef1f4"
CONTEXT_DEPTH_M = 4.0  # An elevation shows the surfaces within this depth of its panels.
MAX_LAYERS, MAX_LABELS, MAX_SHARED_PANELS = 3, 30, 3
MAX_ROW_HEIGHT_IN, VALUE_SIZE_IN = 2.0, (0.27, 0.1)
_AXIS_NAMES = {0: "+x", 90: "+y", 180: f"{MINUS}x", 270: f"{MINUS}y"}


class Facade(NamedTuple):
    """A view of the panels at `indices`. The columns of `basis` point right, up and towards the viewer."""

    title: str
    basis: Floats
    indices: Indices


@dataclass(frozen=True)
class GoverningSource:
    """`targets` holds the centres of the panels whose peak or impulse this source governs."""

    label: str
    position: Floats
    targets: Floats


def group_facades(corners: Floats, normals: Floats) -> list[Facade]:
    """Group panels by direction, in steps of 45 degrees. Panels that others would hide get another view."""
    azimuths = np.degrees(np.arctan2(normals[:, 1], normals[:, 0])).round().astype(int)
    is_wall = np.abs(normals[:, 2]) < 0.7
    offset = np.bincount(azimuths[is_wall] % 45, minlength=1).argmax()
    directions = (45 * np.round((azimuths - offset) / 45).astype(int) + offset) % 360
    views = [
        ("Roof, from above", np.eye(3), ~is_wall & (normals[:, 2] > 0)),
        ("Soffit, as a reflected plan", np.diag([1.0, 1, -1]), ~is_wall & (normals[:, 2] < 0)),
    ]
    for direction in np.unique(directions[is_wall]).tolist():
        cos, sin = np.cos(np.radians(direction)), np.sin(np.radians(direction))
        basis = np.array([[-sin, 0, cos], [cos, 0, sin], [0, 1, 0]]).round(12)
        title = f"Facing {_AXIS_NAMES.get(direction, f'azimuth {direction}°')}"
        views.append((title, basis, is_wall & (directions == direction)))
    facades = []
    for title, basis, mask in sorted(views, key=lambda view: -view[2].sum()):
        indices = np.flatnonzero(mask)
        projected = corners[indices] @ basis
        outlines = shapely.polygons(projected[..., :2])
        first, second = shapely.STRtree(outlines).query(shapely.centroid(outlines), "within")
        is_hidden = projected[first, :, 2].mean(axis=1) < projected[second, :, 2].mean(axis=1) - 0.1
        layers = np.minimum(np.bincount(first[is_hidden], minlength=len(indices)), MAX_LAYERS - 1)
        facades += [
            Facade(title + ", further back" * bool(layer), basis, indices[layers == layer])
            for layer in np.unique(layers)
        ]
    return facades


@apply_style
def plot_elevations(
    structure: Structure,
    facades: Sequence[Facade],
    corners: Floats,
    names: Sequence[str],
    key: str,
    values: NDArray,
    units: UnitSystem,
) -> Figure:
    """Colour each panel by its entry of `values`, the column `key` in SI. A NaN value is grey."""
    values, scale = units.convert_from_si(key, values), units.get_scale("x")
    if key == "utilisation":
        colours = ScalarMappable(
            BoundaryNorm(UTILISATION_BOUNDS, len(UTILISATION_COLOURS), extend="max"),
            ListedColormap(UTILISATION_COLOURS).with_extremes(bad=LIGHT_GREY),
        )
        label, texts = "Utilisation", [format_fixed(value, 2) for value in values]
    else:
        norm = LogNorm(values.min(), max(values.max(), 1.01 * values.min()))
        colours = ScalarMappable(norm, LinearSegmentedColormap.from_list("load", LOAD_COLOURS))
        label, texts = (
            f"Design {format_label(key, units).replace('P', 'p', 1)}",
            [*map(format_number, values)],
        )
    fills = np.reshape(colours.to_rgba(np.ma.masked_invalid(values)), (-1, 4))

    walls = [project_walls(structure, facade, corners) for facade in facades]
    outlines_by_facade = [corners[facade.indices] @ facade.basis[:, :2] for facade in facades]
    extents = [
        np.ptp(np.vstack([shapely.get_coordinates(wall), *outlines]), axis=0)
        for outlines, wall in zip(outlines_by_facade, walls, strict=True)
    ]
    figure, grid = _create_facade_axes(facades, [height / width for width, height in extents])
    for number, (facade, wall) in enumerate(zip(facades, walls, strict=True)):
        axes = grid[number]
        for polygon in shapely.transform(wall, lambda points: scale * points):
            axes.add_patch(patch_from_polygon(polygon, fc=WALL_COLOUR, ec=GREY, lw=0.5))
        outlines = scale * outlines_by_facade[number]
        axes.add_collection(
            PolyCollection(list(outlines), fc=fills[facade.indices], ec=TEXT_COLOUR, lw=0.4, zorder=2)
        )
        width_in = FIGURE_WIDTH / (2 if len(facade.indices) <= MAX_SHARED_PANELS else 1)
        inches_per_unit = ([width_in - 0.6, MAX_ROW_HEIGHT_IN] / (scale * extents[number])).min()
        for index, outline in zip(facade.indices, outlines, strict=True):
            if len(outlines) <= MAX_LABELS:
                fits = (inches_per_unit * np.ptp(outline, axis=0) > VALUE_SIZE_IN).all()
                _label_panel(axes, outline, names[index], texts[index], fills[index] if fits else None)
        label_view(axes, facade, units)
    colour_bar = figure.colorbar(
        colours, ax=[*grid.values()], label=label, location="bottom", shrink=0.5, aspect=35, pad=0.02
    )
    if key != "utilisation":
        ticks = np.geomspace(values.min(), values.max(), 5)
        colour_bar.set_ticks(list(ticks), labels=[format_number(tick) for tick in ticks])
        colour_bar.ax.xaxis.set_minor_locator(NullLocator())
    return figure


@apply_style
def plot_governing_sources(
    structure: Structure | None,
    zones: Mapping[str, shapely.Geometry],
    sources: Sequence[GoverningSource],
    units: UnitSystem,
) -> Figure:
    figure, grid = create_subplots(1, 1, 4.8)
    axes, scale = grid[0, 0], units.get_scale("x")
    for ring in compute_footprint(structure):
        axes.fill(*scale * ring.T, fc=LIGHT_GREY, ec=GREY, lw=0.6, alpha=0.7)
    for name, zone in zones.items():
        outline = scale * shapely.get_coordinates(zone)
        axes.plot(*outline.T, color=BLUE, lw=1.5, label="Zone")
        if zone.area:
            axes.fill(*outline.T, color=BLUE, alpha=0.12, lw=0)
        anchor = scale * shapely.get_coordinates(zone.representative_point())[0] if zone.area else outline[0]
        alignment = "center" if zone.area else "right"
        axes.text(
            *anchor, f"{name}  ", color=BLUE, weight="bold", ha=alignment, va="center", parse_math=False
        )
    segments = [(source.position[:2], target[:2]) for source in sources for target in source.targets]
    lines = scale * np.unique(segments, axis=0)
    axes.add_collection(
        LineCollection(lines, color=RED, lw=0.4, alpha=0.45, label="To the points that it governs")
    )
    axes.plot(*lines[:, 1].T, "s", color=TEXT_COLOUR, ms=2, label="Panel or probe")
    positions = scale * np.array([source.position[:2] for source in sources])
    axes.plot(*positions.T, "o", color=RED, ms=4, mec="white", mew=0.5, label="Governing source")
    # Sources too close for separate labels share one.
    cells = np.round(40 * positions / np.ptp(lines, axis=(0, 1)).max())
    for cell in np.unique(cells, axis=0)[: 2 * MAX_LABELS]:
        members = np.flatnonzero((cells == cell).all(axis=1)).tolist()
        direction = positions[members[0]] - scale * sources[members[0]].targets[:, :2].mean(axis=0)
        is_sideways = abs(direction[0]) > abs(direction[1])
        sign = np.sign(direction[0 if is_sideways else 1]) or 1
        axes.annotate(
            ", ".join(sources[member].label[:16] for member in members),
            positions[members].mean(axis=0),
            (4 * sign, 0) if is_sideways else (0, 4 * sign),
            textcoords="offset points",
            size=6.5,
            bbox={"fc": "white", "lw": 0, "pad": 0.5, "alpha": 0.8},
            rotation=0 if is_sideways else 90,
            rotation_mode="anchor",
            ha="left" if sign > 0 else "right",
            va="center",
            parse_math=False,
        )
    axes.set(xlabel=format_label("x", units), ylabel=format_label("y", units))
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.08)
    add_bottom_legend(figure)
    return figure


def arrange_facades(facades: Sequence[Facade]) -> list[tuple[int, ...]]:
    """Return rows of facade indices. A facade with few panels shares its row with another."""
    is_small = [len(facade.indices) <= MAX_SHARED_PANELS for facade in facades]
    rows: list[tuple[int, ...]] = [(index,) for index in range(len(facades)) if not is_small[index]]
    rows += batched(np.flatnonzero(is_small).tolist(), 2, strict=False)
    return rows


def _create_facade_axes(facades: Sequence[Facade], aspects: list[float]) -> tuple[Figure, dict[Any, Axes]]:
    """Return axes keyed by facade index."""
    rows = arrange_facades(facades)
    heights = [
        np.clip(
            max(aspects[index] for index in row) * (FIGURE_WIDTH / len(row) - 0.6), 0.7, MAX_ROW_HEIGHT_IN
        )
        for row in rows
    ]
    figure = Figure((FIGURE_WIDTH, sum(heights) + 0.65 * len(rows) + 0.6), layout="constrained")
    return figure, figure.subplot_mosaic([[row[0], row[-1]] for row in rows], height_ratios=heights)


def project_walls(structure: Structure, facade: Facade, corners: Floats) -> NDArray[np.object_]:
    """Return the outlines of the surfaces around the facade's panels, from back to front."""
    depths = corners[facade.indices] @ facade.basis[:, 2]
    is_facing = structure.loaded_faces & (structure.normals @ facade.basis[:, 2] > 0.01)
    triangles, normals = (
        structure.triangles[is_facing] @ facade.basis,
        structure.normals[is_facing] @ facade.basis,
    )
    is_near = (triangles[..., 2].max(axis=1) > depths.min() - CONTEXT_DEPTH_M) & (
        triangles[..., 2].min(axis=1) < depths.max() + CONTEXT_DEPTH_M
    )
    # A plane is kept whole: a triangle's diagonal would look like an edge.
    equations = np.column_stack([normals, np.vecdot(normals, triangles[:, 0])]).round(2)
    planes = np.unique(equations, axis=0, return_inverse=True)[1]
    triangles = triangles[np.isin(planes, planes[is_near])]
    # Flat walls are separated by depth. Oblique and curved surfaces form one outline behind them.
    levels = np.where(np.ptp(triangles[..., 2], axis=1) < 0.01, triangles[:, 0, 2].round(1), -np.inf)
    outlines = [
        shapely.union_all(shapely.polygons(triangles[levels == level, :, :2])) for level in np.unique(levels)
    ]
    return shapely.get_parts(outlines)


def _label_panel(axes: Axes, outline: Floats, name: str, value: str, fill: Floats | None) -> None:
    """Write `value` on the colour `fill`, or below the panel if that is None."""
    (x, y), (bottom, top) = outline.mean(axis=0), np.sort(outline[:, 1])[[0, -1]]
    axes.text(x, top, name[:24], size=6, ha="center", va="bottom", parse_math=False)
    if fill is None:
        axes.annotate(
            value, (x, bottom), (0, -1.5), textcoords="offset points", size=6.5, ha="center", va="top"
        )
    else:
        colour = "white" if fill[:3] @ [0.3, 0.6, 0.1] < 0.5 else TEXT_COLOUR
        axes.text(x, y, value, size=6.5, ha="center", va="center_baseline", color=colour)


def _format_tick(sign: float, value: float, _position: int) -> str:
    return format_number(sign * value)


def label_view(axes: Axes, facade: Facade, units: UnitSystem) -> None:
    """An axis along a coordinate is labelled with that coordinate, even where it runs backwards."""
    for axis, direction in zip((axes.xaxis, axes.yaxis), facade.basis.T, strict=False):
        index = np.abs(direction).argmax()
        is_aligned = abs(direction[index]) == 1
        axis.set_label_text(format_label("x", units, "xyz"[index] if is_aligned else "Along the facade"))
        sign = direction[index] if is_aligned else 1
        axis.set_major_formatter(partial(_format_tick, sign))
    axes.set_title(facade.title)
    axes.grid(False)
    axes.margins(0.02, 0.06)
    axes.autoscale_view()
    axes.set_aspect("equal", adjustable="box", anchor="W")
