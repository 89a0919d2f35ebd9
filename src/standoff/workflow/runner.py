"""Starting Snakemake for `standoff run`."""

import logging
import sys
from itertools import pairwise
from pathlib import Path

from standoff.errors import StandoffError


def run_snakemake(arguments: list[str]) -> None:
    """Run Snakemake in this process, so that the caller's Ctrl-C handler covers its start, and exit."""
    options = {argument.partition("=")[0] for argument in arguments}
    if not Path("Snakefile").exists() and options.isdisjoint({"-s", "--snakefile"}):
        raise StandoffError(
            "This is not a campaign directory: it has no Snakefile. Make one with `standoff init DIR`."
        )
    for option, value in pairwise(arguments):
        if option == "--configfile":
            _validate_config_file(Path(value))
    # On a cluster, --cores would cap the total over all nodes.
    is_local = options.isdisjoint({"--profile", "--executor", "-e", "--jobs", "-j"})
    from snakemake.cli import main

    logging.raiseExceptions = False  # No traceback for each log record on a full disk.
    sys.argv = ["snakemake", "--quiet=rules", *(["--cores", "all"] if is_local else []), *arguments]
    main()


def _validate_config_file(path: Path) -> None:
    """Snakemake parses the file first, and its errors name neither the line nor the encoding."""
    from standoff.config.yaml_file import read_yaml

    read_yaml(path)
    try:
        path.read_text("utf-8")
    except UnicodeDecodeError:
        raise StandoffError(
            f"{path}: Snakemake reads --configfile as UTF-8. Save it in that encoding."
        ) from None
