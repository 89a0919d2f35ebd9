# Tries an install of blastFoam, MPI and SLURM in minutes. The mesh is far too coarse to design with.
name: blastfoam-coarse

structure:
  parts:
    - box: {min: [-5, -6, 0], max: [5, 6, 8]}
probes: {count: 12}
scenarios: {file: blastfoam-coarse.csv}

solver:
  name: blastfoam
  resolution: 0.3
  surface_points: 20
  checkpoint_minutes: 0.1
  blastfoam:
    mesh: {free_field: wedge, charge_extra_levels: 1}
    amr: {levels: 1}

mesh_check: {enforce: false, structure: false}
surrogate: {steps: 200, repeats: 1}
