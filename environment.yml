# From the checkout: conda env create -f environment.yml
name: crossres
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[dev,kernels]
