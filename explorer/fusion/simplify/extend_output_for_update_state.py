"""Frees a kernel from storing a value that only orders side effects."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import compress

from explorer.fusion.compilation import Compilation
from explorer.fusion.decisions import OutputDropped, Step
from explorer.fusion.editing import with_outputs
from explorer.fusion.passes import Pass
from explorer.graph import Graph, Op, Tensor


def extend_output_for_update_state(compilation: Compilation) -> None:
    """Lets an UpdateState wait for the later outputs of a fused node, in place of one that they need."""
    graph = compilation.graph
    if not (waits := [op for op in graph.ops if op.type == "UpdateState"]):
        return
    picked = {op.output: op.inputs[0] for op in graph.ops if op.type == "TupleGetItem" and op.inputs}
    working = (op.inputs for op in graph.ops if op.type not in ("UpdateState", "TupleGetItem"))
    read = {picked.get(tensor, tensor) for inputs in (graph.outputs, *working) for tensor in inputs}
    awaited = {picked.get(tensor, tensor) for op in waits for tensor in op.inputs[1:]}
    later: dict[Tensor, tuple[Tensor, ...]] = {}
    changed: dict[Op, Op] = {}
    for node in filter(compilation.is_new, graph.fused_nodes):
        if (body := node.body) and len(body.outputs) > 1 and not awaited.isdisjoint(body.outputs):
            effects = {op.output for op in body.ops if op.type == "Assign"}
            kept = [tensor for tensor in body.outputs if tensor in read or tensor in effects]
            later.update(_later_outputs(body, kept, awaited.intersection(body.outputs) - effects))
            if len(kept) < len(body.outputs):
                changed[node] = with_outputs(node, kept)
                idle = (body.ops[body.producer[t]] for t in body.outputs if t not in changed[node].outputs)
                compilation.steps += (
                    Step(OutputDropped(op, "it only orders side effects"), (op,)) for op in idle
                )
    for op in waits:
        inputs = [each for tensor in op.inputs for each in later.get(picked.get(tensor, tensor), (tensor,))]
        if tuple(inputs) != op.inputs:
            changed[op] = replace(op, inputs=tuple(inputs))
    if changed:
        compilation.rebuild(changed.get(op, op) for op in graph.ops)


def _later_outputs(
    body: Graph, kept: list[Tensor], awaited: Collection[Tensor]
) -> Iterator[tuple[Tensor, tuple[Tensor, ...]]]:
    """For each awaited output, finds the kept outputs that depend on it, which may include itself."""
    needed_by = {tensor: 1 << place for place, tensor in enumerate(kept)}
    for op in reversed(body.ops) if awaited else ():
        if bits := needed_by.get(op.output):
            for tensor in op.inputs:
                needed_by[tensor] = needed_by.get(tensor, 0) | bits
    for tensor in awaited:
        yield tensor, tuple(compress(kept, map(int, reversed(f"{needed_by.get(tensor, 0):b}"))))


PASS = Pass(extend_output_for_update_state, "simplify")
