"""The graphs that the TBE passes and kernel selection work on. Both come before graph-kernel fusion."""

from collections.abc import Callable, Collection
from dataclasses import replace

from explorer.graph import ExplorerError, Graph, Model, Op
from explorer.graph.errors import unknown_name

_NAMES_SHOWN = 8


def unfused_graphs(model: Model) -> list[Graph]:
    """Each graph before expansion; where the input lacks that, with its clusters opened up."""
    graphs = (each.unfused or each.latest for each in model.graphs)
    return [replace(graph, ops=tuple(dict.fromkeys(graph.leaves()))) for graph in graphs]


def unfused_notes(model: Model) -> list[str]:
    if all(each.unfused for each in model.graphs):
        return []
    return ["The input has no graph from before clustering, so the ops inside its clusters are used."]


def op_named(ops: Collection[Op], name: str) -> Op:
    """By its full name, the end of it, or any unique part."""
    if not isinstance(name, str) or not name.strip():
        raise ExplorerError(f"Name an op by its name or a unique part of it, not {name!r}.")
    wanted = name.strip()
    tests: tuple[Callable[[Op], bool], ...] = (
        lambda op: op.name == wanted,
        lambda op: op.name.endswith(f"/{wanted}"),
        lambda op: wanted.lower() in op.name.lower(),
    )
    for test in tests:
        found = list(filter(test, ops))
        if len(found) == 1:
            return found[0]
        if found:
            names = ", ".join(op.name for op in found[:_NAMES_SHOWN]) + ", …" * (len(found) > _NAMES_SHOWN)
            raise ExplorerError(f"{name!r} fits {len(found):,} ops: {names}. Name one of them.")
    raise unknown_name("op", name, (op.short_name for op in ops))
