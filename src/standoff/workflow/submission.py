"""Submission of a job with sbatch. The preflight builds the same command, and adds --test-only."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

from snakemake.iocontainers import ResourceList
from snakemake_executor_plugin_slurm.submit_string import get_submit_command, safe_quote
from snakemake_executor_plugin_slurm.utils import set_gres_string
from snakemake_executor_plugin_slurm.validation import validate_slurm_extra
from snakemake_interface_common.exceptions import WorkflowError

from standoff.errors import StandoffError
from standoff.workflow import cluster
from standoff.workflow.allocation import Allocation, Limits, count_ranks


def get_clusters(resources: Mapping[str, Any]) -> str:
    return str(resources.get("cluster") or resources.get("clusters") or resources.get("slurm_cluster") or "")


def query_limits(resources: Mapping[str, Any], settings: Any) -> Limits:
    partitions, qos = resources.get("slurm_partition", ""), settings.qos or resources.get("qos", "")
    try:
        return Limits(
            cluster.query_time_limit(str(partitions), str(qos), get_clusters(resources)) or math.inf
        )
    except StandoffError:  # SLURM's reason for holding back or rejecting the job then reveals the limit.
        return Limits()


@dataclass
class Submission:
    """`settings` are the executor plugin's, and `parameters` those of its `get_submit_command`.

    The memory is never capped below `min_memory_mb`. `read_progress` sums the cases' completed fractions.
    """

    resources: Mapping[str, Any]
    allocation: Allocation
    min_memory_mb: int
    limits: Limits
    settings: Any
    parameters: dict[str, Any] = field(default_factory=dict)
    script: str = "true"
    read_progress: Callable[[], float] = lambda: 0.0

    def build_command(self, *options: str) -> str:
        resources = self.allocation.apply_to(self.resources)
        if count_ranks(resources, 1) == 1:
            resources.pop("mpi", None)
        job = SimpleNamespace(resources=ResourceList(fromdict=resources), threads=resources["_cores"])
        account = str(resources.get("slurm_account", "")).replace(",", " ").split()
        partition = resources.get("slurm_partition")
        parameters = {
            "run_uuid": "standoff",
            "slurm_logfile": "/dev/null",
            "comment_str": "preflight",
            "workdir": None,
            "account": f"-A {safe_quote(account[0])}" if account else "",
            "partition": f"-p {safe_quote(partition)}" if partition else "",
        } | self.parameters
        excluded_nodes = (self.settings.exclude_failed_nodes or "").replace(",", " ").split()
        try:
            validate_slurm_extra(job)
            command = get_submit_command(job, parameters, self.settings, excluded_nodes)
            return " ".join([command, set_gres_string(job), *options])
        except WorkflowError as error:
            raise StandoffError(str(error)) from None

    def reduce_limits(self, reason: str) -> bool:
        return self.limits.reduce_below(self.allocation, self.min_memory_mb, reason)

    def run_sbatch(self, *options: str) -> str:
        """Return sbatch's output, after reducing the allocation until it is within SLURM's limits."""
        requested, max_memory_mb = self.allocation, self.limits.memory_mb
        while True:
            self.allocation = self.limits.cap_allocation(requested, self.min_memory_mb)
            try:
                # The command is for a shell, since slurm_extra is.
                command = self.build_command(*options)
                return cluster.run_command("sh", "-c", command, stdin=f"#!/bin/sh\n{self.script}\n")
            except StandoffError as error:
                if not self.reduce_limits(str(error)):
                    # "Node configuration is not available" may have another cause than memory.
                    self.allocation, self.limits.memory_mb = requested, max_memory_mb
                    raise


def validate_submission(rule: str, submission: Submission, device: str) -> None:
    """Raise StandoffError unless SLURM would accept the job, now or once the queue has room."""
    resources = submission.resources
    if device == "cuda" and not any(map(resources.get, ("gpu", "gpu_model", "gres", "slurm_extra"))):
        raise StandoffError(
            f"solver.device is cuda, but {rule} requests no GPU. "
            f"Set its `gpu` or `gres` in {cluster.PROFILE}."
        )
    try:
        submission.build_command()
    except StandoffError as error:
        raise StandoffError(f"{cluster.PROFILE}: the resources of {rule} are invalid. {error}") from None
    try:
        submission.run_sbatch("--test-only")
    except StandoffError as error:
        if cluster.SUBMIT_LIMIT_REACHED.search(str(error)):
            return
        options = " ".join(submission.build_command().partition("--comment preflight")[2].split())
        raise StandoffError(
            f"SLURM would reject the jobs of {rule} ({options}): {error}\n"
            f"Change them in {cluster.PROFILE}. The partitions are {cluster.describe_partitions()}."
        ) from None
