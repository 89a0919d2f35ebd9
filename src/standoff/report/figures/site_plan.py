"""Parts, zones, panels and sources in plan and in elevation."""

from collections.abc import Sequence

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Rectangle
from shapely.plotting import patch_from_polygon

from standoff.geometry import Probes, Structure
from standoff.geometry.box_tree import Floats
from standoff.geometry.panels import Panels
from standoff.report.figures.design import MAX_LABELS, WALL_COLOUR, Facade, label_view, project_walls
from standoff.report.figures.style import BLUE, GREEN, GREY, LIGHT_GREY, ORANGE, TEXT_COLOUR
from standoff.report.formatting import MINUS, format_label, format_range
from standoff.scenarios import Scenario, pack_scenarios
from standoff.scenarios.zones import Zone
from standoff.unit_system import UnitSystem

# Each view's horizontal and vertical coordinate.
PLAN, X_ELEVATION, Y_ELEVATION = [0, 1], [0, 2], [1, 2]
PANEL_FILL = "#a9dcc3"
MAX_OUTLINED_FACES = 20_000  # The union of more triangles is slow, so they are drawn without an outline.
_LOADED_STYLE = {"fc": LIGHT_GREY, "ec": GREY, "lw": 0.6, "label": "Loaded part", "zorder": 1.2}
_REFLECTING_STYLE = {"fc": "none", "ec": "#94a0ad", "lw": 0.8, "hatch": "/////", "label": "Reflects only"}
_VIEW_TITLES = ("Elevation from +x", f"Elevation from {MINUS}y", "Plan")  # by the coordinate that is omitted
_LABEL_BOX = {"fc": "white", "lw": 0, "pad": 0.8, "alpha": 0.8}


def draw_parts(axes: Axes, structure: Structure, view: list[int], scale: float, has_labels: bool) -> None:
    """Draw each part's silhouette."""
    face_parts = np.zeros(len(structure.faces), int) if structure.face_parts is None else structure.face_parts
    # Faces that point away are included, because another part may cover those that point at the viewer.
    has_area = np.abs(structure.normals[:, 3 - sum(view)]) > 1e-6
    anchors: list[Floats] = []
    exposed = has_area & (structure.get_exposed_faces(True) | (structure.bounds[0, 2] < 0))
    for index in np.unique(face_parts[exposed]):
        name, is_loaded = structure.parts[index] if structure.parts else ("", True)
        triangles = scale * structure.triangles[exposed & (face_parts == index)][..., view]
        style = _LOADED_STYLE if is_loaded else _REFLECTING_STYLE
        if len(triangles) > MAX_OUTLINED_FACES:
            colour = LIGHT_GREY if is_loaded else WALL_COLOUR
            axes.add_collection(PolyCollection(list(triangles), color=colour, lw=0.4, rasterized=True))
            continue
        outline = shapely.union_all(shapely.polygons(triangles))
        axes.add_patch(patch_from_polygon(outline, hatch_linewidth=0.3, **style))
        if has_labels and name and len(structure.parts) <= MAX_LABELS:
            anchor = shapely.get_coordinates(outline.representative_point())[0]
            label_size = np.array([0.15, 0.03]) * scale * np.ptp(structure.bounds, axis=0).max()
            overlap_count = sum((np.abs(anchor - other) < label_size).all() for other in anchors)
            anchors.append(anchor)
            # A label would hide a narrow part, so it gets a leader line.
            is_narrow = outline.buffer(-label_size[1]).is_empty
            _draw_label(axes, name[:24], anchor, 12 * is_narrow + 9 * overlap_count, TEXT_COLOUR)


def draw_zones(axes: Axes, zones: Sequence[Zone], view: list[int], units: UnitSystem) -> None:
    scale = units.get_scale("x")
    for zone in zones:
        outline = scale * shapely.get_coordinates(zone.outline)
        if view != PLAN:
            low, high = scale * np.array(zone.limits["z"])
            corner, width = (outline[:, view[0]].min(), low), np.ptp(outline[:, view[0]])
            axes.add_patch(Rectangle(corner, width, high - low, fc=(BLUE, 0.12), ec=BLUE, lw=2, zorder=2.5))
            continue
        axes.plot(*outline.T, color=BLUE, lw=1.5, label="Zone")
        if zone.is_polygon:
            axes.fill(*outline.T, color=BLUE, alpha=0.12, lw=0)
        if len(zones) <= MAX_LABELS:
            low, high = units.convert_from_si("mass_kg", np.array(zone.limits["mass_kg"]))
            text = f"{zone.name[:24]}, {format_range(low, high, units.get_symbol('mass_kg'))}"
            bottom_centre = shapely.Point(zone.outline.centroid.x, zone.outline.bounds[1])
            anchor = zone.locate_on_outline([zone.outline.project(bottom_centre)])[0]
            _draw_label(axes, text, scale * anchor, -12, BLUE)


