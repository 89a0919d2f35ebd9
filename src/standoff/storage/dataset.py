"""A campaign's results: everything that training and the report need, in one file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from standoff.errors import StandoffError
from standoff.geometry import Probes, Structure
from standoff.geometry.panels import Panels
from standoff.physics.loads import LOAD_COLUMNS, Histories
from standoff.scenarios import Scenario, pack_scenarios, unpack_scenarios
from standoff.storage.case import PROBE_HISTORIES, deserialize_histories
from standoff.storage.geometry import (
    panels_from_tree,
    panels_to_tree,
    probes_from_tree,
    probes_to_tree,
    structure_from_tree,
    structure_to_tree,
)
from standoff.storage.hdf5 import GroupCopy, PathLike, Tree, open_file, read_node, write_tree
from standoff.storage.mesh_verdict import MeshVerdict

type Columns = dict[str, NDArray[np.floating[Any]]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """Finished cases only. `missing` gives the cause for each scenario that is left out.

    `loads` are shaped (case, probe), `surface_loads` (case, surface point), and `cost` (case,).
    `probes` ends with the centres of `panels`, and those rows hold the panels' loads.
    `config` is plain JSON, so that a dataset stays readable when the settings schema changes.
    """

    scenarios: list[Scenario]
    probes: Probes
    structure: Structure | None
    ground: bool
    centre: tuple[float, float, float]
    loads: Columns
    panels: Panels | None = None
    surface: Probes | None = None
    surface_loads: Columns = field(default_factory=dict)
    cost: Columns = field(default_factory=dict)
    config: Tree = field(default_factory=dict)
    solver: str = ""
    solver_version: str = ""
    mesh_check: Tree = field(default_factory=lambda: {"verdict": "unchecked"})
    missing: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        case_count = len(self.scenarios)
        for columns, shape in (
            (self.loads, (case_count, len(self.probes))),
            (self.surface_loads, (case_count, len(self.surface or ()))),
            (self.cost, (case_count,)),
        ):
            for name, values in columns.items():
                if np.shape(values) != shape:
                    raise ValueError(f"{name} is shaped {np.shape(values)}, not {shape}")

    def __repr__(self) -> str:
        return (
            f"Dataset {self.config.get('name', 'unnamed')!r}: {len(self.scenarios):,} cases "
            f"({len(self.missing):,} missing), {len(self.probes):,} probes, "
            f"{len(self.surface or ()):,} surface points\n"
            f"  solver {self.solver or 'unknown'}, mesh check {self.mesh_check['verdict']}\n"
            f"  loads: {', '.join(self.loads)}"
        )

    @property
    def panel_indices(self) -> NDArray[np.intp]:
        """The panels' indices in `probes`."""
        return np.arange(len(self.probes) - len(self.panels or ()), len(self.probes))

    @property
    def mesh_verdict(self) -> MeshVerdict:
        """The typed form of `mesh_check`."""
        return MeshVerdict.from_json(self.mesh_check)

    def select_cases(self, cases: Sequence[int] | NDArray[Any]) -> Self:
        """Return the subset of `cases`, given as indices or as a mask."""
        indices = np.arange(len(self.scenarios))[np.asarray(cases)] if len(cases) else np.arange(0)
        return replace(
            self,
            scenarios=[self.scenarios[index] for index in indices],
            loads={name: values[indices] for name, values in self.loads.items()},
            surface_loads={name: values[indices] for name, values in self.surface_loads.items()},
            cost={name: values[indices] for name, values in self.cost.items()},
        )

    def round_loads(self) -> Self:
        """Return a copy with 12-bit mantissas in the loads (error under 0.025%), which compress better."""
        return replace(
            self, loads=_round_mantissas(self.loads), surface_loads=_round_mantissas(self.surface_loads)
        )


