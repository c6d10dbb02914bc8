"""The order in which MindSpore lists a graph's ops."""

from explorer.graph import Graph, Op


def execution_order(graph: Graph) -> list[Op]:
    """Depth first from the outputs, operands from left to right. Ops that feed no output come last."""
    made_by = {tensor: op for op in graph.ops for tensor in op.outputs}
    order: list[Op] = []
    is_done: dict[Op, bool] = {}
    stack = [*reversed(graph.ops), *[made_by[each] for each in reversed(graph.outputs) if each in made_by]]
    while stack:
        op = stack.pop()
        if op not in is_done:
            is_done[op] = False
            stack.append(op)
            for tensor in reversed(op.inputs):
                if (producer := made_by.get(tensor)) and producer not in is_done:
                    stack.append(producer)
        elif not is_done[op]:
            is_done[op] = True
            order.append(op)
    return order
