# A first, small campaign with the built-in solver, at full accuracy: make run
# README.md, beside this file, describes every key. Paths are relative to this file.
name: quick                      # outputs go to results/quick/

structure: default               # a hall, an annex, a tower and a tank. For your own:
# structure:
#   parts:                       # or  file: depot.stl  and  units: mm
#     - box: {min: [-10, -6, 0], max: [10, 6, 8]}
#     - cylinder: {from: [4, 0, 0], to: [4, 0, 16], radius: 3}
probes: {count: 200}             # or  file: gauges.csv

scenarios:
  count: 16
  mass_kg: [200, 2000]           # TNT equivalent
  distance_m: [40, 100]          # slant range to the centre
  speed_m_s: [0, 1020]           # aimed at the centre
  elevation_deg: [0, 60]         # 0 is a surface burst

solver: {name: builtin}
mesh_check: {structure: false}   # skips the finer run on the structure

surrogate:                       # shorter training and validation
  steps: 600
  folds: 4
  repeats: 1
