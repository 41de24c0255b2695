"""Layers that architectures share, spelled out in primitive operators for the engine to fuse."""

from collections.abc import Callable
from math import pi, sqrt

from kernelgate.fusion.onnx.models.builder import Builder

Activation = Callable[[Builder, str], str]
EPSILON = 1e-5


def linear(g: Builder, x: str, width_in: int, width_out: int, *, bias: bool = False) -> str:
    y = g.op("MatMul", x, g.weights(width_in, width_out, spread=1 / sqrt(width_in)))
    return g.op("Add", y, g.weights(width_out, spread=0.1)) if bias else y


def rms_norm(g: Builder, x: str, width: int, square: str) -> str:
    squared = g.op("Pow", x, 2) if square == "pow" else g.op("Mul", x, x)
    root = g.op("Sqrt", g.op("Add", g.op("ReduceMean", squared, axes=[-1]), EPSILON))
    return g.op("Mul", g.op("Div", x, root), g.weights(width, mean=1, spread=0.1))


def layer_norm(g: Builder, x: str, width: int) -> str:
    centred = g.op("Sub", x, g.op("ReduceMean", x, axes=[-1]))
    return g.op("Add", rms_norm(g, centred, width, "pow"), g.weights(width, spread=0.1))


def relu(g: Builder, x: str) -> str:
    return g.op("Relu", x)


def relu6(g: Builder, x: str) -> str:
    return g.op("Clip", x, 0, 6)


def silu(g: Builder, x: str) -> str:
    return g.op("Mul", x, g.op("Sigmoid", x))


def gelu(g: Builder, x: str) -> str:
    gate = g.op("Add", g.op("Erf", g.op("Div", x, sqrt(2))), 1)
    return g.op("Mul", g.op("Mul", x, gate), 0.5)


def tanh_gelu(g: Builder, x: str) -> str:
    cubic = g.op("Add", x, g.op("Mul", g.op("Pow", x, 3), 0.044715))
    gate = g.op("Add", g.op("Tanh", g.op("Mul", cubic, sqrt(2 / pi))), 1)
    return g.op("Mul", g.op("Mul", x, 0.5), gate)


def mlp(g: Builder, x: str, width: int, activation: Activation, *, bias: bool = True) -> str:
    inner = activation(g, linear(g, x, width, 2 * width, bias=bias))
    return linear(g, inner, 2 * width, width, bias=bias)


def gated_mlp(g: Builder, x: str, width: int, activation: Activation) -> str:
    gate = activation(g, linear(g, x, width, 2 * width))
    return linear(g, g.op("Mul", gate, linear(g, x, width, 2 * width)), 2 * width, width)
