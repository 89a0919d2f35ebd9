# blastFoam's mesh check alone, on an axisymmetric wedge: run the mesh_sensitivity stage.
# Meshes scale with the cube root of the mass, so one mass stands for all.
name: blastfoam-wedge

structure: default
scenarios:
  mass_kg: 1000
  distance_m: [50, 178]          # with the structure's size: scaled distances 3 to 20
  speed_m_s: 0

solver:
  name: blastfoam
  blastfoam:
    mesh: {free_field: wedge}

mesh_check: {structure: false}
