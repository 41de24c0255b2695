"""Small seeded ONNX models, written the way exporters write them, so that fusions fire."""
