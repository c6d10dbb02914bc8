"""Frees the splitter from storing a value that only orders side effects."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from explorer.fusion.compilation import Compilation
from explorer.fusion.decisions import OutputDropped, Step
from explorer.fusion.editing import fused_node, needed_ops
from explorer.fusion.passes import Pass
from explorer.graph import Graph, Op, Tensor


def extend_output_for_update_state(compilation: Compilation) -> None:
    """Lets an UpdateState wait for a cluster's later outputs, in place of one that nothing else reads."""
    graph = compilation.graph
    results = frozenset(graph.outputs)
    nodes: dict[Op, Op] = {}
    awaited: dict[Tensor, list[Tensor]] = {}
    for node in filter(compilation.is_new, graph.fused_nodes):
        if not (body := node.body) or len(body.outputs) == 1:
            continue
        reads = {tensor: list(_reads(graph, tensor)) for tensor in body.outputs}
        effects = {op.output for op in body.ops if op.type == "Assign"}
        waited = [t for t in body.outputs if t not in effects and any(waits for _, waits in reads[t])]
        needed = {t for t in body.outputs if any(not waits or each in results for each, waits in reads[t])}
        kept = [t for t in body.outputs if t in needed or t in effects or t not in waited]
        if waited and kept:
            later = _later_outputs(body, kept, waited)
            awaited.update((each, later[tensor]) for tensor in waited for each, _ in reads[tensor])
            nodes[node] = fused_node(node.name, body.name, needed_ops(body.ops, kept), kept, node.inputs)
            dropped = (body.ops[body.producer[tensor]] for tensor in waited if tensor not in needed)
            compilation.steps += (
                Step(OutputDropped(op, "it only orders side effects"), (op,)) for op in dropped
            )
    if nodes:
        compilation.rebuild(
            _waiting_for(op, awaited) if op.type == "UpdateState" else nodes.get(op, op) for op in graph.ops
        )


def _reads(graph: Graph, tensor: Tensor) -> Iterator[tuple[Tensor, bool]]:
    """For each read, the tensor or the item that stands for it, and whether an UpdateState reads it."""
    if tensor not in graph.readers:
        yield tensor, False
    for op in (graph.ops[number] for number in graph.readers.get(tensor, ())):
        if op.type == "TupleGetItem":
            yield from _reads(graph, op.output)
        else:
            yield tensor, op.type == "UpdateState"


def _later_outputs(
    body: Graph, outputs: Sequence[Tensor], of: Sequence[Tensor]
) -> dict[Tensor, list[Tensor]]:
    """For each of some tensors, the outputs that need it."""
    masks = {tensor: 1 << slot for slot, tensor in enumerate(outputs)}
    for op in reversed(body.ops):
        for tensor in op.inputs:
            masks[tensor] = masks.get(tensor, 0) | masks.get(op.output, 0)
    return {t: [each for slot, each in enumerate(outputs) if masks.get(t, 0) >> slot & 1] for t in of}


def _waiting_for(state: Op, awaited: Mapping[Tensor, Sequence[Tensor]]) -> Op:
    inputs = (each for tensor in state.inputs for each in awaited.get(tensor, (tensor,)))
    return replace(state, inputs=tuple(dict.fromkeys(inputs)))


PASS = Pass(extend_output_for_update_state, "simplify")
