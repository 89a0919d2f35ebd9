# A fictional substation beside a street and a delivery yard. Its buildings come from a GIS layer.
#   standoff preview examples/substation.yaml
name: substation
structure:
  parts:
    - file: substation.geojson        # in UTM; each feature's name becomes a part
      origin: &origin [500200, 5200300]
      exclude_features: [workshop]
    - file: substation.geojson
      origin: *origin
      features: [workshop]
      storey_height: 3.2
      loaded: false
    - name: transformer
      box: {min: [-12, 2, 0], max: [-9, 6, 3]}
    - name: yard_wall
      prism: {footprint: [[12, -4], [12.4, -4], [12.4, 12.4], [6, 12.4], [6, 12], [12, 12]], z: [0, 2.5]}
      loaded: false
probes: {count: 60}
panels: {file: substation-panels.csv}
scenarios:
  count: 32
  mass_kg: [50, 200]
  zones:
    - {name: street, line: [[-16, -15], [2, -13], [16, -13]]}
    - {name: yard, polygon: [[17, -4], [25, -4], [25, 6], [17, 10]], mass_kg: [50, 100], z: [0, 1]}
design_loads: {max_cases: 16}
