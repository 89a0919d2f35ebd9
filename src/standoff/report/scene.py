"""The JSON input of the 3-D viewer, web/viewer.js."""

import base64
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from standoff.report.formatting import format_quantity
from standoff.report.surface_mesh import build_surface_mesh
from standoff.unit_system import UnitSystem

if TYPE_CHECKING:
    from standoff.geometry import Probes, Structure
    from standoff.scenarios import Scenario

# Lightness decreases monotonically, so the scale is readable in greyscale and with colour blindness.
LOAD_COLOURS = ["#fff6d6", "#fedd8c", "#fdb055", "#f57a3d", "#dc4440", "#a82352", "#641a5e"]


def encode_array(values: ArrayLike, dtype: str) -> dict[str, str]:
    data = np.asarray(values).astype(np.dtype(dtype).newbyteorder("<"))
    return {"type": dtype, "data": base64.b64encode(data.tobytes()).decode()}


def build_scene(
    structure: Structure | None,
    probes: Probes,
    surface: Probes | None,
    ground: bool,
    centre: ArrayLike,
    source_azimuth: float,
    units: UnitSystem,
) -> dict[str, Any]:
    """The viewer expects values at the probes, then at the surface points.

    Coordinates are sent relative to `origin`, because float32 cannot resolve a building in map coordinates.
    """
    samples = [probes] if surface is None else [probes, surface]
    points = np.vstack([sample.points for sample in samples])
    surface_mesh = build_surface_mesh(structure)
    neighbours, weights = surface_mesh.compute_weights(
        points, np.vstack([sample.normals for sample in samples])
    )
    weights[ground & (surface_mesh.normals[:, 2] < -0.99) & (surface_mesh.vertices[:, 2] < 1e-6)] = (
        0  # the base
    )
    centre_point = np.asarray(centre, float)
    origin = centre_point * [1, 1, 0]
    displayed_points = np.vstack([surface_mesh.vertices, probes.points]) - origin
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in LOAD_COLOURS])
    stop_levels = np.linspace(0, 255, len(stops))
    return {
        "mesh": {
            "vertices": encode_array(surface_mesh.vertices - origin, "float32"),
            "normals": encode_array(surface_mesh.normals, "float32"),
            "faces": encode_array(
                surface_mesh.faces, "uint16" if len(surface_mesh.vertices) < 2**16 else "uint32"
            ),
            "neighbours": encode_array(neighbours, "uint16" if len(points) < 2**16 else "uint32"),
            "weights": encode_array(np.round(255 * weights), "uint8"),
        },
        "probes": {
            "names": list(probes.names),
            "points": encode_array(probes.points - origin, "float32"),
            "normals": encode_array(probes.normals, "float32"),
        },
        "palette": encode_array(
            np.transpose([np.interp(range(256), stop_levels, channel) for channel in stops.T]), "uint8"
        ),
        "bounds": [displayed_points.min(axis=0).tolist(), displayed_points.max(axis=0).tolist()],
        "origin": origin.tolist(),
        "centre": (centre_point - origin).tolist(),
        "lengthUnit": {"perMetre": units.get_scale("x"), "symbol": units.get_symbol("x")},
        "ground": bool(ground),
        "azimuth": _select_view_azimuth(source_azimuth),
    }


def describe_source(scenario: Scenario, centre: ArrayLike, units: UnitSystem) -> dict[str, Any]:
    """Return the source's position relative to the scene's origin, and its label."""
    position, speed = np.array(scenario.position), float(np.linalg.norm(scenario.velocity))
    distance = format_quantity("distance_m", np.linalg.norm(position - centre), units)
    label = f"{format_quantity('mass_kg', scenario.mass_kg, units)} at {distance}"
    return {
        "position": (position - np.multiply(centre, [1, 1, 0])).tolist(),
        "label": label + (f", {format_quantity('speed_m_s', speed, units)}" if speed else ""),
    }


def _select_view_azimuth(source_azimuth: float) -> float:
    """Return an azimuth 35 or 50 degrees from the source's, as near as possible to a diagonal view."""
    candidates = source_azimuth + np.radians([-35, 35, -50, 50])
    return float(candidates[np.abs(np.sin(2 * candidates)).argmax()])
