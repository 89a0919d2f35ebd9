import numpy as np
import pytest
from PIL import Image

from standoff.config import load_config
from standoff.geometry import build_structure, sample_surface_probes
from standoff.report import write_comparison_figure, write_mesh_check_figure
from standoff.report.figures import accuracy, mesh
from standoff.report.formatting import format_number, format_percent, format_range
from standoff.report.surface_mesh import build_surface_mesh
from standoff.storage import read_dataset
from standoff.storage.mesh_verdict import MeshVerdict


def test_preview_command_reports_dimensions_and_writes_image(run_command, tmp_path):
    config = tmp_path / "wall.yaml"
    config.write_text(
        "structure: {parts: [{box: {min: [0, 0, 0], max: [12, 0.2, 3]}}]}\nscenarios: {count: 1}"
    )
    status, output = run_command("preview", config, "-o", tmp_path / "wall.png")
    assert status == 0
    assert "12 \N{MULTIPLICATION SIGN} 0.2 \N{MULTIPLICATION SIGN} 3 m, 200 probes, 1 source" in output
    assert Image.open(tmp_path / "wall.png").width > 1000
    status, output = run_command("preview", config, "-o", config)
    assert status == 1
    assert "must end in .png" in output


def test_compute_weights_thin_wall_uses_only_same_face_probes():
    wall = build_structure(
        load_config(None, {"structure.parts": [{"box": {"min": [0, 0, 0], "max": [12, 0.2, 3]}}]})
    )
    surface_mesh, probes = build_surface_mesh(wall), sample_surface_probes(wall, 100)
    neighbours, weights = surface_mesh.compute_weights(probes.points, probes.normals)
    lit = (weights * (probes.normals[neighbours, 1] > 0.9)).sum(axis=1)
    front = surface_mesh.normals[:, 1] > 0.9
    np.testing.assert_allclose(lit[front], weights[front].sum(axis=1))
    assert lit[front].all()
    assert not lit[~front].any()
    assert not surface_mesh.compute_weights(probes.points, 0 * probes.normals)[1].any()


def test_plot_mesh_study_centres_tolerance_band_on_reference(campaign):
    figure = mesh.plot_mesh_study(read_dataset(campaign / "dataset.h5").mesh_verdict)
    peaks, errors = figure.axes[0], figure.axes[2]
    reference, band = peaks.lines[0].get_ydata(), peaks.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((0.9 * reference.min(), 1.1 * reference.max()))
    np.testing.assert_allclose(errors.lines[1].get_ydata(), -4, atol=0.01)


def test_stage_figures_with_missing_values_are_written(tmp_path):
    write_mesh_check_figure(tmp_path / "mesh.png", MeshVerdict("unchecked", 0.1, 0.1, "kingery-bulmash"))
    table = tmp_path / "comparison.csv"
    table.write_text(
        "model,role,quantity,rmse,mape,r2,picp,nmpiw,train_s,predict_ms\nrvm,family,$y,2,,0.9,0.95,,1,1\n"
    )
    write_comparison_figure(table, tmp_path / "comparison.png")
    for name in ("mesh.png", "comparison.png"):
        assert Image.open(tmp_path / name).convert("L").getextrema()[0] < 100


def test_plot_loss_curves_with_negative_loss_uses_symlog_scale():
    loss = np.array([5000, 3, 0.5, -1, -1.2])
    axes = accuracy.plot_loss_curves({"step": np.arange(5), "train": loss, "test": loss}).axes[0]
    assert axes.get_yscale() == "symlog"
    assert axes.get_ylim()[0] < -1.2


def test_format_functions_round_and_mark_missing_values():
    assert [format_number(value) for value in (12345.6, 99.96, 0.012345, 1e-13, 0)] == [
        "12,346",
        "100",
        "0.0123",
        "0",
        "0",
    ]
    assert format_number(None) == format_percent(float("nan")) == "\N{EN DASH}"
    assert (format_percent(-1e-9, "+"), format_range(5, 5, "m"), format_range(0, 60, "°")) == (
        "+0.0%",
        "5 m",
        "0 to 60°",
    )
