"""The order in which MindSpore lists a graph's ops."""

from explorer.fusion.editing import post_order
from explorer.graph import Graph, Op


def execution_order(graph: Graph) -> list[Op]:
    """Depth first from the outputs, operands from left to right. Ops that feed no output come last."""
    made_by = {tensor: op for op in graph.ops for tensor in op.outputs}
    return post_order([*graph.outputs, *made_by], made_by.get)
