# ruff: noqa: F821 (Snakemake defines `snakemake`)
from standoff.workflow import jobs

jobs.wait_for_cases(snakemake)
