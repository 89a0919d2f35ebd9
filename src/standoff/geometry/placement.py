"""The structure's size and its position relative to the origin and the ground."""

import numpy as np
from manifold3d import Manifold

from standoff.config.structure import Box, Part, StructureSettings
from standoff.errors import StandoffError
from standoff.geometry.box_tree import Floats
from standoff.geometry.primitives import build_box, compute_union, format_point
from standoff.physics.limits import MAX_DISTANCE_M

SIZE_RANGE_M = (0.1, 2000.0)
GROUND_TOLERANCE_M = 1e-3  # A smaller gap under the structure is rounding in a mesh file.
MAX_BURIED_FRACTION = 1 / 3  # Without an offset, more suggests a y-up or centred model.
CONTACT_TOLERANCE_M = 0.02  # Bodies closer than this are attached to each other.


def _get_bounds(solid: Manifold) -> Floats:
    return np.reshape(solid.bounding_box(), (2, 3))


def _format_offset(settings: StructureSettings, translation: tuple[float, float, float]) -> str:
    """The setting that moves the structure by `translation` from its configured position."""
    return f"`structure.offset: [{format_point(np.add(settings.offset or 0, translation))}]`"


def _create_error(settings: StructureSettings, message: str) -> StandoffError:
    return StandoffError(f"{settings.file or 'structure'}: {message}")


def validate_extent(solid: Manifold, settings: StructureSettings, ground: bool) -> None:
    bounds = _get_bounds(solid)
    size = np.ptp(bounds, axis=0).max()
    if not SIZE_RANGE_M[0] <= size <= SIZE_RANGE_M[1]:
        raise _create_error(
            settings,
            f"is {size:,.6g} m across, but must be from {SIZE_RANGE_M[0]:g} to {SIZE_RANGE_M[1]:g} m. "
            "Parts are in metres; a file is in `structure.units`.",
        )
    x, y, _ = bounds.mean(axis=0).round()
    if max(abs(x), abs(y)) > MAX_DISTANCE_M / 2:
        base = bounds[0, 2] if ground and not settings.raised else 0
        raise _create_error(
            settings,
            f"stands at ({x:.0f}, {y:.0f}), too far from the origin. Move it there with "
            f"{_format_offset(settings, (-x, -y, -base))}.",
        )


def place_solid(solid: Manifold, settings: StructureSettings | Part) -> Manifold:
    return solid.rotate(settings.rotate_deg or (0, 0, 0)).translate(settings.offset or (0, 0, 0))


def validate_part_file(solid: Manifold, part: Part, settings: StructureSettings, ground: bool) -> None:
    """Check a part's file separately, because the other parts would mask a wrong unit, origin or axis."""
    placed = place_solid(solid, settings)
    bounds = _get_bounds(placed)
    size = np.ptp(bounds, axis=0).max()
    if not SIZE_RANGE_M[0] <= size <= SIZE_RANGE_M[1]:
        raise StandoffError(
            f"{part.file}: is {size:,.6g} m across, but must be from {SIZE_RANGE_M[0]:g} to "
            f"{SIZE_RANGE_M[1]:g} m. Check the part's `units`{' and `features`' * part.is_geojson}."
        )
    x, y, _ = bounds.mean(axis=0)
    if max(abs(x), abs(y)) > MAX_DISTANCE_M / 2:
        low, high = _get_bounds(solid)
        offset = np.subtract(part.offset or 0, [*((low + high) / 2).round()[:2], low[2] * ground])
        remedy = (
            "Check the part's `origin`"
            if part.origin
            else f"Give the part `offset: [{format_point(offset)}]`"
        )
        raise StandoffError(f"{part.file}: stands at ({x:.0f}, {y:.0f}), too far from the origin. {remedy}.")
    if ground and bounds[0, 2] < 0:
        buried_fraction = 1 - placed.trim_by_plane((0, 0, 1), 0).volume() / placed.volume()
        has_offset = part.offset is not None or settings.offset is not None
        if bounds[1, 2] <= 0 or (buried_fraction > MAX_BURIED_FRACTION and not has_offset):
            raise StandoffError(
                f"{part.file}: {buried_fraction:.0%} of it is under the ground, which is at z = 0 with z up. "
                f"Raise it by {-bounds[0, 2]:g} m with the part's `offset`, or rotate a y-up model with "
                "`rotate_deg: [90, 0, 0]`. If it is meant to be partly buried, set `offset: [0, 0, 0]`."
            )


def clip_at_ground(solid: Manifold, settings: StructureSettings) -> Manifold:
    """The part above z = 0, with the cavities that the ground seals filled."""
    base = _get_bounds(solid)[0, 2]
    solid = solid.warp_batch(
        lambda points: np.where(np.abs(points) < [0, 0, GROUND_TOLERANCE_M], 0.0, points)
    )
    low, high = _get_bounds(solid) + np.array([[-1], [1]])
    half_space = build_box(Box(min=(low[0], low[1], 0), max=(high[0], high[1], max(high[2], 1))))
    above = solid ^ half_space
    buried_fraction = 1 - above.volume() / solid.volume()
    if above.is_empty() or (
        settings.file and settings.offset is None and buried_fraction > MAX_BURIED_FRACTION
    ):
        raise _create_error(
            settings,
            f"{buried_fraction:.0%} of it is under the ground, which is at z = 0 with z up. Raise it with "
            f"{_format_offset(settings, (0, 0, -base))}, or rotate a y-up model with `structure.rotate_deg: "
            "[90, 0, 0]`. If it is meant to be partly buried, set `structure.offset: [0, 0, 0]`.",
        )
    air = (half_space - above).decompose()
    cavities = [space for space in air if space.volume() > 1e-12 and _get_bounds(space)[1, 2] < high[2] - 0.5]
    return compute_union([above, *cavities])


def validate_support(bodies: list[Manifold], settings: StructureSettings) -> None:
    """Every body must rest on the ground or be supported by another body that does, directly or not."""
    lows, highs = np.array([_get_bounds(body) for body in bodies]).transpose(1, 0, 2)
    floating = lows[:, 2] >= GROUND_TOLERANCE_M
    pending = np.flatnonzero(~floating).tolist()
    while pending and floating.any():
        support = pending.pop()
        plan_gaps = np.maximum(lows - highs[support], lows[support] - highs)[:, :2].max(axis=1)
        for index in np.flatnonzero(floating & (plan_gaps < CONTACT_TOLERANCE_M)).tolist():
            if _is_supported_by(bodies[index], bodies[support]):
                floating[index] = False
                pending.append(index)
    if not floating.any():
        return
    lowest = np.where(floating, lows[:, 2], np.inf).argmin()
    gap = lows[lowest, 2]
    offset = _format_offset(settings, (0, 0, -gap))
    subject, remedy = "", f"Lower it with {offset}"
    if not floating.all():
        subject = f"the body from ({format_point(lows[lowest])}) to ({format_point(highs[lowest])}) "
        remedy = f"Extend it to the ground, or sink the whole structure with {offset}"
    raise _create_error(
        settings,
        f"{subject}floats {round(gap, 4):g} m above the ground (z = 0), so the blast would pass under it. "
        f"{remedy}. If the gap is intended, set `structure.raised: true`.",
    )


def _is_supported_by(body: Manifold, support: Manifold) -> bool:
    """Whether `body` touches `support`, or overlaps it in plan as the two sides of a slot do."""
    if body.min_gap(support, 2 * CONTACT_TOLERANCE_M) < CONTACT_TOLERANCE_M:
        return True
    first, second = body.project(), support.project()
    return bool((first ^ second).area() > min(first.area(), second.area()) / 2)
