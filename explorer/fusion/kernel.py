"""From areas back to a graph: a fused node for each composite area, plain ops for each basic one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from explorer.fusion.split.snapshot import AreaState, Snapshot
from explorer.fusion.split.trace import Split
from explorer.graph import Graph, Op


@dataclass(frozen=True, eq=False)
class Kernel:
    """A composite area. `node` is named after the cluster and the area; its body bears MindSpore's label."""

    split: Split
    area: AreaState
    node: Op

    @property
    def body(self) -> Graph:
        assert self.node.body is not None
        return self.node.body


def kernel_of(split: Split, area: AreaState, snapshot: Snapshot | None = None) -> Kernel:
    """An area of the snapshot, by default the result. A whole cluster keeps its label and order of inputs."""
    snapshot = snapshot or split.result
    if len(snapshot.areas) == 1:
        body = split.graph
    else:
        label = "_".join(split.graph.ops[number].type for number in sorted(set(area.ops))) + "_split"
        body = snapshot.body(area, label)
    return Kernel(split, area, body.as_node(f"{split.name}/area{area.id}"))


def kernels_of(split: Split) -> list[Kernel]:
    return [kernel_of(split, area) for area in split.areas if area.mode == "composite"]


def assemble(graph: Graph, splits: Mapping[str, Split], kernels: Iterable[Kernel]) -> Graph:
    nodes = {(kernel.split.name, kernel.area.id): kernel.node for kernel in kernels}
    ops: list[Op] = []
    for op in graph.ops:
        if op.body is None:
            ops.append(op)
            continue
        result = splits[op.name].result
        for area in result.order:
            if node := nodes.get((op.name, area)):
                ops.append(node)
            else:
                own = set(result.areas[area].ops) - result.areas[area].copies
                ops.extend(op.body.ops[number] for number in sorted(own))
    return Graph(graph.name, graph.inputs, tuple(ops), graph.outputs)
