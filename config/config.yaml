# config/README.md describes every key.

scale: 0.5

backends:
  CPU:
    devices:
      native: {flags: -O3 -Wall -Wextra -Werror, native: true}
      portable: {flags: -O2 -Wall -Wextra -Werror}

  # These two run llama.cpp, and only when asked for: `snakemake check_MTL`.
  MTL:
    default: false
    needs: Metal
    fusion_device: MTL0
    # As in upstream's .github/workflows/models-check.yml, but warnings do not stop the build.
    cmake: [-DGGML_METAL=ON, -DGGML_BLAS=OFF, -DGGML_SCHED_NO_REALLOC=ON]
  Vulkan:
    default: false
    fusion_device: Vulkan0
    # The counts do not depend on the optimiser, and -O1 builds sooner.
    cmake: [-DGGML_VULKAN=ON, -DCMAKE_CXX_FLAGS_RELEASE=-O1 -DNDEBUG]
    # A software device, for a machine with no GPU. `make vulkan` creates it.
    prefix: .venv-vulkan
    conda: envs/vulkan.yaml

# Your own checkout, in place of the pinned source:
# llama_cpp: ../llama.cpp

suites:
  kernels:
    kind: kernels
    files: examples/kernels/*.py

  onnx:
    kind: fusion
    engine: onnxruntime
    models:
      bert:
      gemma:
      gpt2:
      llama:
      mixtral:
      mobilenet:
      phi:
      resnet:
      t5:
      vit:

  llama.cpp:
    kind: fusion
    engine: llama.cpp
    backends: [MTL, Vulkan]
