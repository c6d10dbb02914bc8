"""A float64 or int64 constant, or a mask that is cast to int64, gets the dtype of the tensor beside it.

Ascend fuses no op with such an operand. The op converts the operand anyway, so its result stays the same.
"""

from collections.abc import Iterator
from dataclasses import replace

from explorer.analysis.rewrites.rewrite import Rewrite, Site, is_written_as, number_as_tensor, readers
from explorer.graph import Graph, Help, Op, Tensor

_ARITHMETIC = {"Add": r"\+|add", "Sub": "-|sub", "Mul": r"\*|mul"}


def _meets_own_dtype(op: Op, odd: Tensor) -> bool:
    """Whether the op combines `odd` with a tensor that has the dtype of the result."""
    dtypes = [each.dtype for each in op.operands if each is not odd]
    return op.type in _ARITHMETIC and dtypes == [op.output.dtype] != [odd.dtype]


def _reading(op: Op, old: Tensor, new: Tensor) -> Op:
    return replace(op, inputs=tuple(new if each is old else each for each in op.inputs), read_formats=())


def _constant_sites(graph: Graph) -> Iterator[Site]:
    for op in graph.ops:
        for old in op.operands:
            is_odd = old.is_constant and old.dtype in ("float64", "int64") and _meets_own_dtype(op, old)
            if (
                is_odd
                and is_written_as(op, _ARITHMETIC[op.type])
                and (new := _converted(old, op.output.dtype))
            ):
                yield Site((op,), (_reading(op, old, new),))


def _converted(constant: Tensor, dtype: str) -> Tensor | None:
    return replace(constant, dtype=dtype) if constant.shape else number_as_tensor(constant, dtype)


def _mask_sites(graph: Graph) -> Iterator[Site]:
    for cast in graph.ops:
        if cast.type != "Cast" or cast.inputs[0].dtype != "bool" or cast.output.dtype != "int64":
            continue
        users, old = readers(graph, cast.output), cast.output
        dtypes = {op.output.dtype if _meets_own_dtype(op, old) else None for op in users}
        if len(dtypes) == 1 and None not in dtypes and old not in graph.outputs:
            new = replace(old, dtype=users[0].output.dtype)
            if is_written_as(cast, r"astype|cast|\bto\b|\blong\b"):
                yield Site(
                    (cast, *users), (replace(cast, outputs=(new,)), *(_reading(op, old, new) for op in users))
                )


CONSTANT = Rewrite(
    code="rewrite-constant",
    headline="The op on this line is not fused, as its constant is a float64 or an int64 tensor",
    help=Help(
        "give the constant the other operand's dtype where you create it:", "ms.Tensor(values, x.dtype)"
    ),
    sites=_constant_sites,
    dtypes={"ascend-dvm": ("float32", "float16")},
    covers_gradient=True,
)
MASK = Rewrite(
    code="rewrite-cast",
    headline="The cast to int64 on this line keeps the ops that read the mask out of a kernel",
    help=Help("cast the mask to the dtype of the tensor that it meets:", "mask.astype(x.dtype)"),
    sites=_mask_sites,
    dtypes={"ascend-dvm": ("float32", "float16")},
    covers_gradient=True,
    replaces_plain_op=False,
)
