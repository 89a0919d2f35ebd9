"""What the workflow itself costs, on a small and a ten times larger campaign.

    python benchmarks/workflow.py

One real case is simulated, with the default structure, 200 probes and 1,000 surface points. Its result then
stands in for every case, since collecting does not depend on the values. The dry run is set beside a bare
Snakefile with a job for each case, and collection beside reading and writing the same bytes.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from standoff.campaign import simulation
from standoff.campaign.plan import Campaign
from standoff.campaign.results import Results
from standoff.config import load_config
from standoff.workflow.controller import Controller

STANDOFF = (sys.executable, "-m", "standoff.cli")
SNAKEMAKE = (sys.executable, "-m", "snakemake")
CONFIG = Path("config/config.yaml")
BARE = """
rule all:
    input: expand("out/{{n}}", n=range({count}))
rule one:
    output: "out/{{n}}"
    shell: "touch {{output}}"
"""
COLLECT = """
from standoff.campaign import plan, stages
stages.extract_dataset(plan.Campaign.from_directory("results/bench"))
"""
# A process counts its parent's memory in its own peak, so each command is started from a small one.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3)
"""


def measure_command(label: str, *command: str | Path) -> None:
    started = time.perf_counter()
    cpu, memory = map(
        float, subprocess.check_output([sys.executable, "-S", "-c", LAUNCHER, *command]).split()
    )
    print(f"{label:48} {time.perf_counter() - started:7.2f} s {cpu:7.2f} CPU-s {memory:6.0f} MB", flush=True)


def configure_campaign(count: int, resolution: float) -> Campaign:
    CONFIG.write_text(
        f"name: bench\nstructure: default\nscenarios: {{count: {count}}}\n"
        f"solver: {{resolution: {resolution}}}\nmesh_check: {{skip: true}}\n"
    )
    return Campaign(load_config(CONFIG), Results(Path("results/bench")))


def publish_plan(campaign: Campaign) -> None:
    controller = Controller(campaign, lambda text: None)
    controller.acquire_lock()
    controller.plan_next_step("cases")
    controller.release_lock()


def measure_dry_runs(resolution: float) -> None:
    for count in (1_000, 10_000):
        campaign = configure_campaign(count, resolution)
        measure_command(f"Dry run, {count:,} scenarios", *SNAKEMAKE, "-n")
        Path("bare.smk").write_text(BARE.format(count=count))
        measure_command(f"  bare Snakefile, {count:,} jobs", *SNAKEMAKE, "-n", "-s", "bare.smk")
        publish_plan(campaign)
        measure_command(f"standoff status, {count:,} waiting", *STANDOFF, "status")


def measure_collection(resolution: float) -> None:
    campaign = configure_campaign(1, resolution)
    first = campaign.create_runs(resolution)[0]
    result = campaign.get_case_directory(first).result
    simulation.simulate_case(first, campaign.get_case_directory(first), campaign.solver, campaign.config)
    print(f"One case's result: {result.stat().st_size / 1e6:.1f} MB")
    for count in (120, 1_200):
        campaign = configure_campaign(count, resolution)
        for run in campaign.filter_unfinished(campaign.create_runs(resolution)):
            campaign.get_case_directory(run).path.mkdir()
            os.link(result, campaign.get_case_directory(run).result)
        publish_plan(campaign)
        measure_command(f"Collect {count:,} cases", sys.executable, "-c", COLLECT)
        dataset = campaign.results / "dataset.h5"
        measure_command(
            f"  copy the dataset, {dataset.stat().st_size / 1e6:.0f} MB",
            "dd",
            f"if={dataset}",
            "of=copy",
            "bs=1M",
        )
        measure_command("  the same through `snakemake extract`", *SNAKEMAKE, "extract", "-c1", "--force")
        measure_command("  and again, with nothing to do", *SNAKEMAKE, "extract", "-c1")
        measure_command(f"standoff status, {count:,} done", *STANDOFF, "status")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resolution", type=float, default=0.04, help="sets the length of the histories")
    resolution = parser.parse_args().resolution
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        subprocess.run([*STANDOFF, "init", "."], check=True, stdout=subprocess.DEVNULL)
        measure_command("standoff --help", *STANDOFF, "--help")
        measure_command(
            "A job's start, up to the solver",
            sys.executable,
            "-c",
            "import snakemake.iocontainers, snakemake.logging, standoff.workflow.jobs",
        )
        measure_dry_runs(resolution)
        shutil.rmtree("results")
        measure_collection(resolution)


if __name__ == "__main__":
    main()
