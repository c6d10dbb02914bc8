"""Drops the outputs of a cluster that nothing reads."""

from explorer.fusion.compilation import Compilation
from explorer.fusion.decisions import OutputDropped, Step
from explorer.fusion.editing import with_outputs
from explorer.fusion.passes import Pass


def eliminate_redundant_output(compilation: Compilation) -> None:
    """Drops the outputs of a cluster that nothing reads, and the ops that only they need."""
    graph = compilation.graph
    read = {tensor for op in graph.ops for tensor in op.inputs}.union(graph.outputs)
    nodes = {}
    for node in filter(compilation.is_new, graph.fused_nodes):
        if (body := node.body) and len(body.outputs) > 1:
            producers = {tensor: body.ops[body.producer[tensor]] for tensor in body.outputs}
            kept = [t for t, op in producers.items() if t in read or op.type == "Assign"]
            if len(kept) < len(producers):
                nodes[node] = with_outputs(node, kept)
                dropped = (op for tensor, op in producers.items() if tensor not in kept)
                compilation.steps += (Step(OutputDropped(op, "nothing reads it"), (op,)) for op in dropped)
    if nodes:
        compilation.rebuild(nodes.get(op, op) for op in graph.ops)


PASS = Pass(eliminate_redundant_output, "cluster")
