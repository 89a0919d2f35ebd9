"""Everything that depends on Snakemake or SLURM."""
