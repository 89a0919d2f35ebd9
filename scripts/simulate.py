# ruff: noqa: F821 (Snakemake defines `snakemake`)
from standoff.workflow import jobs

jobs.run_simulations(snakemake)
