"""Active learning: the scenarios that the recorded rounds have selected."""

from dataclasses import dataclass
from typing import Any

from standoff.config import Config
from standoff.errors import StandoffError
from standoff.scenarios import Scenario

MIN_CANDIDATE_COUNT = 1024


def compute_pool_size(config: Config) -> int:
    """Return the number of scenarios to sample from the design, candidates included."""
    count = config.scenarios.count
    return max(MIN_CANDIDATE_COUNT, 2 * count) if config.active_learning.enabled else count


@dataclass(frozen=True)
class Rounds:
    """`scenarios` lists the holdout set, the initial training set, then each round's selection.

    `done` holds each round's count of `cases`, held-out `error` and the scenario names in `next`.
    """

    scenarios: list[Scenario]
    done: list[dict[str, Any]]
    stopped: str
    holdout: int

    def to_table(self) -> dict[str, Any]:
        return {
            "round": list(range(1, len(self.done) + 1)),
            "cases": [step["cases"] - self.holdout for step in self.done],
            "holdout_cases": self.holdout,
            "holdout_mape": [step["error"] for step in self.done],
            "stopped": [""] * (len(self.done) - 1) + [self.stopped],
        }


def replay_rounds(config: Config, pool: list[Scenario], recorded: list[dict[str, Any]]) -> Rounds:
    """A round always records a full batch, so that a new budget or target reuses its selection."""
    settings = config.active_learning
    budget = min(config.scenarios.count, len(pool))
    if settings.holdout + settings.initial > budget:
        raise StandoffError(
            f"active_learning: {settings.holdout} held-out and {settings.initial} initial cases are more "
            f"than the {budget} allowed. Raise scenarios.count, or lower `holdout` or `initial`."
        )
    by_name = {scenario.name: scenario for scenario in pool}
    scenarios, done, stopped = pool[: settings.holdout + settings.initial], [], ""
    for step in recorded:
        if stopped or step["cases"] != len(scenarios):
            break
        done.append(step)
        next_scenarios = [by_name[name] for name in step["next"] if name in by_name][
            : budget - len(scenarios)
        ]
        stopped = "target" if step["error"] <= settings.target_mape else "" if next_scenarios else "budget"
        scenarios += [] if stopped else next_scenarios
    return Rounds(scenarios, done, stopped, settings.holdout)
