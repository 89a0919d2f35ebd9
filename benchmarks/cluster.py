"""The fraction of a campaign's wall time that is not spent inside a case.

    slurm/one-node.sh python benchmarks/cluster.py     1,000 cases of about a second, under SLURM
    python benchmarks/cluster.py --local --count 40    the same without SLURM

`--cases-per-job 1` turns packing off. A case's time runs from the creation of its lock to the last write of
its record. The rest of each core's wall time is overhead: the controller, the queue, the jobs' starts,
polling, and idling at the end. A job's first case also loads the kernels, so it counts as the median.
"""

import argparse
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from standoff.campaign.results import Results

CONFIG = """
name: bench
structure:
  parts:
    - box: {{min: [-2, -2, 0], max: [2, 2, 3]}}
probes: {{count: 1}}
scenarios: {{count: {count}, mass_kg: 400, distance_m: [24, 28], speed_m_s: 0, elevation_deg: [0, 1]}}
solver: {{resolution: 0.6, surface_points: 0}}
mesh_check: {{skip: true}}
"""
STANDOFF = (sys.executable, "-m", "standoff.cli")


def read_case_seconds(results: Results) -> list[list[float]]:
    """Return each worker process's case times, in the order in which it ran them."""
    intervals: dict[str, list[tuple[float, float]]] = {}
    for path in (results / "cases").iterdir():
        case = results.get_case_directory(path.name)
        worker = re.findall("Started on .*", results.get_log_path(path.name).read_text())[-1]
        intervals.setdefault(worker, []).append((case.lock.stat().st_mtime, case.record.stat().st_mtime))
    return [[end - start for start, end in sorted(pairs)] for pairs in intervals.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--cases-per-job", type=int, default=0)
    parser.add_argument("--local", action="store_true")
    arguments = parser.parse_args()
    options = [] if arguments.local else ["--profile", "slurm"]
    if arguments.cases_per_job:
        options += ["--set-resources", f"simulate_builtin:cases_per_job={arguments.cases_per_job}"]
    core_count = int(
        os.cpu_count() or 1 if arguments.local else subprocess.getoutput("sinfo -h -o %C").split("/")[-1]
    )
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        subprocess.run([*STANDOFF, "init", "."], check=True, stdout=subprocess.DEVNULL)
        for count, name in ((1, "warmup"), (arguments.count, "bench")):  # The first run compiles the kernels.
            Path("config/config.yaml").write_text(CONFIG.format(count=count).replace("bench", name))
            start_time, start_cpu_s = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            process = subprocess.run([*STANDOFF, "run", "simulate", *options], capture_output=True, text=True)
            if process.returncode:
                sys.exit(process.stderr)
        wall_s = time.monotonic() - start_time
        cpu_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start_cpu_s
        workers = read_case_seconds(Results(Path("results/bench")))
    later_s = [seconds for worker in workers for seconds in worker[1:]]
    case_s = sum(later_s) + len(workers) * statistics.median(later_s) if later_s else sum(map(sum, workers))
    print(f"{sum(map(len, workers)):,} cases in {len(workers)} jobs on {core_count} cores: {wall_s:.0f} s")
    print(
        f"Inside cases: {case_s:.0f} s. Overhead: {1 - case_s / (core_count * wall_s):.1%} of the wall time"
    )
    print(
        f"CPU time of the controller{' and its jobs' if arguments.local else ''}: {cpu_s:.1f} s", flush=True
    )
    if not arguments.local:
        subprocess.run(["sacct", "--format=JobID,State,Elapsed,ReqMem,Timelimit", "-X"], check=False)


if __name__ == "__main__":
    main()
