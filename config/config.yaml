# A campaign on a cluster, with blastFoam: snakemake --profile slurm
# README.md, beside this file, describes every key. Paths are relative to this file.
name: cluster                    # outputs go to results/cluster/

structure: default               # a hall, an annex, a tower and a tank. For your own:
# structure:
#   parts:                       # or  file: depot.stl  and  units: mm
#     - box: {min: [-10, -6, 0], max: [10, 6, 8]}
#     - cylinder: {from: [4, 0, 0], to: [4, 0, 16], radius: 3}
probes: {count: 200}             # or  file: gauges.csv

scenarios:
  count: 120
  mass_kg: [200, 2000]           # TNT equivalent
  distance_m: [40, 100]          # slant range to the centre
  speed_m_s: [0, 1020]           # aimed at the centre
  elevation_deg: [0, 60]         # 0 is a surface burst

solver:
  name: blastfoam                # the mesh check chooses the mesh
  # blastfoam:
  #   install:                   # if blastFoam is not on PATH, one of:
  #     modules: [openfoam/9, blastfoam/6.2.0]
  #     script: ~/blastfoam/etc/bashrc
  #     apptainer: ~/blastfoam.sif
