# A second structure, on the default settings: a turned L-shaped block, a chimney, a silo and a thin screen wall.
#   snakemake -c all --configfile examples/plant.yaml
name: plant

structure:
  parts:
    - box: {min: [-11, -4, 0], max: [9, 4, 6], rotate_deg: [0, 0, 20]}
    - box: {min: [2, 0, 0], max: [9, 12, 10]}
    - cylinder: {from: [-7, -2, 0], to: [-7, -2, 13], radius: 1.8}
    - cylinder: {from: [-6, 9, 0], to: [-6, 9, 8], radius: 3}
    - box: {min: [-2, -9.2, 0], max: [10, -9, 3.5]}
