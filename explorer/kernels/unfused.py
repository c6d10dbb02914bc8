"""The graphs that the TBE passes and kernel selection work on. Both come before graph-kernel fusion."""

from dataclasses import replace

from explorer.graph import Graph, Model


def unfused_graphs(model: Model) -> list[Graph]:
    """Each graph before expansion; where the input lacks that, with its clusters opened up."""
    graphs = (each.unfused or each.latest for each in model.graphs)
    return [replace(graph, ops=tuple(dict.fromkeys(graph.leaves()))) for graph in graphs]


def unfused_notes(model: Model) -> list[str]:
    if all(each.unfused for each in model.graphs):
        return []
    return ["The input has no graph from before clustering, so the ops inside its clusters are used."]
