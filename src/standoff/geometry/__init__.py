"""The structure and its probes. Importing this needs only NumPy."""

from standoff.geometry.build import build_structure
from standoff.geometry.probes import Probes, build_probes, locate_probes, read_probes, sample_surface_probes
from standoff.geometry.structure import Structure

__all__ = [
    "Probes",
    "Structure",
    "build_probes",
    "build_structure",
    "locate_probes",
    "read_probes",
    "sample_surface_probes",
]
