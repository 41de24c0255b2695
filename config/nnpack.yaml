# NNPACK's kernels, as built into PyTorch's wheel. See examples/nnpack/README.md.

backends:
  NNPACK:
    # The library is prebuilt, so a second device would measure the same code again.
    devices:
      wheel: {}

suites:
  nnpack:
    kind: kernels
    backends: NNPACK
    # The modules whose names start with an underscore are helpers.
    files: examples/nnpack/[!_]*.py
