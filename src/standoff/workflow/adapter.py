"""The rules' interface to the campaign and its controller.

The required cases are known only incrementally: the mesh check selects the resolution, and active learning
the scenarios. `require_goal` therefore requests one checkpoint after another, until the controller plans no
further step. Rules declare stamps, not results (see standoff.campaign.results).
"""

import atexit
import logging
import os
import shutil
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from standoff.campaign.plan import Campaign
from standoff.campaign.results import Results
from standoff.config import load_config, parse_overrides
from standoff.errors import StandoffError
from standoff.interrupts import INTERRUPTED_MESSAGE
from standoff.scenarios import pack_scenarios
from standoff.training.positions import require_positions
from standoff.workflow import config_changes, launcher, status
from standoff.workflow.controller import MAX_FAILURES_SHOWN, Controller, Goal, Step
from standoff.workflow.dispatcher import Dispatcher

type InputFunction = Callable[[Any], list[str]]

MIN_FREE_BYTES = 1_000_000
_RESULTS_VARIABLE = "STANDOFF_RESULTS"


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Exit with the error's message alone, which Snakemake would otherwise wrap in a traceback."""
    try:
        yield
    except (StandoffError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED_MESSAGE)


class WorkflowAdapter:
    """Holds all scheduling state. `workflow` and `checkpoints` are the Snakefile's objects of those names."""

    def __init__(self, workflow: Any, checkpoints: Any) -> None:
        self._workflow, self._checkpoints = workflow, checkpoints
        self._pending_step: Step | None = None
        self._stop_message: str | None = None
        self._initialized = False
        self._final_messages: list[str] = []
        with exit_on_error():
            self.campaign = self._load_campaign()
        self.results_directory = self.campaign.results.path
        # Stamps and logs that are valid for one run only.
        self.run_directory = Path(".snakemake", "standoff", self.campaign.config.name)
        self._controller = Controller(self.campaign, self._log_info) if workflow.is_main_process else None
        self.dispatcher = Dispatcher(workflow, self.campaign)
        # On a full disk, `logging` would print a traceback for each record that it cannot write.
        logging.raiseExceptions = False
        # Snakemake's default `mem` and `disk` resources read `input.size_mb`. Inside the DAG's event loop it
        # discards that coroutine, and evaluates them again before submission.
        warnings.filterwarnings("ignore", r"coroutine 'InputFiles\._predicated_size_files", RuntimeWarning)
        launcher.install_launcher()
        atexit.register(self._print_final_messages)

    # Paths

    def get_stamp(self, stage: str) -> str:
        return str(self.campaign.get_stamp_path(stage))

    def get_log(self, name: str) -> str:
        """Return the log of one attempt, which Snakemake deletes. results/NAME/logs keeps every attempt."""
        return str(self.run_directory / "logs" / f"{name}.log")

    def list_optional_stamps(self, wildcards: Any = None) -> list[str]:
        """An optional stage is included if the config enables it, or if it was built as a target."""
        settings = self.campaign.config.surrogate
        enabled = {
            "grid_search": settings.grid_search,
            "compare": settings.compare,
            "design_loads": self._includes_design,
        }
        stamps = {self.get_stamp(stage): is_enabled for stage, is_enabled in enabled.items()}
        return [stamp for stamp, is_enabled in stamps.items() if is_enabled or Path(stamp).exists()]

    # Input, parameter and priority functions

    def list_final_stamps(self, wildcards: Any) -> list[str]:
        stages = ("sample", "extract", "train", "validate", "report")
        return [*map(self.get_stamp, stages), *self.list_optional_stamps()]

    def list_tuning_stamps(self, wildcards: Any) -> list[str]:
        return [self.get_stamp("grid_search")] if self.campaign.tuning else []

    def list_grid_points(self, wildcards: Any) -> list[str]:
        from standoff.training.grid_search import GRID

        return [str(self.campaign.get_grid_point_path(index)) for index in range(len(GRID))]

    def list_batch_jobs(self, wildcards: Any) -> list[str]:
        batch = self.get_batch(wildcards)
        prefix = self.run_directory / batch.name
        stamps = [f"{prefix}/{pack.id}.{pack.rule}" for pack in self.dispatcher.get_packs(batch)]
        return [*stamps, f"{prefix}.earlier_jobs"] if batch.active_case_ids else stamps

    def get_batch(self, wildcards: Any) -> Step:
        assert self._controller, "Only local rules refer to a batch."
        return self._controller.steps[f"{wildcards.step}.batch"]

    def initialize_workflow(self, wildcards: Any = None) -> list[str]:
        """Validate the request and acquire the lock, once. As an input function, this adds no file."""
        if self._controller and not self._initialized:
            self._initialized = True
            with exit_on_error():
                self._validate_request()
                if self.dispatcher.is_executing:
                    self._start_run(self._controller)
        return []

    def require_goal(self, goal: Goal) -> InputFunction:
        """Return an input function that blocks its rule until the controller has reached `goal`."""

        def list_inputs(wildcards: Any) -> list[str]:
            if not self._controller:
                return []
            self.initialize_workflow()
            step = self._pending_step
            if step is None or (self.run_directory / f"{step.name}.{step.rule}").exists():
                is_partial = "partial" in self._targets
                full_goal = "design" if goal == "cases" and self._includes_design else goal
                step = self._pending_step = self._plan_step(
                    self._controller, "partial" if is_partial else full_goal
                )
            if step:
                # Snakemake would otherwise keep a dataset that lacks cases, and never run them.
                self._workflow.dag.forcefiles.add(self.get_stamp("extract"))
                getattr(self._checkpoints, step.rule).get(step=step.name)
            return [] if goal == "mesh" else list(map(str, self._controller.list_dataset_inputs()))

        return list_inputs

    # Handlers

    def report_success(self) -> None:
        self.dispatcher.delete_manifests()
        if self.campaign.get_stamp_path("report").exists():
            self._final_messages.append(f"Report: {self.results_directory / 'report.html'}")

    def report_failure(self) -> None:
        results = self.campaign.results
        if self._stop_message:
            self._final_messages.append(self._stop_message)
        elif disk_message := self._describe_full_disk():
            self._final_messages.append(f"Error: {disk_message}")
        else:
            self._final_messages += [
                *status.describe_runs(status.read_run_statuses(results), MAX_FAILURES_SHOWN),
                *status.describe_stage_failures(results),
                "The campaign stopped early. Finished results are kept: run again to resume.",
            ]

    @property
    def _targets(self) -> set[str]:
        return set(self._workflow.dag_settings.targets) or {"all"}

    @property
    def _includes_design(self) -> bool:
        has_zones = bool(self.campaign.config.scenarios.zones)
        return "design_loads" in self._targets or (has_zones and bool(self._targets & {"all", "report"}))

    @property
    def _overrides(self) -> list[str]:
        """The `--config` arguments as typed: Snakemake's own parser turns `1.10` into 1.1."""
        return list(self._workflow.config_settings.config_args or ())

    @cached_property
    def _config_path(self) -> Path:
        # No `configfile:` directive: it would merge config.yaml into whichever preset is given.
        files = self._workflow.config_settings.configfiles or [Path("config/config.yaml")]
        if len(files) > 1:
            raise StandoffError("Give one --configfile. To change a setting for one run, use --config.")
        if not files[0].exists():
            raise StandoffError(
                f"{files[0]}: no such file. `standoff init DIR` creates a campaign directory."
            )
        return Path(os.path.relpath(files[0]))

    def _load_campaign(self) -> Campaign:
        if not self._workflow.is_main_process:
            # A cluster job, which must not see edits made to the config while it was queued.
            return Campaign.from_directory(os.environ[_RESULTS_VARIABLE])
        config = load_config(self._config_path, parse_overrides(self._overrides))
        os.environ[_RESULTS_VARIABLE] = f"results/{config.name}"
        return Campaign(config, Results(Path("results", config.name)))

    def _validate_request(self) -> None:
        workflow = self._workflow
        if workflow.touch:
            raise StandoffError(
                "--touch would mark stages as done without doing them. Finished cases never need it."
            )
        positions = pack_scenarios(self.campaign.list_scenarios())[1]
        needs_validation = bool(self._targets & {"all", "validate", "report"})
        if needs_validation or self._targets & {"train", "design_loads"}:
            require_positions(positions, needs_validation)
        self.dispatcher.prepare_slurm()

    def _start_run(self, controller: Controller) -> None:
        if disk_message := self._describe_full_disk():
            raise StandoffError(disk_message)
        results = self.campaign.results
        controller.acquire_lock()
        config_changes.save_config_source(results, self.campaign.config, self._config_path, self._overrides)
        shutil.rmtree(self.run_directory, ignore_errors=True)

    def _describe_full_disk(self) -> str | None:
        for directory in (self.results_directory, Path.cwd()):
            if directory.exists() and shutil.disk_usage(directory).free < MIN_FREE_BYTES:
                return f"{directory}: no space left on device. Free some and run again: results are kept."
        return None

    def _plan_step(self, controller: Controller, goal: Goal) -> Step | None:
        try:
            with exit_on_error():
                step = controller.plan_next_step(goal)
                if step and step.runs and self.dispatcher.is_executing:
                    self.dispatcher.prepare_batch(step)
                return step
        except SystemExit as error:
            if self._workflow.scheduler is None:
                raise
            # Jobs are running: fail through a checkpoint, so that Snakemake shuts down normally.
            self._stop_message = str(error.code)
            return Step("stop", controller.token)

    def _log_info(self, message: str) -> None:
        """A dry run lists every job first, so its messages are deferred to the end."""
        if self._workflow.dryrun:
            self._final_messages.append(message)
        else:
            print(message, file=sys.stderr, flush=True)

    def _print_final_messages(self) -> None:
        if self._final_messages:
            print("", *self._final_messages, sep="\n", file=sys.stderr)
