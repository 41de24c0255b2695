"""Baseline files: read as people keep them, edited in place, and turned into patches."""
