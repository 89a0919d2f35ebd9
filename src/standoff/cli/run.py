"""standoff run"""

import typer

CONTEXT_SETTINGS = {"allow_extra_args": True, "ignore_unknown_options": True}


def run(context: typer.Context) -> None:
    """Run or resume the campaign in this directory.

    Arguments go to Snakemake: a stage, -n for a dry run, --profile slurm, --configfile FILE and so on.
    All cores are used by default.
    """
    from standoff.workflow.runner import run_snakemake

    run_snakemake(context.args)
