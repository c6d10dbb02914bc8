"""Whatever a user brings, as one model."""

from pathlib import Path

from explorer.graph import CompiledGraph, Model
from explorer.graph.graph import UniqueNames
from explorer.readers.composite import read_composite
from explorer.readers.ir_dump import build_graph
from explorer.readers.ir_listing import ENTRY, read_listing
from explorer.readers.text import AnyPath, Progress, read_head, read_json


def load(*paths: AnyPath, progress: Progress | None = None) -> Model:
    """Read dumps or kernel JSON."""
    files, names = [Path(path) for path in paths], UniqueNames()
    name = files[0].name.partition(".")[0]
    if not ENTRY.search(read_head(files[0])):
        return Model.of_clusters(name, [read_composite(read_json(file), file, names=names) for file in files])
    graphs = [build_graph(read_listing(file, progress), names) for file in files]
    compiled = [CompiledGraph(clustered=g) if g.fused_nodes else CompiledGraph(unfused=g) for g in graphs]
    return Model(name, tuple(compiled))
