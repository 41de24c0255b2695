"""Turning sources into binaries, and knowing exactly what a binary consists of."""
