"""Small tools for making a changed copy of a graph."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from math import isfinite

from explorer.graph import MONAD, Graph, Op, Tensor
from explorer.graph.graph import FUSED

SHAPE_OPERANDS: Mapping[str, tuple[int, ...]] = {
    **dict.fromkeys(("Reshape", "ExpandDims", "Transpose", "Tile", "BroadcastTo", "OneHot", "CumSum"), (1,)),
    **dict.fromkeys(("ReduceSum", "ReduceMax", "ReduceMin", "ReduceMean"), (1,)),
    **dict.fromkeys(("Gather", "UnsortedSegmentSum"), (2,)),
    "Slice": (1, 2),
    "StridedSlice": (1, 2, 3),
}
"""The operands that give shapes or axes, which a fused kernel needs at compile time."""

CLEARS_MEMORY = "BroadcastTo_inplace_assign_builder"

NO_EFFECTS = Tensor("U", (), MONAD, is_constant=True)
"""The state from which an UpdateState starts if it follows no other."""


def data_operands(op: Op) -> list[Tensor]:
    shapes = SHAPE_OPERANDS.get(op.type, ())
    return [tensor for position, tensor in enumerate(op.operands) if position not in shapes]


def scalar_value(tensor: Tensor) -> float | None:
    """The value of a constant that a kernel holds inline. Larger constants are passed in like any input."""
    value = tensor.value
    while isinstance(value, tuple) and len(value) == 1:
        value = value[0]
    if tensor.is_constant and isinstance(value, int | float) and tensor.elements == 1 and isfinite(value):
        return value
    return None


def integers(values: Iterable[int]) -> Tensor:
    held = tuple(values)
    return Tensor(str(held), (len(held),), "int64", is_constant=True, value=held)


def whole(number: int) -> Tensor:
    """A whole number as an op takes it, such as an axis."""
    return Tensor(str(number), (), "int64", is_constant=True, value=number)


def post_order(outputs: Iterable[Tensor], producer: Callable[[Tensor], Op | None]) -> list[Op]:
    """The ops that the outputs need, as MindSpore orders them: depth first, operands left to right."""
    order: list[Op] = []
    seen: set[Op] = set()
    path: list[Op] = []
    unvisited = [iter(outputs)]
    while unvisited:
        for tensor in unvisited[-1]:
            op = producer(tensor)
            if op is not None and op not in seen:
                seen.add(op)
                path.append(op)
                unvisited.append(iter(op.inputs))
                break
        else:
            unvisited.pop()
            if path:
                order.append(path.pop())
    return order


def needed_ops(ops: Iterable[Op], outputs: Iterable[Tensor]) -> tuple[Op, ...]:
    return tuple(post_order(outputs, {tensor: op for op in ops for tensor in op.outputs}.get))


def rebound(op: Op, aliases: Mapping[Tensor, Tensor]) -> Op:
    """Returns the op with its inputs replaced by their aliases, or the same op if none has one."""
    if aliases.keys().isdisjoint(op.inputs):
        return op
    inputs = tuple([aliases.get(tensor, tensor) for tensor in op.inputs])
    if op.body is None:
        return Op(
            op.name, op.type, inputs, op.outputs, op.attrs, op.node_attrs, op.stack, op.stack_is_approximate
        )
    # A kernel that computes a tensor again keeps to its own.
    aliases = dict(zip(op.inputs, inputs, strict=True))
    inputs = tuple(dict.fromkeys(inputs))
    ops = tuple(rebound(inner, aliases) for inner in op.body.ops)
    return replace(op, inputs=inputs, body=Graph(op.body.name, inputs, ops, op.body.outputs))


def fused_node(
    name: str, title: str, ops: Sequence[Op], outputs: Sequence[Tensor], reads: Iterable[Tensor] = ()
) -> Op:
    """A fused node over ops that are already in order. `title` names its body.

    Its inputs are in the order of `reads`, which decides the order of the graph around it.
    """
    made = {tensor for op in ops for tensor in op.outputs}
    used = dict.fromkeys(t for op in ops for t in op.inputs if t not in made and not t.is_constant)
    inputs = tuple(dict.fromkeys(tensor for tensor in reads if tensor in used) | used)
    body = Graph(title, inputs, tuple(ops), tuple(dict.fromkeys(outputs)))
    return Op(name, FUSED, inputs, body.outputs, body=body)


def with_outputs(node: Op, outputs: Sequence[Tensor]) -> Op:
    """Returns the fused node with only these outputs, and only the ops that they need."""
    assert node.body is not None
    return fused_node(node.name, node.body.name, needed_ops(node.body.ops, outputs), outputs, node.inputs)


def is_cast(op: Op | None, source: str, result: str) -> bool:
    return op is not None and op.type == "Cast" and (op.inputs[0].dtype, op.output.dtype) == (source, result)


def execution_order(graph: Graph) -> list[Op]:
    """The order in which MindSpore lists the ops. Those that feed no output come last."""
    made_by = {tensor: op for op in graph.ops for tensor in op.outputs}
    return post_order([*graph.outputs, *made_by], made_by.get)


def clears_memory(node: Op) -> bool:
    """Whether the node zeroes a buffer that other kernels add to. No pass merges or rewrites it."""
    return node.body is not None and node.body.name == CLEARS_MEMORY


def breadth(dtype: str) -> int:
    """Ranks a dtype for type promotion: where two dtypes meet, the one with the higher rank wins."""
    return 0 if dtype == "bool" else 1 if "int" in dtype else 2 if dtype.endswith("float16") else 3
