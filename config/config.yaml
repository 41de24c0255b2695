# config/README.md describes every key.

scale: 0.5

backends:
  CPU:
    devices:
      native: {flags: -O3 -Wall -Wextra -Werror, native: true}
      portable: {flags: -O2 -Wall -Wextra -Werror}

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
