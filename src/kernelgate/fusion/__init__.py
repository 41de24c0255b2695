"""Fusion suites: models run fused and unfused on an engine."""
