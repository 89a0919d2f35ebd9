"""The time and memory that a SLURM job requests, at first and after a failure."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from standoff.solvers import Cost
from standoff.workflow import cluster

# For a rule without a cost estimate.
DEFAULT_MINUTES, DEFAULT_MB_PER_CPU = 60, 2000
# Factors on an estimate, and additions for Snakemake's start, compilation and meshing.
TIME_MARGIN, MEMORY_MARGIN = 3, 2
STARTUP_MINUTES, STARTUP_MB = 10, 1000
SPEEDUP_EXPONENT = 0.8  # n cores are assumed to be n**0.8 times as fast as one
GROWTH_FACTOR, REDUCTION_FACTOR = 2, 0.75


def count_ranks(resources: Any, threads: int) -> int:
    """Return the MPI task count on a cluster, and otherwise `threads`."""
    task_count = resources.get("tasks_per_node", 0) * resources.get("nodes", 1)
    return int(resources.get("tasks") or task_count or threads)


@dataclass(frozen=True)
class Allocation:
    """`memory_resource` is mem_mb (for each node) or mem_mb_per_cpu."""

    minutes: int
    memory_mb: int
    memory_resource: str

    def __str__(self) -> str:
        unit = "CPU" if self.memory_resource == "mem_mb_per_cpu" else "node"
        return f"{self.minutes} min and {self.memory_mb:,} MB a {unit}"

    def grow_after(self, state: str, previous: "Allocation") -> Self:
        """Return the allocation for the retry of a job that requested `previous`, and ended in `state`."""
        # A job that is killed for its memory ends as FAILED without cgroups, or if an MPI rank is killed.
        memory_factor = GROWTH_FACTOR if state in ("OUT_OF_MEMORY", "FAILED") else 1
        return replace(
            self,
            minutes=max(self.minutes, previous.minutes * (GROWTH_FACTOR if state == "TIMEOUT" else 1)),
            memory_mb=max(self.memory_mb, previous.memory_mb * memory_factor),
        )

    def apply_to(self, resources: Mapping[str, Any]) -> dict[str, Any]:
        others = {name: value for name, value in resources.items() if not name.startswith("mem")}
        return others | {"runtime": self.minutes, self.memory_resource: self.memory_mb}


def plan_allocation(
    resources: Mapping[str, Any],
    explicit_names: Collection[str],
    costs: Sequence[Cost],
    worker_count: int = 1,
) -> Allocation:
    """Derive the allocation from `costs`, of which `worker_count` run at once.

    The `resources` in `explicit_names`, which the user set for this rule, replace the derived values. The
    others come from default-resources, and are lower bounds.
    """
    threads, task_count = resources["_cores"], count_ranks(resources, 1)
    cpu_count = threads * task_count
    minutes: float = resources.get("runtime") or DEFAULT_MINUTES
    total_mb: float = cpu_count * (resources.get("mem_mb_per_cpu") or DEFAULT_MB_PER_CPU)
    if costs:
        seconds = [cost.core_seconds for cost in costs]
        elapsed_s = (
            max(sum(seconds) / worker_count, *seconds) / (cpu_count / worker_count) ** SPEEDUP_EXPONENT
        )
        minutes = max(resources.get("runtime", 0), STARTUP_MINUTES + TIME_MARGIN * elapsed_s / 60)
        peak_mb = sum(sorted(cost.memory_bytes for cost in costs)[-worker_count:]) / 1e6
        total_mb = max(
            cpu_count * resources.get("mem_mb_per_cpu", 0), task_count * STARTUP_MB + MEMORY_MARGIN * peak_mb
        )
    minutes = resources["runtime"] if "runtime" in explicit_names else math.ceil(minutes)
    for name in ("mem_mb", "mem_mb_per_cpu"):
        if name in explicit_names:
            return Allocation(int(minutes), resources[name], name)
    total_mb = max(total_mb, resources.get("mem_mb", 0))
    if task_count > 1:
        return Allocation(int(minutes), math.ceil(total_mb / cpu_count), "mem_mb_per_cpu")
    return Allocation(int(minutes), math.ceil(total_mb), "mem_mb")


@dataclass
class Limits:
    """The largest allocation that SLURM may grant to a rule's jobs."""

    minutes: float = math.inf
    memory_mb: float = math.inf

    def cap_allocation(self, allocation: Allocation, min_memory_mb: int) -> Allocation:
        return replace(
            allocation,
            minutes=int(min(allocation.minutes, self.minutes)),
            memory_mb=int(max(min_memory_mb, min(allocation.memory_mb, self.memory_mb))),
        )

    def reduce_below(self, allocation: Allocation, min_memory_mb: int, reason: str) -> bool:
        """Lower the limit that `reason` names below `allocation`. Return False if that cannot help.

        This covers the limits that are not queried: those of associations and of default and partition QOSs.
        """
        if cluster.TIME_LIMIT_EXCEEDED.search(reason) and allocation.minutes > 1:
            self.minutes = min(self.minutes, REDUCTION_FACTOR * allocation.minutes)
        elif cluster.MEMORY_LIMIT_EXCEEDED.search(reason) and allocation.memory_mb > min_memory_mb:
            self.memory_mb = min(self.memory_mb, REDUCTION_FACTOR * allocation.memory_mb)
        else:
            return False
        return True
