"""The CUDA back end: compiled and simulated without a device, and run where there is one."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from standoff.config import SolverSettings
from standoff.errors import StandoffError
from standoff.physics.loads import extract_loads
from standoff.solvers import create_solver
from standoff.solvers.builtin.backends.cpu import CpuBackend
from standoff.solvers.builtin.backends.selection import select_backend

pytest.importorskip("numba_cuda")
from numba import cuda

from standoff.solvers.builtin.backends import cuda as cuda_backend


def compute_flow(x):
    return 1, 0, 1.5 + 0.4 * np.sin(x @ (0.9, 0.6, 0.4))


@pytest.mark.parametrize("capability", [(8, 0), (9, 0)])
def test_every_kernel_compiles_to_ptx(monkeypatch, create_case, build_solid, tmp_path, capability):
    arguments_by_kernel, launch_kernel = {}, CpuBackend.launch_kernel

    def record_launch(self, kernel, item_count, lane_count, arguments, **options):
        arguments_by_kernel[kernel] = arguments
        launch_kernel(self, kernel, item_count, lane_count, arguments, **options)

    monkeypatch.setattr(CpuBackend, "launch_kernel", record_launch)
    case = create_case(
        400,
        (-25, 0, 0),
        [[-2, 0, 1]],
        structure=build_solid(([-2, -2, 0], [2, 2, 3])),
        ground=True,
        resolution=0.5,
    )
    create_solver(SolverSettings()).run_case(case, tmp_path)
    monkeypatch.setattr(
        "numba.cuda.dispatcher.get_current_device", lambda: SimpleNamespace(compute_capability=(8, 0))
    )
    assert len(arguments_by_kernel) == 8
    for kernel, arguments in arguments_by_kernel.items():
        types = cuda_backend.types
        signature = types.void(types.int64, types.int64, cuda_backend.infer_argument_type(arguments))
        ptx, _ = cuda.compile_ptx(
            cuda_backend.create_entry_point(kernel), signature, cc=capability, fastmath=cuda_backend.FAST_MATH
        )
        assert "sm_{}{}".format(*capability) in ptx
        assert kernel.__name__ != "sweep_run" or ".f64" not in ptx
        assert ".local" not in ptx  # the sweep's window stays in registers


class SimulatorBackend(CpuBackend):
    """Host memory, and the scalar kernels with one simulated CUDA thread per lane."""

    def launch_kernel(self, kernel, item_count, lane_count, arguments, *, vectorized=False):
        from numba.cuda.simulator import jit

        @jit
        def run_thread():
            if (
                cuda.threadIdx.x == 0
            ):  # one block at a time, in order: the plain `accumulate_maximum` is not atomic
                for lane in range(lane_count):
                    kernel(cuda.blockIdx.x, lane, arguments)

        if item_count:
            run_thread[item_count, 1]()


def test_simulated_kernels_match_cpu_backend(create_grid, build_solid):
    if not os.environ.get("NUMBA_ENABLE_CUDASIM"):
        test_id = f"{Path(__file__)}::test_simulated_kernels_match_cpu_backend"
        subprocess.run(
            [sys.executable, "-m", "pytest", "-q", test_id],
            env=os.environ | {"NUMBA_ENABLE_CUDASIM": "1"},
            check=True,
        )
        return
    wall = build_solid(([4, -99, -99], [99, 99, 99]), ground=False, angles_deg=(25, 10))
    expected, simulated = (
        create_grid(
            1.0, [0, 0, 0], [8, 8, 8], compute_flow, wall, refined_sphere=((2, 2, 2), 1), backend=backend
        )
        .advance_by(0.3)
        .state
        for backend in (CpuBackend(), SimulatorBackend())
    )
    assert np.abs(simulated - expected).max() < 1e-4


@pytest.mark.skipif(cuda.is_available(), reason="a CUDA device is present")
def test_missing_device_is_an_error_unless_auto():
    with pytest.raises(StandoffError, match="no usable CUDA device"):
        select_backend("cuda", 1, 1e9)
    assert isinstance(select_backend("auto", 1, 1e9), CpuBackend)


@pytest.mark.skipif(not cuda.is_available(), reason="no CUDA device")
def test_cuda_loads_match_cpu_loads(create_case, build_solid, tmp_path):
    points = [[-4, y, z] for y in range(-2, 6) for z in range(1, 7)]
    case = create_case(
        300, (-30, -9, 4), points, (500, 150, -70), build_solid(([-4, -3, 0], [5, 6, 7])), True
    )
    on_cpu, on_cuda = (
        extract_loads(create_solver(SolverSettings(device=device)).run_case(case, tmp_path)).columns
        for device in ("cpu", "cuda")
    )
    for key in ("peak_kpa", "impulse_pa_s"):
        assert on_cuda[key] == pytest.approx(on_cpu[key], rel=0.005)
