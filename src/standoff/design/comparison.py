"""The design loads of two campaigns side by side, as with and without a protective measure."""

import os
from typing import TYPE_CHECKING

import numpy as np

from standoff.design.schedule import read_design_loads
from standoff.design.search import LOAD_NAMES
from standoff.errors import StandoffError, emit_warning
from standoff.prediction.envelope import DESIGN_LOADS

if TYPE_CHECKING:
    import pandas as pd

KEY_COLUMNS = ["name", "kind", "zone"]
POSITION_TOLERANCE_M = 0.05


def diff(results_a: str | os.PathLike[str], results_b: str | os.PathLike[str]) -> "pd.DataFrame":
    """Compare the design loads of two campaigns: one row for each panel or probe, and zone, of either.

    Args:
        results_a: The results directory of the baseline, or its design_loads.csv.
        results_b: The same for the changed site.

    Returns:
        Each campaign's columns with the suffix `_a` or `_b`, and the changes from A to B as fractions. A row
        that one campaign lacks, or has at another position, has NaN changes and gives a StandoffWarning.
    """
    import pandas as pd

    tables = [read_design_loads(results) for results in (results_a, results_b)]
    rows = pd.concat([table[KEY_COLUMNS] for table in tables]).drop_duplicates(ignore_index=True)
    a, b = (rows.merge(table, "left", KEY_COLUMNS) for table in tables)
    offsets = np.linalg.norm((a[list("xyz")] - b[list("xyz")]).to_numpy(), axis=1)
    is_matched = offsets <= POSITION_TOLERANCE_M
    if not is_matched.any():
        raise StandoffError(
            f"{results_a} and {results_b} share no panel or probe with the same name, position and zone."
        )
    if not is_matched.all():
        name, kind, zone = rows[~is_matched].iloc[0]
        emit_warning(
            f"{(~is_matched).sum():,} of {len(rows):,} rows are missing from one campaign or lie at another "
            f"position there, and are not compared. The first is {kind} {name!r} in zone {zone!r}."
        )

    def pair_columns(name: str) -> dict[str, "pd.Series"]:
        return {f"{name}_a": a[name], f"{name}_b": b[name]}

    columns: dict[str, pd.Series] = {}
    for suffix in ("_high", ""):
        for load, name in zip(DESIGN_LOADS, LOAD_NAMES, strict=True):
            change = (b[name + suffix] / a[name + suffix] - 1).where(is_matched)
            columns |= pair_columns(name + suffix) | {f"{load}{suffix}_change": change}
    return rows.assign(**columns, **pair_columns("utilisation"), **pair_columns("simulated"))


def describe_changes(table: "pd.DataFrame") -> list[str]:
    """Summarise a result of `diff` by zone: its panels, or its probes if no panel was compared."""
    compared, lines = table.dropna(subset="peak_high_change"), []
    kind = "panel" if (compared["kind"] == "panel").any() else "probe"
    for zone, rows in compared[compared["kind"] == kind].groupby("zone", sort=False):
        for load in DESIGN_LOADS:
            changes = rows[f"{load}_high_change"]
            lines.append(
                f"{zone}, {load}: {changes.median():+.0%} at the median {kind}; from {changes.min():+.0%} to "
                f"{changes.max():+.0%} (at {rows['name'][changes.idxmax()]})"
            )
        utilisations = rows[["utilisation_a", "utilisation_b"]]
        if utilisations.notna().any(axis=None):
            lines.append(
                "{}, panels over capacity: {} before, {} after".format(zone, *(utilisations > 1).sum())
            )
    return lines
