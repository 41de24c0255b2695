"""ONNX Runtime as a fusion engine."""
