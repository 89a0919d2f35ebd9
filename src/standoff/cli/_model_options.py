"""Options and output that `predict`, `sweep` and `envelope` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from standoff.cli._table_options import validate_output_path
from standoff.errors import StandoffError
from standoff.unit_system import UnitSystem

if TYPE_CHECKING:
    from standoff.geometry import Probes
    from standoff.prediction import CampaignModel

DIGITS = 6

Model = Annotated[Path, typer.Argument(help="A trained model (HDF5).")]
Points = Annotated[
    Path | None,
    typer.Option(
        help="A table of points on the surface (x, y, z, and optionally name). Default: the probes."
    ),
]
AllowFailedMesh = Annotated[
    bool,
    typer.Option("--allow-failed-mesh", help="Use a model whose mesh check failed. Outputs carry its bias."),
]


def validate_output_against_inputs(output: Path, *input_paths: Path | None) -> None:
    for path in input_paths:
        if path is not None and path.exists():
            validate_output_path(path, output)


def reject_table_units(model: Path, units: UnitSystem) -> None:
    if units is not UnitSystem.SI:
        raise StandoffError(f"{model}: was fitted to a table, so it keeps that table's units. Omit --units.")


def print_model_errors(model: "CampaignModel", probes: "Probes") -> None:
    typer.echo(model.describe_mesh_error())
    if model.get_query_points(probes).interval_scale is not None and model.unseen_point_scores:
        peak, impulse = model.unseen_point_scores["peak_kpa"], model.unseen_point_scores["impulse_pa_s"]
        typer.echo(
            f"At surface points that it was not trained on, the model's mean error is {peak['mape']:.1%} for "
            f"the peak and {impulse['mape']:.1%} for the impulse. The intervals include that error."
        )
