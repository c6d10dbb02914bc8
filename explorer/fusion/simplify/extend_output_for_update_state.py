"""Frees the splitter from storing a value that only orders side effects."""

from collections.abc import Iterable

from explorer.fusion.compilation import Compilation
from explorer.fusion.decisions import OutputDropped, Step
from explorer.fusion.editing import fused_node, needed_ops
from explorer.fusion.passes import Pass
from explorer.graph import Graph, Tensor


def extend_output_for_update_state(compilation: Compilation) -> None:
    """Lets an UpdateState wait for a later output of a cluster, in place of one that nothing else reads."""
    graph = compilation.graph
    results = frozenset(graph.outputs)
    nodes = {}
    stand_ins: dict[Tensor, Tensor] = {}

    def only_orders(tensor: Tensor, body: Graph) -> bool:
        readers = {graph.ops[number].type for number in graph.readers.get(tensor, ())}
        is_effect = body.ops[body.producer[tensor]].type == "Assign"
        return readers == {"UpdateState"} and tensor not in results and not is_effect

    for node in filter(compilation.is_new, graph.fused_nodes):
        body = node.body
        if body and len(body.outputs) > 1 and (idle := [t for t in body.outputs if only_orders(t, body)]):
            kept = [tensor for tensor in body.outputs if tensor not in idle]
            later = _later_outputs(body, kept)
            kept += (tensor for tensor in idle if tensor not in later)
            nodes[node] = fused_node(node.name, body.name, needed_ops(body.ops, kept), kept)
            for tensor in filter(later.__contains__, idle):
                stand_ins[tensor], op = later[tensor], body.ops[body.producer[tensor]]
                compilation.steps.append(Step(OutputDropped(op, "it only orders side effects"), (op,)))
    if nodes:
        compilation.rebuild((nodes.get(op, op) for op in graph.ops), stand_ins)


def _later_outputs(body: Graph, outputs: Iterable[Tensor]) -> dict[Tensor, Tensor]:
    """For each tensor, one of these outputs that needs it."""
    later = {tensor: tensor for tensor in outputs}
    for op in reversed(body.ops):
        for tensor in op.inputs if op.output in later else ():
            later.setdefault(tensor, later[op.output])
    return later


PASS = Pass(extend_output_for_update_state, "simplify")
