# Compilers and build tools, for machines that have none. Activating it sets CC and CXX.
channels:
  - conda-forge
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake
  - ninja
