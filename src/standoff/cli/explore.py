"""standoff explore"""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from standoff.cli._model_options import AllowFailedMesh
from standoff.cli._unit_options import Units
from standoff.unit_system import UnitSystem


def explore(
    model: Annotated[Path, typer.Argument(help="A campaign's model.h5.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 selects any free port.")] = 0,
    open_browser: Annotated[bool, typer.Option("--open", help="Also open the page in a browser.")] = False,
    allow_failed_mesh: AllowFailedMesh = False,
    units: Units = UnitSystem.SI,
) -> None:
    """Serve a page, on localhost only, that shows the loads as the source is moved."""
    from standoff.report.explorer import Explorer

    with Explorer(model, port, allow_failed_mesh, units) as server:
        typer.echo(f"Open {server.url} in a browser. Ctrl-C stops the server.")
        if open_browser:
            typer.launch(server.url)
        with suppress(KeyboardInterrupt):
            server.serve_forever()
