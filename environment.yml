# From the repository's root: conda env create -f environment.yml
name: fusion-explorer
channels:
  - conda-forge
dependencies:
  - python>=3.11,<3.14
  - pip
  # From pip, since conda-forge has pygraphviz 2, which bundles Graphviz, only from Python 3.12.
  - pip:
      - --constraint constraints.txt
      - --editable .
