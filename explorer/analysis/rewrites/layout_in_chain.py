"""A Reshape or Transpose in the middle of a chain of elementwise ops moves to the end of that chain."""

import heapq
from collections.abc import Iterator
from dataclasses import replace

from explorer.analysis.rewrites.rewrite import (
    Rewrite,
    Site,
    full_operands,
    in_shape,
    is_elementwise,
    is_written_as,
    readers,
)
from explorer.graph import Graph, Help, Op, Tensor


def _sites(graph: Graph, op_type: str, spelling: str) -> Iterator[Site]:
    for op in graph.ops:
        if op.type != op_type or not is_written_as(op, spelling) or not (chain := _chain_after(graph, op)):
            continue
        inside = set(chain)
        needed_outside = [
            each
            for each in (op, *chain)
            if each.output in graph.outputs or not inside.issuperset(readers(graph, each.output))
        ]
        if needed_outside == [chain[-1]]:
            moved = {op.output: op.inputs[0]}
            earlier = in_shape(chain, op.inputs[0].shape, moved)
            last = replace(op, inputs=(earlier[-1].output, *op.inputs[1:]), outputs=chain[-1].outputs)
            yield Site((op, *chain), (*earlier, last))


def _chain_after(graph: Graph, start: Op) -> list[Op]:
    """The elementwise ops that need nothing but this op's result and scalars, in the graph's order."""
    chain: list[Op] = []
    known: set[Tensor] = {start.output}
    waiting = list(graph.readers.get(start.output, ()))
    while waiting:
        op = graph.ops[heapq.heappop(waiting)]
        if is_elementwise(op) and op.output not in known and known.issuperset(full_operands(op)):
            chain.append(op)
            known.add(op.output)
            for reader in graph.readers.get(op.output, ()):
                heapq.heappush(waiting, reader)
    return chain


RESHAPE = Rewrite(
    code="rewrite-layout",
    headline="The reshape on this line cuts a chain of elementwise ops in two",
    help=Help("apply the elementwise ops that follow it first, and reshape their result."),
    sites=lambda graph: _sites(graph, "Reshape", "reshape|view"),
    dtypes={"ascend-dvm": ("float32", "float16")},
    covers_gradient=False,
)
TRANSPOSE = Rewrite(
    code="rewrite-layout",
    headline="The transpose on this line cuts a chain of elementwise ops in two",
    help=Help("apply the elementwise ops that follow it first, and transpose their result."),
    sites=lambda graph: _sites(graph, "Transpose", "transpose|permute|swapaxes"),
    # On the CPU, MindSpore 2.10 computes wrong values in a fused float16 Transpose.
    dtypes={"cpu": ("float32",), "ascend-dvm": ("float32", "float16")},
    covers_gradient=False,
    replaces_plain_op=False,
)
