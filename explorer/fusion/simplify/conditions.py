"""The tests and the worked-out operands that identities.toml refers to."""

from collections.abc import Callable, Mapping, Sequence

from explorer.graph import Op
from explorer.graph.inference import as_tuple

Matched = Sequence[Op]
"""The ops that a pattern covers, outermost first."""


def listed_axes(op: Op) -> list[int]:
    """A reduction's axes or a Transpose's order, counted from 0."""
    rank = max(len(op.inputs[0].shape), 1)
    return [axis % rank for axis in as_tuple(op.inputs[1].value or ())]


def _keeps_rank(ops: Matched) -> bool:
    left, right = ops[0].inputs
    return len((right if left.is_constant else left).shape) == len(ops[0].output.shape)


def _moves_only_ones(ops: Matched) -> bool:
    shape = ops[0].inputs[0].shape
    order = [axis for axis in listed_axes(ops[0]) if shape[axis : axis + 1] != (1,)]
    return order == sorted(order) and shape.count(-1) <= 1


def _reduces_only_ones(ops: Matched) -> bool:
    source = ops[0].inputs[0]
    return not source.is_dynamic and source.elements == ops[0].output.elements


def _takes_all(ops: Matched) -> bool:
    source, begin, end, strides = ops[0].inputs
    masked = any(ops[0].attrs.get(f"{name}_mask") for name in ("begin", "end", "ellipsis"))
    whole = end.value == source.shape[: len(end.value or ())] and source.elements == ops[0].output.elements
    return whole and not masked and not any(begin.value or ()) and set(strides.value or ()) == {1}


def _merged_axes(ops: Matched) -> list[int]:
    outer, inner = listed_axes(ops[0]), listed_axes(ops[1])
    left = [axis for axis in range(len(ops[1].inputs[0].shape)) if axis not in inner]
    if not ops[0].attrs.get("keep_dims"):
        outer = [axis for position, axis in enumerate(left) if position in outer]
    return sorted({*outer, *inner})


def _merged_order(ops: Matched) -> list[int]:
    first = listed_axes(ops[1])
    return [first[axis] for axis in listed_axes(ops[0])]


def _keeps_order(ops: Matched) -> bool:
    return _merged_order(ops) == sorted(_merged_order(ops))


def _factor(ops: Matched, slot: int) -> Sequence[int]:
    """Returns the shape of one factor of a matrix product, after any transposition."""
    shape = ops[0].inputs[slot].shape
    return (*shape[:-2], *shape[:-3:-1]) if ops[0].attrs.get(f"transpose_{'ab'[slot]}") else shape


TESTS: Mapping[str, Callable[[Matched], bool]] = {
    "keeps_rank": _keeps_rank,
    "static": lambda ops: not ops[0].output.is_dynamic,
    "same_keep_dims": lambda ops: ops[0].attrs.get("keep_dims") == ops[1].attrs.get("keep_dims"),
    "undoes_transpose": lambda ops: _keeps_order(ops) and ops[0].output.format == ops[1].output.format,
    "keeps_order": _keeps_order,
    "moves_only_ones": _moves_only_ones,
    "reduces_only_ones": _reduces_only_ones,
    "takes_all": _takes_all,
    "is_outer_product": lambda ops: _factor(ops, 0)[-1] == 1 and not ops[0].output.is_dynamic,
    "same_shape": lambda ops: ops[0].inputs[0].shape == ops[0].output.shape and not ops[0].output.is_dynamic,
    "same_dtype": lambda ops: ops[0].inputs[0].dtype == ops[0].output.dtype,
    "is_float": lambda ops: ops[0].output.dtype.startswith("float"),
    "adds_bias": lambda ops: len(ops[0].inputs[1].shape) == 1,
}

OPERANDS: Mapping[str, Callable[[Matched], Sequence[int]]] = {
    "shape": lambda ops: ops[0].output.shape,
    "column": lambda ops: _factor(ops, 0),
    "row": lambda ops: _factor(ops, 1),
    "axes": _merged_axes,
    "perm": _merged_order,
}
