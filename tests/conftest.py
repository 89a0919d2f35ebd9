"""Settings for every test, and for the processes that tests start."""

import os

# Idle BLAS and OpenMP threads spin, which multiplies the CPU time when other test workers occupy the cores.
# The libraries read these variables on import.
for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
    os.environ.setdefault(variable, "1")


def pytest_collection_modifyitems(items):
    """Run the workflow's tests first: at the end, these long tests would leave other workers idle."""
    items.sort(key=lambda item: not item.nodeid.startswith("tests/workflow/"))