def write_dataset(path: PathLike, dataset: Dataset, case_files: Iterable[PathLike] | None = None) -> None:
    """With `case_files`, one for each scenario, their probes' histories are copied in, one at a time."""
    masses, positions, velocities = pack_scenarios(dataset.scenarios)
    names = np.array([scenario.name for scenario in dataset.scenarios], dtype=str)
    tree = {
        "scenarios": {"names": names, "mass_kg": masses, "position": positions, "velocity": velocities},
        "probes": probes_to_tree(dataset.probes),
        **({"panels": panels_to_tree(dataset.panels)} if dataset.panels else {}),
        "structure": structure_to_tree(dataset.structure),
        "ground": dataset.ground,
        "centre": np.array(dataset.centre, dtype=float),
        "loads": _cast_columns(float, dataset.loads),
        "surface": probes_to_tree(dataset.surface) if dataset.surface else None,
        "surface_loads": _cast_columns(np.float32, dataset.surface_loads),
        "cost": _cast_columns(float, dataset.cost),
        "config": dataset.config,
        "solver": {"name": dataset.solver, "version": dataset.solver_version},
        "mesh_check": dataset.mesh_check,
        "missing": dataset.missing,
    }
    cases = () if case_files is None else zip(range(len(names)), case_files, strict=True)
    copies = (
        GroupCopy(case_file, "case", PROBE_HISTORIES, f"histories/{index}") for index, case_file in cases
    )
    write_tree(path, "dataset", tree, copies)


def read_dataset(path: PathLike, surface: bool = True) -> Dataset:
    """Read a dataset without its histories. `surface=False` omits the surface points and their loads."""
    with open_file(path, "dataset") as file:
        tree = read_node(file, skip=("histories",) if surface else ("histories", "surface", "surface_loads"))
        if file.attrs["format_version"] == 1:
            _migrate_version_1(tree)
        rows = tree["scenarios"]
        return Dataset(
            scenarios=unpack_scenarios(
                rows["mass_kg"], rows["position"], rows["velocity"], rows["names"].tolist()
            ),
            probes=probes_from_tree(tree["probes"]),
            panels=panels_from_tree(tree.get("panels")),
            structure=structure_from_tree(tree["structure"]),
            ground=tree["ground"],
            centre=tuple(tree["centre"].tolist()),
            loads=tree["loads"],
            surface=probes_from_tree(tree["surface"]) if tree.get("surface") else None,
            surface_loads=tree.get("surface_loads", {}),
            cost=tree["cost"],
            config=tree["config"],
            solver=tree["solver"]["name"],
            solver_version=tree["solver"]["version"],
            mesh_check=tree["mesh_check"],
            missing=tree["missing"],
        )


def has_histories(path: PathLike) -> bool:
    with open_file(path, "dataset") as file:
        return "histories" in file


def read_histories(path: PathLike, case: int | str) -> Histories:
    """Read the probes' pressure histories in one `case`: its index, or its scenario's name."""
    with open_file(path, "dataset") as file:
        if "histories" not in file:
            raise StandoffError(f"{path}: was saved without pressure histories.")
        names = read_node(file["scenarios/names"]).tolist()
        keys: Sequence[int | str] = names if isinstance(case, str) else range(len(names))
        if np.ndim(case) or case not in keys:
            raise StandoffError(
                f"{path}: has no scenario {case!r}. Give a name or an index from 0 to {len(names) - 1}."
            )
        return deserialize_histories(file["histories"][str(keys.index(case))])


def _migrate_version_1(tree: Tree) -> None:
    """Add the load columns that format version 1 lacks, filled with NaN."""
    for columns in filter(None, (tree["loads"], tree.get("surface_loads"))):
        template = next(iter(columns.values()))
        columns |= {name: np.full_like(template, np.nan) for name in LOAD_COLUMNS if name not in columns}


def _round_mantissas(columns: Columns) -> Columns:
    parts = {name: np.frexp(values) for name, values in columns.items()}
    return {
        name: np.ldexp(np.round(mantissa * 4096) / 4096, exponent)
        for name, (mantissa, exponent) in parts.items()
    }


def _cast_columns(dtype: type, columns: Columns) -> Columns:
    return {name: np.asarray(values, dtype=dtype) for name, values in columns.items()}
