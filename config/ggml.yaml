# ggml's CPU kernels, built from a pinned source distribution. See examples/ggml/README.md.

backends:
  GGML:
    devices:
      native: {}  # ggml's own build chooses the instruction sets

builds:
  ggml:
    package:
      name: llama-cpp-python
      version: 0.3.38
      sha256: 0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f
      folder: vendor/llama.cpp
    cmake:
      - -DBUILD_SHARED_LIBS=ON
      - -DGGML_LLAMAFILE=OFF
      - -DGGML_METAL=OFF
      - -DGGML_OPENMP=OFF
      - -DLLAMA_BUILD_APP=OFF
      - -DLLAMA_BUILD_COMMON=OFF
    targets: ggml-cpu

suites:
  ggml:
    kind: kernels
    backends: GGML
    files: examples/ggml/*.py
