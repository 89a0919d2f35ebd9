# From the top of a checkout:  conda env create -f envs/environment.yaml
name: standoff
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - pip:
      - --constraint requirements.txt
      - ..
