"""Judges: pure functions from measurements and a baseline to findings."""
