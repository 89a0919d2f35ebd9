"""The values that determine a blastFoam result. Stored cases depend on these keys: never rename one."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from standoff.config.blastfoam import BlastFoamSettings
from standoff.physics.materials import AFTERBURN
from standoff.solvers.blastfoam import templates

# Increment when a change to the layout or the charge alters results.
REVISION = 1

# Comments that contain `{` may hold Jinja expressions, and count as code.
_DICTIONARY_COMMENT_PATTERN = re.compile(
    r'(\{\{.*?\}\}|\{%.*?%\}|"[^"\n]*")|\{#(?![-+]).*?(?<![-+])#\}|(?<!\S)//[^\n{]*$|(?<!\S)/\*[^{]*?\*/',
    re.DOTALL | re.MULTILINE,
)
_SCRIPT_COMMENT_PATTERN = re.compile(r"^[ \t]*#(?!!)[^\n{]*$", re.MULTILINE)


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def hash_template_code(text: str) -> str:
    """Hash a template without its comments, blank lines and trailing whitespace."""
    if text.startswith("#!"):
        code = _SCRIPT_COMMENT_PATTERN.sub("", text)
    else:
        code = _DICTIONARY_COMMENT_PATTERN.sub(lambda match: match[1] or "", text)
    return _hash_text("\n".join(line.rstrip() for line in code.splitlines() if line.strip()))


def _hash_templates(user_directory: Path | None) -> str:
    """Hash user templates verbatim, and default templates by their entry in template-identities.json.

    That file maps the code hash of a default template to the fixed text that represents it. A default
    template without an entry, which is one with changed code, is represented by its code hash.
    """
    fixed_texts = json.loads(templates.DEFAULT_DIRECTORY.with_name("template-identities.json").read_bytes())
    texts = {}
    for name, path in templates.find_templates(user_directory).items():
        texts[name] = templates.read_template(path)
        if path == templates.DEFAULT_DIRECTORY / name:
            code_hash = hash_template_code(texts[name])
            texts[name] = fixed_texts.get(name, {}).get(code_hash, code_hash)
    return _hash_text(repr(texts))


def serialize_identity(settings: BlastFoamSettings) -> dict[str, Any]:
    mesh, amr, schemes = settings.mesh, settings.amr, settings.schemes
    return {
        "version": settings.version,
        "mesh": {
            "scale_mass_kg": mesh.scale_mass_kg,
            "free_field": mesh.free_field,
            "surface_level": mesh.surface_level,
            "cells_between_levels": mesh.cells_between_levels,
            "snap": mesh.snap,
            "charge_cells_per_radius": mesh.charge_cells_per_radius,
            "charge_extra_levels": mesh.charge_extra_levels,
            "scaled_margin": mesh.scaled_margin,
        },
        "amr": {
            "levels": amr.levels,
            "threshold": amr.threshold,
            "buffer_layers": amr.buffer_layers,
            "interval": amr.interval,
            "scaled_margin": amr.scaled_margin,
        },
        "schemes": {
            "flux": schemes.flux,
            "limiter": schemes.limiter,
            "air_limiter": schemes.air_limiter,
            "velocity_limiter": schemes.velocity_limiter,
            "time": schemes.time,
            "courant": schemes.courant,
        },
        "sample_every": settings.sample_every,
        "templates": _hash_templates(settings.templates),
        "revision": REVISION,
        "afterburn": [AFTERBURN.energy_j_kg, AFTERBURN.scaled_duration_s],
    }
