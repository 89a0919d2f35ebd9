# Far too coarse to design to, so that a case takes about a second.
name: tiny
structure:
  parts:
    - box: {min: [-2, -2, 0], max: [2, 2, 3]}
probes: {count: 8}
scenarios: {count: 6, mass_kg: 400, distance_m: [24, 28], speed_m_s: 0, elevation_deg: [0, 30]}
solver: {name: builtin, resolution: 0.3, surface_points: 12}
mesh_check: {enforce: false, structure: false}
surrogate: {model: elm, folds: 2, repeats: 1}
