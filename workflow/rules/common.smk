import sys

from standoff.installation import WORKFLOW_ROOT
from standoff.interrupts import INTERRUPTED_MESSAGE

try:
    from standoff.workflow.adapter import WorkflowAdapter
    from standoff.workflow.allocation import count_ranks
except KeyboardInterrupt:
    sys.exit(INTERRUPTED_MESSAGE)

adapter = WorkflowAdapter(workflow, checkpoints)

RESULTS = adapter.results_directory
RUN_DIRECTORY = adapter.run_directory
TRAINING_THREADS = 4
CONDA_ENVIRONMENT = str(WORKFLOW_ROOT / "envs" / "environment.yaml")


wildcard_constraints:
    step=r"[0-9a-f-]+",
    pack=r"[0-9a-f]{16}",
    index=r"\d+",


onsuccess:
    adapter.report_success()


onerror:
    adapter.report_failure()
