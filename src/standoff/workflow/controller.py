"""Planning of a campaign's next step, in the scheduling process only."""

import shutil
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from standoff.campaign import locks, stages
from standoff.campaign.plan import Campaign
from standoff.campaign.results import STAGE_OUTPUTS, write_json
from standoff.campaign.runs import Run
from standoff.errors import StandoffError
from standoff.workflow import notices, status

# The mesh check alone, every case, the design cases too, or only the cases that have finished already.
Goal = Literal["mesh", "cases", "design", "partial"]
MAX_FAILURES_SHOWN = 10


@dataclass(frozen=True)
class Step:
    """One checkpoint of the workflow. A batch submits `runs`, and waits for `active_case_ids`."""

    rule: Literal["batch", "evaluate_mesh", "choose_round", "design_round", "stop"]
    name: str
    runs: Sequence[Run] = ()
    active_case_ids: Sequence[str] = ()


class Controller:
    """Finished cases never become jobs, so Snakemake's rerun triggers cannot rerun them."""

    def __init__(self, campaign: Campaign, log_info: Callable[[str], None]) -> None:
        self.campaign, self._log_info = campaign, log_info
        self.token = uuid.uuid4().hex[:8]
        self.steps: dict[str, Step] = {}
        self._submitted_ids: set[str] = set()
        self._lock: IO[str] | None = None
        # Invalidate each stage that has a missing output file.
        for stage, outputs in STAGE_OUTPUTS.items():
            if not all((campaign.results / name).exists() for name in outputs):
                campaign.get_stamp_path(stage).unlink(missing_ok=True)

    def acquire_lock(self) -> None:
        """Acquire the controller lock and save the settings. A dry run skips this, and writes nothing."""
        if self._lock:
            return
        results = self.campaign.results
        self.campaign.list_scenarios()  # Validate the input before any file is written.
        self._lock = locks.acquire_lock(results.controller_lock, timeout_s=1)
        if not self._lock:
            raise StandoffError(
                f"{results.path}: another run of this campaign is in progress. See `standoff status`."
            )
        self.campaign.save_settings()
        shutil.rmtree(results.get_state_path("failed"), ignore_errors=True)

    def release_lock(self) -> None:
        """Release the controller lock. Process exit also releases it."""
        if self._lock:
            self._lock.close()
            self._lock = None

    def plan_next_step(self, goal: Goal) -> Step | None:
        """Return the next step, or None at `goal`. Raises StandoffError if `goal` is unreachable."""
        campaign, config = self.campaign, self.campaign.config
        check = config.mesh_check
        verdict = (
            campaign.read_mesh_verdict()
            if check.skip or (campaign.results / "mesh_check.csv").exists()
            else None
        )
        rejected = verdict and check.enforce and not check.skip and verdict.status != "passed"
        resolution = campaign.get_resolution() if verdict or not check.enforce else None
        mesh_runs = campaign.mesh_plan[0]
        cases = campaign.create_runs(resolution) if resolution and not rejected else []
        pair = campaign.plan_structure_check(resolution) if resolution and cases else ""
        structure_check_runs = [] if isinstance(pair, str) else [pair[1], pair[0]]
        self._write_run_index(
            [*mesh_runs, *structure_check_runs[:1], *cases], verdict.summary if verdict else ""
        )
        if verdict and rejected:
            raise StandoffError(
                f"{verdict.summary}\nNo case was simulated. See {campaign.results / 'mesh_check.csv'}. "
                "Give finer mesh_check.resolutions, or set mesh_check.enforce to false to continue with the "
                "measured bias stamped on the dataset, the model and the report."
            )
        required_runs = [
            *([] if verdict else mesh_runs),
            *structure_check_runs,
            *([] if goal == "mesh" else cases),
        ]
        if goal != "partial" and (batch := self._plan_batch(required_runs, cases_deferred=not cases)):
            return batch
        if verdict is None:
            failed = [
                run for run in campaign.filter_unfinished(mesh_runs) if not any(run.case.scenario.velocity)
            ]
            if not failed:
                return self._register_step(Step("evaluate_mesh", self.token))
            if goal != "partial":
                raise StandoffError(self._describe_failures("The mesh check could not finish."))
        if goal not in ("cases", "design"):
            return None
        if campaign.filter_unfinished(cases) and not config.allow_missing:
            raise StandoffError(
                self._describe_failures("Not every case gave loads.")
                + "\nRun again to retry these, or make the target `partial` to train on the finished cases."
            )
        if config.active_learning.enabled and not campaign.read_rounds().stopped:
            case_count = len(campaign.read_rounds().scenarios)
            return self._register_step(Step("choose_round", f"{self.token}-{case_count}"))
        if goal == "design" and campaign.needs_design_round():
            return self._register_step(Step("design_round", f"{self.token}-{len(cases)}"))
        return None

    def list_dataset_inputs(self) -> list[Path]:
        """Return the input files of dataset.h5, which is rebuilt when one of them is newer."""
        campaign = self.campaign
        resolution = campaign.get_resolution()
        if resolution is None:
            return []
        pair = campaign.plan_structure_check(resolution)
        runs = [*campaign.create_runs(resolution), *([] if isinstance(pair, str) else pair)]
        files = [campaign.get_case_directory(run).result for run in runs]
        files += [] if campaign.config.mesh_check.skip else [campaign.results / "mesh_check.json"]
        return [path for path in dict.fromkeys(files) if path.exists()]

    def _plan_batch(self, required_runs: Sequence[Run], cases_deferred: bool) -> Step | None:
        campaign = self.campaign
        runs = {
            run.id: run
            for run in campaign.filter_unfinished(required_runs)
            if run.id not in self._submitted_ids
        }
        if campaign.config.allow_missing:
            runs = {
                key: run
                for key, run in runs.items()
                if run.role == "mesh" or not campaign.get_case_directory(run).failure
            }
        if not runs:
            return None
        active_case_ids = status.find_active_cases(campaign.results, runs)
        if active_case_ids:
            self._log_info(
                f"{len(active_case_ids)} simulations belong to jobs of an earlier run, and are waited for."
            )
        for case in active_case_ids:
            del runs[case]
        for line in notices.describe_batch(campaign, list(runs.values()), cases_deferred):
            self._log_info(line)
        self._submitted_ids.update(runs)
        return self._register_step(
            Step("batch", f"{self.token}-{len(self.steps) + 1}", list(runs.values()), active_case_ids)
        )

    def _register_step(self, step: Step) -> Step:
        if self.steps.setdefault(f"{step.name}.{step.rule}", step) is not step:
            raise StandoffError("Standoff was changed while the campaign ran. Nothing is lost: run it again.")
        return step

    def _write_run_index(self, runs: Sequence[Run], mesh_summary: str) -> None:
        """Write the planned runs for jobs and `standoff status`."""
        if not self._lock:
            return
        campaign = self.campaign
        pending_names = (
            [] if any(run.role == "case" for run in runs) else [s.name for s in campaign.list_scenarios()]
        )
        planned = {
            "runs": [run.to_json() for run in runs],
            "awaiting_mesh": pending_names,
            "mesh_summary": mesh_summary,
        }
        if write_json(campaign.results.runs, planned) and runs:
            stages.write_index(campaign, runs)

    def _describe_failures(self, headline: str) -> str:
        lines = status.describe_runs(status.read_run_statuses(self.campaign.results), MAX_FAILURES_SHOWN)
        return "\n".join([headline, *lines])
