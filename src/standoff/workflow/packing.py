"""Packs: the cases that share one job, and so one process start, kernel load and wait in the queue.

A pack of one case has that case's id. Any other has a manifest, which its job reads and locks.
"""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from standoff.campaign import locks
from standoff.campaign.results import Results, compute_digest, read_json, write_json

if TYPE_CHECKING:
    from standoff.config import SolverSettings

# In estimated seconds. A pack lasts long enough to amortise its job's overhead: about 2 s locally, and 8 to
# 50 s under SLURM. The maximum keeps it short for the backfill scheduler.
MIN_PACK_S, CLUSTER_PACK_S, MAX_PACK_S = 60, 300, 900


def count_workers(solver: "SolverSettings", threads: int) -> int:
    """Return the number of cases that a job runs at once. On a GPU, a case needs only one thread."""
    return threads if solver.name == "builtin" and solver.device != "cpu" else 1


def plan_packs(
    seconds: Sequence[float], slot_count: int, on_cluster: bool, worker_count: int = 1, pack_size: int = 0
) -> list[list[int]]:
    """Partition the indices of `seconds` for `slot_count` concurrent jobs, longest cases first.

    Each pack takes half of a slot's part of the remaining work (guided self-scheduling), so that the slots
    finish together. It has at least `worker_count` cases, unless `pack_size` fixes the number.
    """
    remaining_s = sum(seconds) / worker_count
    min_s = MIN_PACK_S if on_cluster else min(MIN_PACK_S, remaining_s / slot_count)
    packs: list[list[int]] = []
    budget_s = 0.0
    for index in sorted(range(len(seconds)), key=lambda index: -seconds[index]):
        case_s = seconds[index] / worker_count
        size = len(packs[-1]) if packs else math.inf
        if size >= pack_size if pack_size else size >= worker_count and budget_s < case_s / 2:
            packs.append([])
            # A cluster may run as few as two jobs at once, so its last packs also become shorter.
            cluster_s = min(CLUSTER_PACK_S, remaining_s / 4) if on_cluster else 0
            budget_s = min(max(remaining_s / (2 * slot_count), min_s, cluster_s), MAX_PACK_S)
        packs[-1].append(index)
        budget_s -= case_s
        remaining_s -= case_s
    return packs


def compute_pack_id(case_ids: Sequence[str]) -> str:
    return case_ids[0] if len(case_ids) == 1 else compute_digest(case_ids)


def _get_manifest_path(results: Results, pack_id: str) -> Path:
    return results.get_state_path(f"packs/{pack_id}.json")


def get_lock_path(results: Results, pack_id: str) -> Path:
    return results.get_state_path(f"packs/{pack_id}.lock")


def write_manifest(results: Results, case_ids: Sequence[str]) -> None:
    if len(case_ids) > 1:
        write_json(_get_manifest_path(results, compute_pack_id(case_ids)), {"cases": case_ids})


def read_case_ids(results: Results, pack_id: str) -> list[str]:
    return list(read_json(_get_manifest_path(results, pack_id)).get("cases", [pack_id]))


def list_running_packs(results: Results) -> list[str]:
    return [path.stem for path in results.get_state_path("packs").glob("*.lock") if locks.is_held(path)]


def delete_manifests(results: Results, retained_ids: Iterable[str]) -> None:
    retained_ids = set(retained_ids)
    for path in results.get_state_path("packs").glob("*"):
        if path.stem not in retained_ids:
            path.unlink(missing_ok=True)
