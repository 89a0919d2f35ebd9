"""Selection of the writer for an output path."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from standoff.errors import StandoffError
from standoff.export.curves import write_curves
from standoff.export.histories import write_histories
from standoff.export.load_curves import CurveSource
from standoff.export.options import ExportOptions
from standoff.export.schedule import describe_basis, read_matching_design_loads, write_schedule
from standoff.export.sources import (
    LOAD_DIGITS,
    Columns,
    read_export_dataset,
    select_predicted_loads,
    select_simulated_loads,
)
from standoff.export.vtu import validate_scenario_count, write_vtu
from standoff.export.workbook import validate_row_count, write_workbook
from standoff.storage import read_dataset, write_dataset
from standoff.tables import write_table


def export_results(source: Path, output: Path, options: ExportOptions) -> str:
    """Export a results directory, its design_loads.csv, a dataset or a model. Return a summary."""
    options.validate(output)
    suffix, curves, units = output.suffix.lower(), options.curves, options.units
    is_schedule = source.name == "design_loads.csv"
    if source.is_dir() or is_schedule:
        directory = source.parent if is_schedule else source
        source = directory / ("model.h5" if options.scenarios_path else "dataset.h5")
    if options.deck_format:
        from standoff.export.decks.assembly import export_decks

        return export_decks(source, output, options)
    if suffix == ".h5":
        write_dataset(output, read_dataset(source).round_loads())
        return f"{output}: {output.stat().st_size / 1e6:.1f} MB, without pressure histories"

    names = options.scenario_names, options.probe_names
    if options.scenarios_path:
        selection = select_predicted_loads(source, options.scenarios_path, *names, options.allow_failed_mesh)
        notes = ["Predicted loads, with 95% intervals from _low to _high.", selection.note]
    else:
        dataset = read_export_dataset(
            source, options.surface or options.resultants, options.allow_failed_mesh
        )
        selection = select_simulated_loads(source, dataset, *names)
        notes = ["Simulated loads, with no allowance for the mesh's error.", *describe_basis(dataset)]
        if options.resultants:
            from standoff.export.resultants import write_resultants

            return write_resultants(output, source, dataset, selection.scenario_indices, units)
        selects_cases = curves or options.scenario_names or options.surface
        if is_schedule and (selects_cases or suffix == ".vtu"):
            raise StandoffError("design_loads.csv is exported as a table. For more, name its directory.")
        needs_design = options.upper or is_schedule or (suffix == ".xlsx" and not selects_cases)
        design = read_matching_design_loads(source, dataset) if needs_design else None
        if curves and (curves.needs_history or options.upper):
            write_histories(
                output, CurveSource(source, dataset, curves, bool(options.upper), design), selection, units
            )
            return f"{output}: {curves} curves for {selection.describe_extent()}"
        if design is not None:
            return write_schedule(output, dataset, design, options.probe_names, units)
        if is_schedule:
            raise StandoffError(f"{source.with_name('design_loads.csv')}: does not exist.")

    scenario_count = len(selection.scenario_indices)
    if curves:
        write_curves(output, selection.chunks, curves, bool(options.upper), units)
    elif suffix == ".vtu":
        validate_scenario_count(output, scenario_count)  # before the chunks are held in memory
        write_vtu(output, _concatenate_chunks(selection.chunks), selection.structure, units)
    elif suffix == ".xlsx":
        validate_row_count(output, scenario_count * len(selection.probe_indices))
        write_workbook(output, "Loads", units.convert_columns(_concatenate_chunks(selection.chunks)), notes)
    else:
        write_table(output, selection.chunks, LOAD_DIGITS, units)
    content = f"{curves} curves without suction" if curves else "loads"
    return f"{output}: {content} for {selection.describe_extent()}\n{selection.note}".rstrip()


def _concatenate_chunks(chunks: Iterable[Columns]) -> Columns:
    stored = list(chunks)
    return {name: np.concatenate([chunk[name] for chunk in stored]) for name in stored[0]}
