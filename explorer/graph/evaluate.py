"""What a small graph computes, worked out with NumPy."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from explorer.graph.errors import ExplorerError
from explorer.graph.graph import Graph, Op
from explorer.graph.tensor import Tensor

Array = np.ndarray[Any, Any]

_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "Abs": np.abs,
    "Add": np.add,
    "AddN": lambda *terms: sum(terms),
    "Cos": np.cos,
    "Div": np.divide,
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Identity": np.asarray,
    "Log": np.log,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "Mul": np.multiply,
    "Neg": np.negative,
    "Pow": np.power,
    "RealDiv": np.divide,
    "Reciprocal": np.reciprocal,
    "ReLU": lambda x: np.maximum(x, 0),
    "Rsqrt": lambda x: 1 / np.sqrt(x),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Sin": np.sin,
    "Sqrt": np.sqrt,
    "Square": np.square,
    "Sub": np.subtract,
    "Tanh": np.tanh,
}
_REDUCTIONS: dict[str, Callable[..., Any]] = {
    "ReduceSum": np.sum,
    "ReduceMax": np.max,
    "ReduceMin": np.min,
    "ReduceMean": np.mean,
}


def random_inputs(graph: Graph) -> dict[str, Array]:
    """Returns random values for the graph's inputs, by name. They are the same on every call."""
    generator = np.random.default_rng(0)
    return {tensor.name: generator.normal(size=[abs(n) for n in tensor.shape]) for tensor in graph.inputs}


def evaluate(graph: Graph, inputs: Mapping[str, Array]) -> list[Array]:
    """Computes the graph's outputs, in float64 whatever its dtypes are."""
    values: dict[Tensor, Array] = {tensor: inputs[tensor.name] for tensor in graph.inputs}
    with np.errstate(all="ignore"):
        for op in graph.leaves():
            operands = (np.asarray(each.value) if each.is_constant else values[each] for each in op.operands)
            values[op.output] = _result(op, *operands)
    return [values[tensor] for tensor in graph.outputs]


def _result(op: Op, x: Array, *others: Array) -> Any:
    if op.type in _ELEMENTWISE:
        return _ELEMENTWISE[op.type](x, *others)
    if op.type in _REDUCTIONS:
        return _REDUCTIONS[op.type](x, tuple(others[0].tolist())).reshape(op.output.shape)
    match op.type:
        case "Transpose":
            return x.transpose(others[0])
        case "Reshape" | "ExpandDims" | "Squeeze":
            return x.reshape(op.output.shape)
        case "BroadcastTo":
            return np.broadcast_to(x, op.output.shape)
        case "MatMul" | "BatchMatMul":
            left = x.swapaxes(-1, -2) if op.attrs.get("transpose_a") else x
            return left @ (others[0].swapaxes(-1, -2) if op.attrs.get("transpose_b") else others[0])
        case "Cast" if "float" in op.output.dtype:
            return x
    raise ExplorerError(f"The check cannot work out what {op.type} computes. Do without it.")
