"""From a batch of cases to jobs: their rules, packs and resources, and the preflight."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from standoff.campaign.plan import Campaign
from standoff.campaign.runs import Run
from standoff.errors import StandoffError
from standoff.workflow import cluster, notices, packing, status
from standoff.workflow.allocation import MEMORY_MARGIN, Limits, count_ranks, plan_allocation
from standoff.workflow.controller import Step
from standoff.workflow.submission import Submission, get_clusters, query_limits, validate_submission


@dataclass(frozen=True)
class Pack:
    id: str
    rule: str
    runs: Sequence[Run]
    estimated_s: float


class Dispatcher:
    """`workflow` is the Snakefile's object of that name."""

    def __init__(self, workflow: Any, campaign: Campaign) -> None:
        self._workflow, self._campaign = workflow, campaign
        self._batches: dict[str, list[Pack]] = {}
        self._packs: dict[str, Pack] = {}
        self._limits: dict[str, Limits] = {}

    @property
    def is_executing(self) -> bool:
        return self._workflow.executor_plugin is not None and not self._workflow.dryrun

    @property
    def _uses_slurm(self) -> bool:
        return self.is_executing and self._workflow.executor_plugin.name == "slurm"

    # Packs

    def get_packs(self, batch: Step) -> list[Pack]:
        if batch.name not in self._batches:
            rules: dict[str, list[Run]] = {}
            for run in batch.runs:
                rules.setdefault(self._get_rule_name(run.role), []).append(run)
            packs = [pack for rule, runs in rules.items() for pack in self._plan_packs(rule, runs)]
            self._batches[batch.name] = packs
            self._packs |= {pack.id: pack for pack in packs}
        return self._batches[batch.name]

    def get_priority(self, wildcards: Any) -> float:
        """Start the longest jobs first, so that none is left to finish alone."""
        pack = self._packs.get(wildcards.pack)
        return pack.estimated_s if pack else 0

    def describe_pack(self, wildcards: Any) -> str:
        pack = self._packs.get(wildcards.pack)
        if pack is None:  # Inside a cluster job.
            return f"pack {wildcards.pack}"
        if len(pack.runs) == 1:
            return str(self._campaign.get_case_directory(pack.runs[0]).path)
        return f"{len(pack.runs)} cases"

    def _plan_packs(self, rule: str, runs: Sequence[Run]) -> list[Pack]:
        resources, settings = self._expand_resources(rule), self._workflow.resource_settings
        threads = resources["_cores"]
        seconds = [cost.core_seconds for cost in notices.sample_costs(self._campaign.solver, runs)]
        # A dry run has no cluster executor, but it has the profile's `jobs`.
        on_cluster = settings.nodes is not None and not (self.is_executing and self._workflow.local_exec)
        groups = packing.plan_packs(
            seconds,
            slot_count=settings.nodes if on_cluster else max(1, (settings.cores or 1) // threads),
            on_cluster=on_cluster,
            worker_count=packing.count_workers(self._campaign.config.solver, threads),
            pack_size=resources.get("cases_per_job", 0),
        )
        return [
            Pack(
                packing.compute_pack_id([runs[index].id for index in group]),
                rule,
                [runs[index] for index in group],
                sum(seconds[index] for index in group),
            )
            for group in groups
        ]

    def _get_rule_name(self, role: str) -> str:
        """The simulation rules differ only in the resources that a profile gives them."""
        solver = self._campaign.config.solver
        if solver.name == "builtin":
            return "simulate_builtin"
        uses_wedge = role == "mesh" and solver.blastfoam.mesh.free_field == "wedge"
        return "wedge_blastfoam" if uses_wedge else "simulate_blastfoam"

    # Preparation

    def prepare_slurm(self) -> None:
        """Install the executor, and validate the resources of the rules that are not simulations."""
        if not self._uses_slurm:
            return
        from standoff.workflow.executor import install_executor

        cluster.validate_environment([Path.cwd(), Path(self._workflow.basedir)])
        install_executor(self._workflow, self._create_job_submission)
        # A rule that has no resources of its own is covered by `train`.
        for rule in self._workflow.rules:
            is_simulation = rule.name.endswith(("_builtin", "_blastfoam"))
            is_customised = bool(self._list_explicit_resources(rule.name)) and not self._workflow.is_local(
                rule
            )
            if rule.name == "train" or (is_customised and not is_simulation):
                submission = self._create_submission(rule.name, self._expand_resources(rule.name))
                validate_submission(rule.name, submission, "cpu")

    def delete_manifests(self) -> None:
        """Keep those of active packs: a run for an early stage can end before a killed run's jobs."""
        results = self._campaign.results
        with suppress(StandoffError):
            packing.delete_manifests(results, status.find_active_packs(results))

    def prepare_batch(self, batch: Step) -> None:
        """Verify that the batch's jobs can run, before any is submitted, and write their manifests."""
        packs = self.get_packs(batch)
        # Include the cases' rule, so that it is not rejected only after the mesh check.
        for rule in sorted({self._get_rule_name("case"), *(pack.rule for pack in packs)}):
            resources = self._expand_resources(rule)
            rule_packs = [pack for pack in packs if pack.rule == rule]
            if rule.endswith("blastfoam"):
                solver: Any = self._campaign.solver
                cases = [run.case for pack in rule_packs for run in pack.runs]
                solver.run_preflight(count_ranks(resources, resources["_cores"]), cases, self._uses_slurm)
            if self._uses_slurm:
                device = self._campaign.config.solver.device if rule == "simulate_builtin" else "cpu"
                # The first pack holds the longest case.
                submission = self._create_submission(
                    rule, resources, rule_packs[0].runs if rule_packs else ()
                )
                validate_submission(rule, submission, device)
        for pack in packs:
            packing.write_manifest(self._campaign.results, [run.id for run in pack.runs])

    # Resources

    def _expand_resources(self, rule_name: str) -> dict[str, Any]:
        """Return the first attempt's resources, without those that depend on a job's wildcards or input."""
        rule = self._workflow.get_rule(rule_name)
        skipped = {
            name
            for name, resource in rule.resources.items()
            if resource.is_evaluable()
            and (resource.raw is None or any(word in str(resource.raw) for word in ("input", "wildcards")))
        }
        resources = rule.expand_resources({}, [], attempt=1, skip_evaluation=skipped)
        return {name: value for name, value in resources.items() if name not in skipped}

    def _list_explicit_resources(self, rule: str) -> Collection[str]:
        return set(self._workflow.resource_settings._parsed_overwrite_resources.get(rule, ()))

    def _create_job_submission(self, job: Any) -> Submission:
        pack = None if job.is_group() else self._packs.get(job.wildcards_dict.get("pack"))
        runs = self._campaign.filter_unfinished(pack.runs) if pack else []
        submission = self._create_submission(job.name, dict(job.resources.items()), runs)
        directories = [self._campaign.get_case_directory(run) for run in runs]
        submission.read_progress = lambda: sum(map(status.read_progress, directories))
        status.record_slurm_cluster(self._campaign.results, get_clusters(submission.resources))
        return submission

    def _create_submission(
        self, rule: str, resources: Mapping[str, Any], runs: Sequence[Run] = ()
    ) -> Submission:
        settings, costs = self._workflow.executor_settings, []
        for run in runs:
            with suppress(StandoffError):  # The job records this as the case's failure.
                costs.append(self._campaign.solver.estimate_cost(run.build_solver_case()))
        if rule not in self._limits:
            self._limits[rule] = query_limits(resources, settings)
        explicit_names = resources.keys() & self._list_explicit_resources(rule)
        worker_count = packing.count_workers(self._campaign.config.solver, resources["_cores"])
        allocation = plan_allocation(resources, explicit_names, costs, worker_count)
        # On nodes that are too small for the margin, the estimate itself may still fit.
        margin = 1 if allocation.memory_resource in explicit_names else MEMORY_MARGIN
        return Submission(resources, allocation, allocation.memory_mb // margin, self._limits[rule], settings)
