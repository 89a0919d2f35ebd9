"""The union of the structure's parts and mesh file."""

from pathlib import Path

import numpy as np
from manifold3d import Manifold

from standoff.config.structure import Part as PartSettings
from standoff.config.structure import StructureSettings
from standoff.errors import StandoffError
from standoff.geometry import placement
from standoff.geometry.primitives import build_box, build_cylinder, build_prism, compute_union
from standoff.geometry.structure import Part, Structure

MIN_BODY_VOLUME_M3 = 1e-12


def assemble_structure(settings: StructureSettings, ground: bool) -> Structure:
    entries = list(enumerate(settings.parts, 1))
    # The order of the union determines the triangulation, which case identities hash.
    numbered_solids = [(number, build_box(part.box)) for number, part in entries if part.box]
    numbered_solids += [(number, build_cylinder(part.cylinder)) for number, part in entries if part.cylinder]
    numbered_solids += [
        (number, build_prism(part.prism.footprint, part.prism.z)) for number, part in entries if part.prism
    ]
    parts = {
        number: Part(part.name or f"part_{number}", part.loaded) for number, part in entries if not part.file
    }
    part_solids = [(parts[number], solid) for number, solid in numbered_solids]
    for entry in settings.parts:
        if entry.file:
            part_solids += _load_part_file(entry.file, entry, settings, ground)
    if settings.file:
        from standoff.geometry.mesh_file import load_mesh_solid

        entry = PartSettings.model_construct(units=settings.units)
        part_solids.append((Part("file", True), load_mesh_solid(settings.file, entry, settings, ground)))
    distinct_parts = tuple(dict.fromkeys([*parts.values(), *(part for part, _ in part_solids)]))
    _validate_parts(part_solids, settings, ground)
    # An original solid keeps its ID, and the boundary of its faces, through every later operation.
    has_parts = any(part.name or part.file or not part.loaded for part in settings.parts)
    solids = [solid.as_original() if has_parts else solid for _, solid in part_solids]
    part_by_id = {solid.original_id(): part for (part, _), solid in zip(part_solids, solids, strict=True)}
    # The union precedes the rotation, while touching faces still coincide exactly.
    solid = compute_union(solids) if has_parts else compute_union(solids).as_original()
    solid = placement.place_solid(solid, settings)
    placement.validate_extent(solid, settings, ground)
    if ground:
        solid = placement.clip_at_ground(solid, settings)
    # Each component copies the IDs of all originals, so many parts are decomposed as one original.
    bodies = (solid.as_original() if has_parts else solid).decompose()
    # A sealed room is a component of negative volume. The blast never reaches it.
    if not has_parts or any(body.volume() < -MIN_BODY_VOLUME_M3 for body in bodies):
        solid = compute_union([body for body in solid.decompose() if body.volume() > MIN_BODY_VOLUME_M3])
        bodies = solid.decompose()
    if ground and not settings.raised:
        placement.validate_support([body for body in bodies if body.volume() > MIN_BODY_VOLUME_M3], settings)
    if not has_parts:
        return _to_canonical_structure(solid.as_original().simplify(1e-9))
    return _to_canonical_structure(solid.simplify(1e-9), distinct_parts, part_by_id)


def _load_part_file(
    path: Path, entry: PartSettings, settings: StructureSettings, ground: bool
) -> list[tuple[Part, Manifold]]:
    """Return the file's solids after the entry's own rotation and offset."""
    from standoff.geometry.footprints import load_footprint_solids
    from standoff.geometry.mesh_file import load_mesh_solid

    named_solids = (
        load_footprint_solids(path, entry)
        if entry.is_geojson
        else [("", load_mesh_solid(path, entry, settings, ground))]
    )
    part_solids = [
        (Part(entry.name or name or path.stem, entry.loaded), placement.place_solid(solid, entry))
        for name, solid in named_solids
    ]
    placement.validate_part_file(compute_union([solid for _, solid in part_solids]), entry, settings, ground)
    return part_solids


def _validate_parts(
    part_solids: list[tuple[Part, Manifold]], settings: StructureSettings, ground: bool
) -> None:
    """Reject parts that the union or the ground would silently remove, or strip of their probes."""
    reflectors = [(part, solid) for part, solid in part_solids if not part.loaded]
    reflector_names = {part.name for part, _ in reflectors}
    reflector_bounds = {solid.bounding_box() for _, solid in reflectors}
    for part, solid in part_solids:
        if part.loaded and (part.name in reflector_names or solid.bounding_box() in reflector_bounds):
            raise StandoffError(
                f"structure.parts: {part.name!r} is both loaded and not loaded: a part with "
                "`loaded: false` has its name or extent. Rename or remove it, or use `exclude_features`."
            )
    # An unnamed, loaded shape may be a buried foundation.
    names = reflector_names | {entry.name for entry in settings.parts}
    tops: dict[str, float] = {}
    for part, solid in part_solids:
        if ground and part.name in names:
            top = placement.place_solid(solid, settings).bounding_box()[5]
            tops[part.name] = max(top, tops.get(part.name, top))
    for name, top in tops.items():
        if top <= 0:
            raise StandoffError(
                f"structure.parts: {name!r} is entirely under the ground (z = 0). Raise or remove it."
            )


def _to_canonical_structure(
    solid: Manifold, parts: tuple[Part, ...] = (), part_by_id: dict[int, Part] | None = None
) -> Structure:
    """Sorted, so that the same shape gives the same arrays, and finished cases are recognised."""
    mesh = solid.to_mesh64()
    vertices = np.asarray(mesh.vert_properties)[:, :3].round(9) + 0.0
    order = np.lexsort(vertices.T)
    faces = np.argsort(order)[np.asarray(mesh.tri_verts, dtype=np.int64)]
    faces = np.take_along_axis(faces, (faces.argmin(axis=1)[:, None] + np.arange(3)) % 3, axis=1)
    face_order = np.lexsort(faces.T)
    if part_by_id is None:
        return Structure(vertices[order], faces[face_order])
    # Faces that the ground cuts belong to no solid. They are not exposed, and join a part that is not loaded.
    index_by_part, ground_part = (
        {part: index for index, part in enumerate(parts)},
        min(parts, key=lambda part: part.loaded),
    )
    run_parts = [
        index_by_part[part_by_id.get(identifier, ground_part)] for identifier in mesh.run_original_id
    ]
    face_parts = np.repeat(run_parts, np.diff(np.asarray(mesh.run_index, dtype=np.intp)) // 3)
    return Structure(vertices[order], faces[face_order], parts, face_parts[face_order])
