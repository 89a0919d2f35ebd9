"""Run the campaign in the working directory while injecting faults, and write observations.json.

    inject_faults.py local|slurm    kills the controller, cancels jobs, truncates a checkpoint, fails a case
    inject_faults.py two-nodes      cancels, pre-empts and times out jobs, exceeds memory, powers a node off

This is a script, so that it can run inside the test clusters.
"""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

from standoff.campaign.plan import Campaign
from standoff.campaign.results import Results
from standoff.config import load_config
from standoff.workflow import cluster, packing, status

MODE = sys.argv[1]
SLURM_OPTIONS = ["--profile", "slurm", "--slurm-init-seconds-before-status-checks", "1"]
results = Results(Path("results/tiny"))
cases = [run.id for run in Campaign(load_config("config/config.yaml"), results).create_runs(0.3)]


def start_workflow(log, *options):
    executor = ["--cores", "3"] if MODE == "local" else SLURM_OPTIONS
    with open(log, "w") as output:
        return subprocess.Popen(
            [sys.executable, "-m", "snakemake", "extract", *executor, *options], stdout=output, stderr=output
        )


def wait_until(condition):
    deadline = time.monotonic() + 400
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"Timed out at line {condition.__code__.co_firstlineno}")
        time.sleep(0.02)


def get_checkpoint_path(case):
    return results.get_case_directory(case).path / "checkpoint.npz"


def find_checkpointed_worker(case):
    """Return the process that holds the case's lock, by its id in this namespace."""
    directory = results.get_case_directory(case)
    if get_checkpoint_path(case).is_file() and not directory.finished:
        pattern = rf"FLOCK +ADVISORY +WRITE +(\d+) \w+:\w+:{directory.lock.stat().st_ino} "
        if match := re.search(pattern, Path("/proc/locks").read_text()):
            return int(match[1])
    return None


def find_job(case):
    packs = status.find_active_packs(results)
    return next((job for pack, job in packs.items() if case in packing.read_case_ids(results, pack)), None)


def read_status():
    return subprocess.check_output([sys.executable, "-m", "standoff.cli", "status"], text=True)


def inject_controller_faults():
    options = ["--retries", "0", "--set-resources", "simulate_builtin:cases_per_job=2"]
    failing, suspended_pids = cases[0], {}

    def suspend_workers():
        if controller.poll() is not None:
            sys.exit(Path("first.log").read_text())
        for case in set(cases) - set(suspended_pids):
            if pid := find_checkpointed_worker(case):
                suspended_pids[case] = pid
                os.kill(pid, signal.SIGSTOP)
        return len(suspended_pids) == 3

    def cancel_job(case):
        if MODE == "slurm":
            os.kill(suspended_pids[case], signal.SIGTERM)  # Pending until SIGCONT, so the case cannot finish.
            cluster.run_command("scancel", find_job(case).id)
        else:
            parent = re.search(r"PPid:\s+(\d+)", Path(f"/proc/{suspended_pids[case]}/status").read_text())[1]
            os.kill(int(parent), signal.SIGTERM)
            os.kill(suspended_pids[case], signal.SIGTERM)
            os.kill(suspended_pids[case], signal.SIGCONT)
        wait_until(lambda: not status.find_active_cases(results, [case]))

    get_checkpoint_path(failing).mkdir(parents=True)  # The solver can't open this.
    controller = start_workflow("first.log", *options)
    wait_until(suspend_workers)
    controller.kill()
    controller.wait()
    # The last pack survives, with a case that it has not started.
    cancelled, truncated, survivor = sorted(suspended_pids, key=cases.index)
    cancel_job(cancelled)
    cancel_job(truncated)
    get_checkpoint_path(truncated).write_bytes(get_checkpoint_path(truncated).read_bytes()[:1000])
    observations = {
        "cancelled": cancelled,
        "truncated": truncated,
        "failing": failing,
        "killed": read_status(),
    }

    controller = start_workflow("second.log", *options)
    wait_until(lambda: "are waited for" in Path("second.log").read_text() or controller.poll() is not None)
    os.kill(suspended_pids[survivor], signal.SIGCONT)
    observations |= {"second_exit": controller.wait(), "failed": read_status()}

    get_checkpoint_path(failing).rmdir()
    return observations | {"third_exit": start_workflow("third.log", *options).wait()}


def inject_cluster_faults():
    """Each fault hits a job whose worker is suspended just after a checkpoint."""
    undersized, seen_pids, blocking_pids = cases[0], set(), []
    faults = {
        "node1": ["scontrol update jobid={job} endtime=now+2", "scancel {job}"],
        "node2": [
            "sbatch --partition=urgent --qos=unlimited --nodelist=node2 --exclusive --wrap=true",
            "kill -KILL $(cat /etc/slurm/cluster/node2.init)",
        ],
    }

    def inject_next_fault():
        if controller.poll() is not None:
            sys.exit(f"These faults were not injected: {faults}\n{Path('first.log').read_text()}")
        for case in set(cases) - {undersized}:
            if (pid := find_checkpointed_worker(case)) and pid not in seen_pids:
                seen_pids.add(pid)
                queued = find_job(case)
                if not queued or queued.state != "RUNNING":  # The fault of another job has hit it too.
                    continue
                os.kill(pid, signal.SIGSTOP)
                job = queued.id
                node = cluster.run_command("squeue", "--noheader", f"--jobs={job}", "--format=%N").strip()
                if faults[node]:
                    cluster.run_command("sh", "-c", faults[node].pop(0).format(job=job))
                    if (
                        node == "node2" and faults[node]
                    ):  # So that the power stays on until the job has ended.
                        wait_until(lambda job=job: cluster.query_final_state(job, "") == "PREEMPTED")
                elif not any(faults.values()) or node == "node2":
                    os.kill(pid, signal.SIGCONT)
                else:  # Keep node1 occupied, so that the next job goes to node2.
                    blocking_pids.append(pid)
        return not any(faults.values())

    resources = ["cases_per_job=1", "runtime=45", f"mem_mb=250 if wildcards.pack == '{undersized}' else 1500"]
    controller = start_workflow("first.log", "--set-resources", *(f"simulate_builtin:{r}" for r in resources))
    wait_until(inject_next_fault)
    for pid in blocking_pids:
        os.kill(pid, signal.SIGCONT)
    wait_until(lambda: controller.poll() is not None)
    accounting = cluster.run_command("sacct", "-nXPD", "--format=State,TimelimitRaw,ReqMem")
    return {"exit": controller.returncode, "jobs": [row.split("|") for row in accounting.splitlines()]}


inject_faults = inject_cluster_faults if MODE == "two-nodes" else inject_controller_faults
Path("observations.json").write_text(json.dumps(inject_faults()))
