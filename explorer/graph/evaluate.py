"""What a small graph computes, worked out with NumPy."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from explorer.graph.errors import ExplorerError
from explorer.graph.graph import Graph, Op
from explorer.graph.tensor import DTYPE_BYTES, Tensor

Array = np.ndarray[Any, Any]

_NUMPY_DTYPES = DTYPE_BYTES.keys() - {"bfloat16"}
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "ACos": np.arccos,
    "Abs": np.abs,
    "Acosh": np.arccosh,
    "Add": np.add,
    "AddN": lambda *terms: sum(terms),
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Assign": lambda target, value: value,
    "Atan": np.arctan,
    "Atan2": np.arctan2,
    "Cos": np.cos,
    "Div": np.divide,
    "Equal": np.equal,
    "Erf": np.vectorize(math.erf, otypes=[float]),
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Floor": np.floor,
    "Greater": np.greater,
    "GreaterEqual": np.greater_equal,
    "Identity": np.asarray,
    "IsFinite": np.isfinite,
    "IsInf": np.isinf,
    "IsNan": np.isnan,
    "Less": np.less,
    "LessEqual": np.less_equal,
    "Log": np.log,
    "LogicalAnd": np.logical_and,
    "LogicalNot": np.logical_not,
    "LogicalOr": np.logical_or,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "Mul": np.multiply,
    "Neg": np.negative,
    "NotEqual": np.not_equal,
    "Pow": np.power,
    "RealDiv": np.divide,
    "Reciprocal": np.reciprocal,
    "ReLU": lambda x: np.maximum(x, 0),
    "Round": np.round,
    "Rsqrt": lambda x: 1 / np.sqrt(x),
    "Select": np.where,
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Sign": np.sign,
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


def evaluate(graph: Graph, inputs: Mapping[str, Array], *, rounds: bool = False) -> list[Array]:
    """Computes the graph's outputs in float64. With `rounds`, each op's result is rounded to its dtype."""
    values: dict[Tensor, Array] = {tensor: _widened(inputs[tensor.name]) for tensor in graph.inputs}
    ops, outputs = list(graph.leaves()), set(graph.outputs)
    last_readers = {tensor: op for op in ops for tensor in op.operands if tensor not in outputs}
    with np.errstate(all="ignore"):
        for op in ops:
            operands = (np.asarray(each.value) if each.is_constant else values[each] for each in op.operands)
            result = np.asarray(_result(op, *operands))
            if op.output.dtype in _NUMPY_DTYPES and (rounds or "float" not in op.output.dtype):
                result = result.astype(op.output.dtype)
            values[op.output] = _widened(result)
            for tensor in op.operands:
                if last_readers.get(tensor) is op:
                    values.pop(tensor, None)
    return [values[tensor] for tensor in graph.outputs]


def _widened(array: Array) -> Array:
    return array.astype(np.float64, copy=False) if array.dtype.kind == "f" else array


def _result(op: Op, x: Array, *others: Array) -> Any:
    if op.type in _ELEMENTWISE:
        return _ELEMENTWISE[op.type](x, *others)
    if op.type in _REDUCTIONS:
        axes = tuple(np.ravel(others[0] if others else op.attrs.get("axis", ())).astype(int).tolist())
        every_axis = () if op.attrs.get("skip_mode") else None
        return _REDUCTIONS[op.type](x, axes or every_axis).reshape(op.output.shape)
    match op.type:
        case "Transpose":
            return x.transpose(others[0] if others else op.attrs["perm"])
        case "Tile":
            return np.tile(x, others[0] if others else op.attrs["multiples"])
        case "Reshape" | "ExpandDims" | "Squeeze":
            return x.reshape(op.output.shape)
        case "BroadcastTo":
            return np.broadcast_to(x, op.output.shape)
        case "MatMul" | "BatchMatMul":
            left = x.swapaxes(-1, -2) if op.attrs.get("transpose_a") else x
            return left @ (others[0].swapaxes(-1, -2) if op.attrs.get("transpose_b") else others[0])
        case "Cast" if "float" in op.output.dtype:
            return x.astype(np.float64)
        case "Cast" if op.output.dtype in _NUMPY_DTYPES:
            return x
    raise ExplorerError(f"The check cannot work out what {op.type} computes. Do without it.")
