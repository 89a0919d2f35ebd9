"""VTK's legacy and XML formats, through VTK's own readers."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from standoff.errors import StandoffError
from standoff.geometry.cells import CellMesh, raise_for_unsupported_cells, validate_face_count

SUFFIXES = {".vtk", ".vtu", ".vtp", ".vts", ".vtr", ".vti", ".vtm", ".pvtu", ".pvtp", ".pvts"}

# By VTK cell type. Lagrange and Bezier cells (68 to 81) list their corners first.
_CELL_TYPES = {
    **{1: "vertex", 2: "vertex", 3: "line", 4: "polyline", 5: "triangle", 6: "strip", 7: "polygon"},
    **{8: "quad", 9: "quad", 10: "tetra", 11: "hexahedron", 12: "hexahedron", 13: "wedge", 14: "pyramid"},
    **{21: "line3", 22: "triangle6", 23: "quad8", 24: "tetra10", 25: "hexahedron20", 26: "wedge15"},
    **{27: "pyramid13", 28: "quad9", 29: "hexahedron27", 32: "wedge18", 33: "hexahedron24", 34: "triangle7"},
    **dict.fromkeys((15, 16, 42), "polyhedron"),
    **dict(enumerate(("line", "triangle", "quad", "tetra", "hexahedron", "wedge", "pyramid") * 2, 68)),
}
# Pixels and voxels number their nodes by axis. Wedges take meshio's node order.
_NODE_ORDERS = {8: (0, 1, 3, 2), 11: (0, 1, 3, 2, 4, 5, 7, 6), 13: (0, 2, 1, 3, 5, 4)}
_EMPTY_CELL = 0


def read_vtk(path: Path) -> CellMesh:
    """All pieces and blocks of the file, as one mesh."""
    from vtkmodules.util.numpy_support import vtk_to_numpy

    grid = _read_unstructured_grid(path)
    validate_face_count(grid.GetNumberOfCells())
    if not grid.GetNumberOfCells():
        return CellMesh(np.empty((0, 3)), [])
    connectivity = vtk_to_numpy(grid.GetCells().GetConnectivityArray()).tolist()
    offsets = vtk_to_numpy(grid.GetCells().GetOffsetsArray()).tolist()
    nodes = [connectivity[start:end] for start, end in pairwise(offsets)]
    blocks: list[tuple[str, list]] = []
    unsupported: Counter[str] = Counter()
    try:
        for type_id, indices in groupby(range(len(nodes)), grid.GetCellType):
            cell_type = _CELL_TYPES.get(type_id)
            if cell_type == "polyhedron":
                blocks.append((cell_type, [_get_face_nodes(grid.GetCell(index)) for index in indices]))
            elif cell_type and (order := _NODE_ORDERS.get(type_id)):
                blocks.append((cell_type, [[nodes[index][node] for node in order] for index in indices]))
            elif cell_type:
                blocks.append((cell_type, [nodes[index] for index in indices]))
            elif type_id != _EMPTY_CELL:
                unsupported.update(f"{type_id} ({grid.GetCell(index).GetClassName()})" for index in indices)
    except IndexError:
        raise StandoffError(f"has a cell of VTK type {type_id} with too few nodes.") from None
    raise_for_unsupported_cells(unsupported)
    return CellMesh(vtk_to_numpy(grid.GetPoints().GetData()).astype(float), blocks)


def _get_face_nodes(cell: Any) -> list[list[int]]:
    faces = map(cell.GetFace, range(cell.GetNumberOfFaces()))  # Lazy: VTK reuses one face object.
    return [[face.GetPointId(index) for index in range(face.GetNumberOfPoints())] for face in faces]


def _read_unstructured_grid(path: Path) -> Any:
    from vtkmodules.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringOutputWindow
    from vtkmodules.vtkFiltersCore import vtkAppendFilter
    from vtkmodules.vtkIOLegacy import vtkGenericDataObjectReader
    from vtkmodules.vtkIOXML import vtkXMLGenericDataObjectReader

    # VTK reports a truncated or missing piece only to its output window, and returns the remainder.
    previous_window, messages = vtkOutputWindow.GetInstance(), vtkStringOutputWindow()
    vtkOutputWindow.SetInstance(messages)
    vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
    try:
        is_legacy = path.suffix.lower() == ".vtk"
        reader = vtkGenericDataObjectReader() if is_legacy else vtkXMLGenericDataObjectReader()
        reader.SetFileName(str(path))
        reader.Update()
        if message := messages.GetOutput().strip():
            cause = message.split("\n\n")[0].rpartition("): ")[2].strip()
            raise StandoffError(f"is not a readable {path.suffix} mesh ({cause}).")
        merger = vtkAppendFilter()
        merger.SetOutputPointsPrecision(merger.DOUBLE_PRECISION)
        for dataset in _iterate_datasets(reader.GetOutputDataObject(0)):
            merger.AddInputData(dataset)
        merger.Update()
        return merger.GetOutput()
    finally:
        vtkOutputWindow.SetInstance(previous_window)


def _iterate_datasets(data: Any) -> Iterator[Any]:
    if data is not None and data.IsA("vtkCompositeDataSet"):
        iterator = data.NewIterator()
        iterator.InitTraversal()
        while not iterator.IsDoneWithTraversal():
            yield from _iterate_datasets(iterator.GetCurrentDataObject())
            iterator.GoToNextItem()
    elif data is not None and data.IsA("vtkDataSet"):
        validate_face_count(data.GetNumberOfCells())
        has_values = data.GetCellData().GetNumberOfArrays() or data.GetPointData().GetNumberOfArrays()
        if has_values and (data.IsA("vtkImageData") or data.IsA("vtkRectilinearGrid")):
            raise StandoffError(
                f"is a grid of {data.GetNumberOfCells():,} voxel cells with values, so its solid cells are "
                "ambiguous. Threshold it, and export the result as VTU."
            )
        yield data
