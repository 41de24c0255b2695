"""Declared kernels: their data, their builds and the native driver that runs them."""
