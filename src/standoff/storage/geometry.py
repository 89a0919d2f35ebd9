"""Serialisers of structures, probes and panels. Their keys are part of the file formats."""

import numpy as np

from standoff.geometry import Probes, Structure
from standoff.geometry.panels import Panels
from standoff.geometry.structure import Part
from standoff.storage.hdf5 import Tree


def structure_to_tree(structure: Structure | None) -> Tree | None:
    if structure is None:
        return None
    parts = {"parts": [part._asdict() for part in structure.parts], "face_parts": structure.face_parts}
    return {"vertices": structure.vertices, "faces": structure.faces, **(parts if structure.parts else {})}


def structure_from_tree(tree: Tree | None) -> Structure | None:
    if tree is None:
        return None
    parts = tuple(Part(part["name"], part["loaded"]) for part in tree.get("parts", ()))
    return Structure(tree["vertices"], tree["faces"], parts, tree.get("face_parts"))


def panels_to_tree(panels: Panels | None) -> Tree | None:
    if panels is None:
        return None
    return {"centres": probes_to_tree(panels.centres), "sizes": panels.sizes, "capacities": panels.capacities}


def panels_from_tree(tree: Tree | None) -> Panels | None:
    return (
        None if tree is None else Panels(probes_from_tree(tree["centres"]), tree["sizes"], tree["capacities"])
    )


def probes_to_tree(probes: Probes) -> Tree:
    names = np.array(probes.names, dtype=str)
    return {"names": names, "points": probes.points, "normals": probes.normals, "given": probes.input_points}


def probes_from_tree(tree: Tree) -> Probes:
    return Probes(tuple(tree["names"].tolist()), tree["points"], tree["normals"], tree["given"])
