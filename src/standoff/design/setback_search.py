"""The least distance by which a zone must move away from the loaded parts for every capacity to hold."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from standoff.campaign.plan import Campaign
from standoff.design.moved_zone import MovedZone, Trial

if TYPE_CHECKING:
    import pandas as pd

# Each step of the outward scan multiplies the stand-off by this ratio.
SCAN_RATIO, MIN_SCAN_STEP_M = 1.25, 1.0
# The bisection ends at the larger of these.
TOLERANCE_M, TOLERANCE_FRACTION = 0.25, 0.02


@dataclass(frozen=True)
class Setback:
    """The result of `setback`. Lengths are in metres.

    Attributes:
        setback_m: The least move beyond which every capacity holds, or None if none suffices.
        standoff_m: The zone's distance in plan from the loaded parts after that move, or None.
        direction: The unit vector of the move, in plan.
        blocked_m: The move at which a part blocks the zone, or None if none does within the distance tried.
        trials: One row for each move that was tried, in increasing order.
    """

    setback_m: float | None
    standoff_m: float | None
    direction: tuple[float, float]
    blocked_m: float | None
    trials: "pd.DataFrame"


def setback(
    results: str | os.PathLike[str],
    zone: str,
    *,
    cores: int | None = None,
    on_trial: Callable[[Trial], None] | None = None,
) -> Setback:
    """Move a zone straight away from the loaded parts, on new simulations, until every capacity holds.

    Args:
        results: The results directory of a campaign whose `design_loads` stage is done. The simulations are
            kept there, so an interrupted call resumes.
        zone: The zone's name.
        cores: As in `simulate`.
        on_trial: Called with the result of each move as soon as it is known.
    """
    import pandas as pd

    moved_zone = MovedZone(Campaign.from_directory(os.fspath(results)), zone, cores)
    trials: list[Trial] = []

    def run_trial(offset_m: float) -> Trial:
        trials.append(moved_zone.evaluate_offset(offset_m))
        if on_trial:
            on_trial(trials[-1])
        return trials[-1]

    setback_m, blocked_m = find_least_offset(
        run_trial, moved_zone.find_clear_offset, moved_zone.measure_standoff(0)
    )
    standoff_m = None if setback_m is None else moved_zone.measure_standoff(setback_m)
    x, y = moved_zone.direction.tolist()
    return Setback(setback_m, standoff_m, (x, y), blocked_m, pd.DataFrame(sorted(trials)))


def find_least_offset(
    run_trial: Callable[[float], Trial], find_clear_offset: Callable[[float, float], float], standoff_m: float
) -> tuple[float | None, float | None]:
    """Return `Setback.setback_m` and `blocked_m`.

    Loads behind a wall can rise with distance, so the scan does not end at the first offset that holds. It
    ends where a part blocks the zone, or where no source needs a simulation. A bisection then follows the
    last offset that fails.
    """
    scan, blocked_m = [run_trial(0.0)], None
    while blocked_m is None and (scan[-1].case_count or scan[-1].utilisation > 1):
        start_m = scan[-1].offset_m
        target_m = round(start_m + max((SCAN_RATIO - 1) * (standoff_m + start_m), MIN_SCAN_STEP_M), 1)
        if (offset_m := find_clear_offset(start_m, target_m)) < target_m:
            blocked_m = offset_m
        if offset_m > start_m:
            scan.append(run_trial(offset_m))
    failing_m = max((trial.offset_m for trial in scan if trial.utilisation > 1), default=None)
    if failing_m is None:
        return 0.0, blocked_m
    holding_m = min((trial.offset_m for trial in scan if trial.offset_m > failing_m), default=math.inf)
    if math.isinf(holding_m):
        return None, blocked_m
    while holding_m - failing_m > max(TOLERANCE_M, TOLERANCE_FRACTION * (standoff_m + failing_m)):
        middle_m = round((failing_m + holding_m) / 2, 1)
        failing_m, holding_m = (
            (middle_m, holding_m) if run_trial(middle_m).utilisation > 1 else (failing_m, middle_m)
        )
    return holding_m, blocked_m
