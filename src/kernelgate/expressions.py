"""Checks such as `v <= v_mean + 2 * v_stddev`: arithmetic on three numbers, and nothing else."""

import ast
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from kernelgate.errors import UserError

NAMES = ("v", "v_mean", "v_stddev")
MAX_LENGTH = 1000
_FUNCTIONS: dict[str, Callable[..., Any]] = {"abs": abs, "min": min, "max": max, "sqrt": math.sqrt}
_NODES = (
    *(ast.BoolOp, ast.BinOp, ast.UnaryOp, ast.Compare, ast.IfExp, ast.Call, ast.Name, ast.Constant),
    *(ast.And, ast.Or, ast.Not, ast.UAdd, ast.USub, ast.Load, ast.Eq, ast.NotEq, ast.Lt, ast.LtE),
    *(ast.Gt, ast.GtE, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow),
)
Check = Callable[[float, float, float], bool]


@functools.cache
def parse(text: str) -> Check:
    """The check raises UserError where it has no answer, as on a division by zero."""
    from simpleeval import InvalidExpression, SimpleEval

    tree = _tree(text)
    evaluator = SimpleEval(functions=_FUNCTIONS)
    evaluator.operators[ast.Pow] = math.pow

    def check(v: float, mean: float, stddev: float) -> bool:
        evaluator.names = dict(zip(NAMES, map(float, (v, mean, stddev)), strict=True))
        try:
            result = evaluator.eval(text, tree)
            return bool(result) and not math.isnan(result)
        except (ArithmeticError, ValueError, TypeError, RecursionError, InvalidExpression) as error:
            raise UserError(f"`{text}` has no value here ({error}). Rewrite it") from None

    return check


def _tree(text: str) -> ast.expr:
    """Every number is made a float, so that no operation takes more than constant time."""
    allowed = f"Use numbers, {', '.join(NAMES)}, operators and {', '.join(_FUNCTIONS)}"
    if len(text) > MAX_LENGTH:
        raise UserError(f"an expression has at most {MAX_LENGTH} characters. Shorten it.")
    try:
        tree = ast.parse(text.strip(), mode="eval").body
        for node in ast.walk(tree):
            unknown = isinstance(node, ast.Name) and node.id not in (*NAMES, *_FUNCTIONS)
            if unknown or not isinstance(node, _NODES):
                raise ValueError(f"{ast.unparse(node) or type(node).__name__} is not allowed")
            if isinstance(node, ast.Constant):
                if not isinstance(node.value, int | float):
                    raise ValueError(f"{node.value!r} is not a number")
                node.value = float(node.value)
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError) as error:
        raise UserError(f"the expression `{text}` cannot be used: {error}. {allowed}.") from None
    return tree


def mean_and_stddev(values: Sequence[float]) -> tuple[float, float]:
    """The population's. Equal values give exactly their value, so `v == v_mean` holds for them."""
    if min(values) == max(values):
        return float(values[0]), 0.0
    mean = math.fsum(value / len(values) for value in values)
    return mean, math.hypot(*(value - mean for value in values)) / math.sqrt(len(values))
