"""Writer of loads interpolated at gauges that were added after a campaign."""

from dataclasses import replace
from pathlib import Path

from standoff.campaign.gauges import interpolate_at_gauges
from standoff.export.sources import LOAD_DIGITS, read_export_dataset, select_simulated_loads
from standoff.geometry import read_probes
from standoff.tables import write_table
from standoff.unit_system import UnitSystem


def export_gauge_loads(
    dataset_path: Path,
    points_path: Path,
    output: Path,
    allow_failed_mesh: bool,
    units: UnitSystem = UnitSystem.SI,
) -> str:
    """Write the loads table, and return a summary with the measured interpolation error."""
    dataset = read_export_dataset(dataset_path, True, allow_failed_mesh)
    gauges = read_probes(points_path, dataset.structure, dataset.ground)
    interpolated, error_bounds = interpolate_at_gauges(dataset, gauges)
    interpolated = replace(interpolated, surface=None, surface_loads={})
    write_table(output, select_simulated_loads(dataset_path, interpolated, (), ()).chunks, LOAD_DIGITS, units)
    lines = [f"{output}: interpolated loads of {len(dataset.scenarios)} scenarios at {len(gauges)} gauges"]
    if error_bounds:
        lines.append("At the campaign's own probes, 95% of the interpolation errors are within:")
    lines += [
        f"  {units.convert_name(name)}: {low:+.1%} to {high:+.1%}"
        for name, (low, high) in error_bounds.items()
    ]
    return "\n".join(lines)