def draw_panels(axes: Axes, outlines: Floats, linewidth: float = 0.6) -> None:
    """`outlines` is shaped (panel, corner, 2). A panel that is seen edge-on appears as a line."""
    axes.add_collection(
        PolyCollection(list(outlines), fc=PANEL_FILL, ec=GREEN, lw=linewidth, zorder=2, label="Panel")
    )


def draw_site_panels(axes: Axes, panels: Panels, view: list[int], scale: float) -> None:
    """An elevation omits the panels that face away from the viewer."""
    if view == PLAN:
        draw_panels(axes, scale * panels.corners[..., view], 1.2)
    else:
        is_facing = panels.centres.normals @ np.cross(*np.eye(3)[view]) > -0.05
        draw_panels(axes, scale * panels.corners[is_facing][..., view], 0.5)


def draw_sources(
    axes: Axes, scenarios: Sequence[Scenario], ground: bool, view: list[int], scale: float
) -> None:
    masses, positions, velocities = pack_scenarios(scenarios)
    positions = scale * positions
    sizes = np.clip(4000 / len(masses), 5, 45) * (masses / masses.max()) ** (2 / 3) + 2
    on_ground = (positions[:, 2] == 0) & ground
    for selected, marker, colour, label in (
        (on_ground, "^", TEXT_COLOUR, "Surface burst"),
        (~on_ground, "o", ORANGE, "Air burst"),
    ):
        if selected.any():
            x, y = positions[selected][:, view].T
            axes.scatter(
                x, y, sizes[selected], colour, marker=marker, lw=0, alpha=0.85, label=label, zorder=3
            )
    if velocities.any():
        max_length = 0.08 * max(np.ptp(positions, axis=0).max(), 20 * scale)
        ends = positions + max_length * velocities / np.linalg.norm(velocities, axis=1).max()
        segments = np.stack([positions, ends, np.nan * positions], axis=1).reshape(-1, 3)
        axes.plot(*segments[:, view].T, color=GREY, lw=0.5, label="Velocity")


def draw_free_probes(axes: Axes, probes: Probes, view: list[int], scale: float) -> None:
    if len(points := scale * probes.points[~probes.normals.any(axis=1)]):
        axes.plot(*points[:, view].T, ".", color=BLUE, ms=4, mew=0, label="Probe off the surface")


def label_site_view(axes: Axes, view: list[int], ground: bool, units: UnitSystem) -> None:
    if ground and view != PLAN:
        axes.axhline(0, color=TEXT_COLOUR, lw=0.8)
    x_label, y_label = (format_label("x", units, "xyz"[index]) for index in view)
    axes.set(title=_VIEW_TITLES[3 - sum(view)], xlabel=x_label, ylabel=y_label)
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.05, 0.08)


def draw_facade(axes: Axes, structure: Structure, panels: Panels, facade: Facade, units: UnitSystem) -> None:
    scale = units.get_scale("x")
    walls = project_walls(structure, facade, panels.corners)
    for polygon in shapely.transform(walls, lambda points: scale * points):
        axes.add_patch(patch_from_polygon(polygon, fc=WALL_COLOUR, ec=GREY, lw=0.5))
    outlines = scale * panels.corners[facade.indices] @ facade.basis[:, :2]
    draw_panels(axes, outlines)
    if len(outlines) <= MAX_LABELS:
        for index, outline in zip(facade.indices, outlines, strict=True):
            x, y = outline[:, 0].mean(), outline[:, 1].max()
            axes.text(
                x, y, panels.centres.names[index][:24], size=5.5, ha="center", va="bottom", parse_math=False
            )
    label_view(axes, facade, units)


def _draw_label(axes: Axes, text: str, anchor: Floats, offset_points: float, colour: str) -> None:
    axes.annotate(
        text,
        (anchor[0], anchor[1]),
        (0, offset_points),
        textcoords="offset points",
        size=7,
        color=colour,
        ha="center",
        va="center",
        bbox=_LABEL_BOX,
        arrowprops={"arrowstyle": "-", "lw": 0.5, "color": colour, "shrinkA": 0, "shrinkB": 0},
        zorder=4,
        parse_math=False,
    )
