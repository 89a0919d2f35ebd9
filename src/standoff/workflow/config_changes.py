"""Detection of edits to a campaign's config, and the files that it names, since the last run."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from standoff.campaign.results import STAGE_OUTPUTS, Results, read_json, write_json
from standoff.errors import StandoffError

if TYPE_CHECKING:
    from standoff.config import Config

_STATE_FILE = "config_source.json"


def save_config_source(results: Results, config: "Config", path: Path, overrides: Sequence[str]) -> None:
    """Record the config's path, the `--config` arguments, and the size and mtime of each input file."""
    from standoff.campaign.keys import list_included_files

    sections = (config.structure, config.probes, config.panels, config.scenarios)
    files = [
        path,
        *list_included_files(config),
        *(section.file for section in sections if section and section.file),
    ]
    source = {
        "path": str(path),
        "overrides": list(overrides),
        "files": {str(file): _stat_file(file) for file in files},
    }
    write_json(results.get_state_path(_STATE_FILE), source)


def describe_config_change(results: Results) -> list[str]:
    """Return one line if the results are outdated. The config is parsed only if a file was modified."""
    source = read_json(results.get_state_path(_STATE_FILE))
    root = results.path.absolute().parent.parent
    modified = [name for name, stat in source.get("files", {}).items() if _stat_file(root / name) != stat]
    if not modified:
        return []
    from standoff.campaign.plan import Campaign
    from standoff.config import load_config, parse_overrides

    try:
        keys = Campaign(
            load_config(root / source["path"], parse_overrides(source["overrides"])), results
        ).keys
    except StandoffError as error:
        return [f"The config has changed since these results, and cannot be loaded: {error}"]
    saved_keys = read_json(results.settings_path)["keys"]
    if all(keys[stage] == saved_keys[stage] for stage in STAGE_OUTPUTS):
        return []
    return [
        f"The config has changed since these results ({', '.join(modified)}). "
        "`standoff run -n` lists the jobs that would update them."
    ]


def _stat_file(path: Path) -> list[int]:
    if not path.exists():
        return []
    stat = path.stat()
    return [stat.st_size, stat.st_mtime_ns]
