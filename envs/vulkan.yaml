# A software Vulkan device (Mesa's lavapipe) and what building llama.cpp's Vulkan backend needs.
channels:
  - conda-forge
dependencies:
  - mesa-lavapipe=26.2.3
  - libvulkan-headers
  - libvulkan-loader
  - spirv-headers
  # 2026.3 fails on one of ggml's shaders.
  - shaderc=2025.5
