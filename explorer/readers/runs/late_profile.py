"""Adds a profile to a model that has already been read."""

from dataclasses import replace

from explorer.graph import CompiledGraph, Model
from explorer.graph.records import Profile


def is_lone_profile(model: Model) -> bool:
    return model.profile is not None and all(g.result and g.result.shows == "names" for g in model.graphs)


def with_profile(model: Model, lone_profile: Model) -> Model:
    """Returns the model with the times, and the notes, of a profile that was read by itself."""
    graphs = tuple(with_profiled_names(graph, lone_profile.profile) for graph in model.graphs)
    notes = tuple(dict.fromkeys([*model.notes, *lone_profile.notes]))
    return replace(model, graphs=graphs, profile=lone_profile.profile, notes=notes, paths=())


def with_profiled_names(graph: CompiledGraph, profile: Profile | None) -> CompiledGraph:
    """MindSpore numbers its nodes afresh after the last dump, and a profile has those final names."""
    if not (profile and graph.result and graph.result.shows in ("split", "graph", "labels")):
        return graph
    return replace(graph, result=graph.result.renamed(timing.name for timing in profile.timings))
