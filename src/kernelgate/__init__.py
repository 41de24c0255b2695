"""A regression gate for compute kernels. These names are all that a declaration needs."""

from kernelgate.kernels.declaration import InOut, Out, Returns, Scratch, kernel

__all__ = ["InOut", "Out", "Returns", "Scratch", "kernel"]
__version__ = "0.1.0"
