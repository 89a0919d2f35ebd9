from pathlib import Path

import pytest

from standoff.config import load_config
from standoff.geometry import build_structure


@pytest.fixture
def build_mesh(tmp_path):
    """Builds a structure from a path, from file content or from a meshio mesh."""

    def build_mesh(source, suffix=".stl", ground=True, **settings):
        path = source if isinstance(source, Path) else tmp_path / f"mesh{suffix}"
        if isinstance(source, bytes):
            path.write_bytes(source)
        elif source is not path:
            source.write(path)
        return build_structure(load_config(None, {"structure": {"file": path, **settings}, "ground": ground}))

    return build_mesh
