# kernelgate's config/README.md describes every key.

suites:
  kernels:
    kind: kernels
    files: kernels/*.py

  # Fusions on ONNX Runtime. This needs kernelgate's `onnx` extra.
  # onnx:
  #   kind: fusion
  #   models:
  #     llama:
  #     mine: {file: models/mine.onnx}
