# The set-up of Pan, Peng, Leng, Qiu and Zhong (doi:10.11883/bzycj-2024-0191), for comparison only.
# Its mesh fails the mesh check and its peaks are far too low: do not design to these loads.
name: paper

structure: default               # the paper does not give its structure's dimensions
probes: {count: 200}

scenarios:
  design: paper                  # 120 of 30 positions x 30 masses x 10 speeds
  count: 120
  mass_kg: [200, 2000]
  distance_m: [40, 100]
  speed_m_s: [0, 1020]

source: {material: paper, afterburn: false}
extraction: {recover_peaks: false}

solver:
  name: blastfoam
  resolution: 0.25               # 5 m cells, refined once to 2.5 m, for every mass
  blastfoam:
    mesh: {scale_mass_kg: 1000, surface_level: 5}
    amr: {levels: 1}

mesh_check:
  resolutions: [0.5, 0.375, 0.25]  # background cells of 10, 7.5 and 5 m
  enforce: false                 # go on, and stamp the measured bias on every output

surrogate: {model: bdl-paper}
