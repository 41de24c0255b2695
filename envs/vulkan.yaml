# A software Vulkan device (Mesa's lavapipe) and what building llama.cpp's Vulkan backend needs.
channels:
  - conda-forge
dependencies:
  - mesa-lavapipe=26.2.3
  - libvulkan-headers
  - libvulkan-loader
  - spirv-headers
  - shaderc=2025.5
  # Later ones accept a shader extension that the optimiser in spirv-tools then refuses.
  - glslang=16.3
