"""The export of one deck for each scenario."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from standoff.errors import StandoffError, emit_warning
from standoff.export import CurveShape
from standoff.export.decks.calculix import format_calculix
from standoff.export.decks.deck import SIGNATURE, UNIT_SCALES, Deck, DeckCurve, UnitScales, create_identifiers
from standoff.export.decks.ls_dyna import format_ls_dyna
from standoff.export.decks.mapping import LoadGroup, PointSelector
from standoff.export.decks.mesh_file import read_mesh_faces
from standoff.export.decks.opensees import format_opensees_python, format_opensees_tcl
from standoff.export.decks.placement import place_faces
from standoff.export.load_curves import CurveSource
from standoff.export.options import DECK_SUFFIXES, ExportOptions
from standoff.export.schedule import describe_basis, read_matching_design_loads
from standoff.export.shaping import Curve, close_curve, compute_impulse, subtract_curves
from standoff.export.sources import predict_dataset, read_export_dataset, select_simulated_loads
from standoff.files import replace_atomically
from standoff.report.formatting import format_count

MAX_DECKS = 500
_FORMATTERS: dict[str, Callable[[Deck], Iterator[str]]] = {
    **dict.fromkeys((".k", ".key", ".dyn"), format_ls_dyna),
    ".inp": format_calculix,
    ".py": format_opensees_python,
    ".tcl": format_opensees_tcl,
}
_SHAPE_NOTES = {
    CurveShape.SIMULATED: "raw simulated histories, whose peaks are below the reported ones",
    CurveShape.RECOVERED: "simulated histories with suction",
    CurveShape.FRIEDLANDER: "Friedlander curves without suction",
    CurveShape.TRIANGLE: "triangular pulses without suction",
}


def export_decks(source_path: Path, output: Path, options: ExportOptions) -> str:
    """Write the decks, and return a summary. Every input is validated before the first deck is written."""
    assert options.deck_format and options.deck_units
    source, level = _open_source(source_path, options)
    dataset, scales = source.dataset, UNIT_SCALES[options.deck_units]
    selection = select_simulated_loads(source_path, dataset, options.scenario_names, options.probe_names)
    selector = _map_mesh(source, options, scales) if options.mesh_path else None
    if options.probe_names:
        points = np.array(selection.probe_indices)
    elif selector:
        points = np.unique(selector.select_points(np.ones(len(source.points)))[0])
    else:
        points = dataset.panel_indices if len(dataset.panel_indices) else np.arange(len(dataset.probes))
    is_explicit = options.scenario_names or options.scenarios_path
    cases = selection.scenario_indices if is_explicit else source.find_governing_cases(points)
    if len(cases) > MAX_DECKS:
        raise StandoffError(
            f"{len(cases):,} decks are over the limit of {MAX_DECKS}. Select with --scenario."
        )
    paths = _plan_paths(output, DECK_SUFFIXES[options.deck_format], source, cases)
    impulses = [source.get_loads(case, ["impulse_pa_s"])[0] for case in cases]
    if selector:
        selector.validate_loads(impulses)

    content = _SHAPE_NOTES[source.shape] + ("" if source.shape is CurveShape.SIMULATED else f", {level}")
    for case, path, impulse in zip(cases, paths, impulses, strict=True):
        groups = (
            selector.group_faces(impulse) if selector else [(point, -1, np.arange(0)) for point in points]
        )
        notes = [
            f"{SIGNATURE}, in {options.deck_units} units: length {scales.length}, time {scales.time}, "
            f"pressure {scales.pressure}, force {scales.force}.",
            _describe_scenario(source, case, scales),
            f"The curves are {content}. They give overpressure against time from detonation.",
            *describe_basis(dataset),
        ]
        curves = _build_deck_curves(source, case, groups, scales, options.first_id)
        deck = Deck(notes, scales, curves, selector.placement.faces if selector else None)
        with replace_atomically(path) as temporary, temporary.open("w", encoding="ascii") as file:
            file.writelines(f"{line}\n" for line in _FORMATTERS[path.suffix.lower()](deck))
    source.warn_about_limitations()

    lines = [
        f"{paths[0] if len(paths) == 1 else paths[0].parent}: {format_count(len(paths), 'deck')} for "
        f"{options.deck_format} in {options.deck_units}, with {content}"
    ]
    lines += [f"  {', '.join(path.name for path in paths)}"] * (len(paths) > 1)
    if selector:
        faces = selector.placement.faces
        area = options.units.format_quantity("area_m2", faces.areas.sum(), ",.2f")
        lines.append(f"Loaded: {format_count(len(faces), 'face')} of {options.mesh_path}, {area}")
    else:
        lines.append(
            f"Each has {format_count(len(points), 'curve')}. --mesh also applies them to your model."
        )
    return "\n".join(lines)


def _open_source(path: Path, options: ExportOptions) -> tuple[CurveSource, str]:
    """Also return the description of the level to which curves are scaled."""
    upper = options.upper
    if options.scenarios_path:
        upper = upper is not False
        dataset = predict_dataset(
            path, options.scenarios_path, options.scenario_names, upper, options.allow_failed_mesh
        )
        level = "at the predicted upper bounds (_high)" if upper else "at the predicted loads"
        return CurveSource(path, dataset, options.curves or CurveShape.FRIEDLANDER, False, None), level
    dataset = read_export_dataset(path, bool(options.mesh_path), options.allow_failed_mesh)
    shape, design = options.curves or CurveShape.RECOVERED, read_matching_design_loads(path, dataset)
    upper = shape is not CurveShape.SIMULATED and (design is not None if upper is None else upper)
    level = "scaled by the mesh error" if design is None else "scaled to the design loads (_high)"
    return CurveSource(path, dataset, shape, upper, design), level if upper else "at the reported loads"


def _map_mesh(source: CurveSource, options: ExportOptions, scales: UnitScales) -> PointSelector:
    path, dataset = options.mesh_path, source.dataset
    assert path and options.deck_format
    if dataset.structure is None:
        raise StandoffError(f"{source.path}: has no structure, so --mesh has no surface to take loads from.")
    faces = read_mesh_faces(path, scales.length_m, options.deck_format)
    placement = place_faces(
        path, faces, dataset.structure, dataset.ground, options.mesh_tolerance_m, options.skip_interior
    )
    return PointSelector(placement, dataset, source.points)


def _plan_paths(output: Path, suffixes: tuple[str, ...], source: CurveSource, cases: list[int]) -> list[Path]:
    """A directory gets SCENARIO.k. A file name is used as it is for one deck, and as a prefix for several."""
    identifiers = create_identifiers((scenario.name for scenario in source.dataset.scenarios), "scenario")
    is_file = output.suffix.lower() in suffixes
    directory, prefix, suffix = (
        (output.parent, f"{output.stem}_", output.suffix) if is_file else (output, "", suffixes[0])
    )
    paths = [directory / f"{prefix}{identifiers[case]}{suffix}" for case in cases]
    if is_file and len(cases) == 1:
        paths = [output]
    for path in paths:
        if path.exists() and not _is_deck(path):
            raise StandoffError(
                f"{path}: already exists, and is not a deck from Standoff. Choose another name."
            )
    earlier = [] if paths == [output] else sorted(set(directory.glob(f"*{suffix}")) - set(paths))
    if names := [path.name for path in earlier if path.name.startswith(prefix) and _is_deck(path)]:
        emit_warning(f"{directory}: also holds decks of an earlier export: {', '.join(names)}.")
    return paths


def _is_deck(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return SIGNATURE.encode() in file.read(100)


def _describe_scenario(source: CurveSource, case: int, scales: UnitScales) -> str:
    scenario = source.dataset.scenarios[case]
    position = ", ".join(f"{value / scales.length_m:zg}" for value in scenario.position)
    text = f"Scenario {scenario.name}: {scenario.mass_kg:.4g} kg at ({position}) {scales.length}."
    if (design := source.design) is not None:
        for quantity in "peak", "impulse":
            rows = design[(design[f"{quantity}_scenario"] == scenario.name) & (design.kind == "panel")]
            text += f" It governs the {quantity} of {', '.join(rows.name)}." * (len(rows) > 0)
    return text


def _build_deck_curves(
    source: CurveSource, case: int, groups: list[LoadGroup], scales: UnitScales, first_id: int
) -> list[DeckCurve]:
    points = np.setdiff1d([group[:2] for group in groups], [-1])
    curves = dict(zip(points, map(close_curve, source.build_curves(case, points)), strict=True))
    names = [
        " minus ".join(source.points.names[point] for point in group[:2] if point >= 0) for group in groups
    ]
    deck_curves: list[DeckCurve] = []
    for (front, back, faces), name, identifier in zip(
        groups, names, create_identifiers(names, "load"), strict=True
    ):
        curve = curves[front] if back < 0 else close_curve(subtract_curves(curves[front], curves[back]))
        description = f"{name}, {_describe_curve(curve, scales)}"
        deck_curves.append(DeckCurve(first_id + len(deck_curves), identifier, description, curve, faces))
    return deck_curves


def _describe_curve(curve: Curve, scales: UnitScales) -> str:
    peak, impulse = (
        np.array([curve.pressure_pa.max(), compute_impulse(curve) / scales.time_s]) / scales.pressure_pa
    )
    return f"peak {peak:.5g} {scales.pressure}, impulse {impulse:.5g} {scales.pressure} {scales.time}"
