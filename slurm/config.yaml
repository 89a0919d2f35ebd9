# snakemake --profile slurm
executor: slurm

# ---- Your account and partition. If omitted, SLURM's defaults apply. ----
default-resources:
  # slurm_account: my-project
  # slurm_partition: compute
  tmpdir: system_tmpdir       # Snakemake's default: this section must not be empty

# A simulation job's time and memory come from its cost estimate. To replace them, give a rule `runtime`
# (minutes), and `mem_mb` or `mem_mb_per_cpu`. A job that is killed is submitted again, with twice the time
# or memory if it ran out of that, and resumes from its last checkpoint.
retries: 3
set-resources:
  simulate_blastfoam:
    tasks: 144                # MPI ranks
    mpi: srun
  simulate_builtin:
    cases_per_job: 0          # 0 packs short cases into jobs of 1 to 15 minutes
    # ---- GPUs, with solver.device: cuda. Set the partition, and either `gpu` or `gres`. ----
    # slurm_partition: gpu
    # gpu: 1                  # one device for each job
    # gpu_model: h100         # optional, with `gpu`
    # gres: shard:1           # several jobs on one device, if the cluster configures shards
set-threads:
  simulate_builtin: 1         # on a GPU, the number of cases that share it
  train: 2
  validate: 2
  compare: 2
  choose_round: 2
  design_round: 2

jobs: 100                     # in the queue at once
local-cores: 2                # for the small steps, which stay on the login node
latency-wait: 60              # seconds until a file is visible on another node
slurm-init-seconds-before-status-checks: 10  # the shortest polling interval
