"""The areas of one cluster as the GPU splitter sets them up and merges them, and the record of that."""

from collections.abc import Sequence

from explorer.fusion.split.area import Area, link
from explorer.fusion.split.area_graph import AreaGraph
from explorer.fusion.split.gpu.area import GpuArea, area_of
from explorer.fusion.split.gpu.nodes import Node, read_nodes
from explorer.fusion.split.gpu.reach_table import ReachTable
from explorer.fusion.split.reasons import Circle
from explorer.fusion.split.size_limit import Offer, SizeCheck, check_size
from explorer.fusion.split.trace import Merge, Step, Verdict
from explorer.graph import Graph


class GpuAreaGraph(AreaGraph):
    """The areas of one cluster. Neighbours come in the order of their edges' making, which decides ties."""

    def __init__(self, graph: Graph, limit: int) -> None:
        self.inputs, nodes = read_nodes(graph)
        self.by_id = _initial_areas(graph, nodes)
        super().__init__(graph, list(self.by_id))
        self.table = ReachTable(self.by_id)
        self.limit = limit
        self.steps: list[Step] = []
        self.touched: list[GpuArea] = []
        """A log of the areas that gained ops, with an entry for each gain."""
        self.rewired: list[GpuArea] = []
        """A log of the areas that lost or gained a user through a copy."""
        self._said_at: dict[Step, int] = {}

    def producers(self, area: Area) -> list[Area]:
        return list(area.producers)

    def users(self, area: Area) -> list[Area]:
        return list(area.users)

    def circle(self, producer: Area, user: Area) -> Circle | None:
        return self.table.circle(producer, user)

    def living(self) -> list[GpuArea]:
        return [area for area in self.by_id if area.ops]

    def check_size(self, area: Area, proposed: Sequence[Verdict]) -> SizeCheck:
        offers = [Offer(verdict.area, len(self.areas[verdict.area].ops)) for verdict in proposed]
        return check_size(len(area.ops), offers, self.limit)

    def merge(self, area: GpuArea, other: GpuArea) -> Merge:
        in_front = area.take(other)
        return Merge(area.id, other.id, in_front, area.op_class, area.mode)

    def settle(self, merges: Sequence[Merge]) -> bool:
        """Updates the reach table after a step's merges. Returns whether they closed a first cycle."""
        survivor = self.by_id[merges[-1].area]
        survivor.changed_at = len(self.steps)
        self.touched.append(survivor)
        return self.table.merge(survivor, [self.by_id[merge.absorbed] for merge in merges])

    def record(self, step: Step) -> None:
        """Add the step, unless it only repeats what was said of the very same areas."""
        if not step.changes:
            said_at = self._said_at.get(step)
            if said_at is not None and all(
                self.by_id[number].changed_at < said_at
                for number in (step.area, *[verdict.area for verdict in step.verdicts])
            ):
                return
            self._said_at[step] = len(self.steps)
        self.steps.append(step)


def _initial_areas(graph: Graph, nodes: Sequence[Node]) -> list[GpuArea]:
    areas = []
    for node in nodes:
        area = node.holder = GpuArea(node.number, node, node.number in graph.output_ops or not node.readers)
        for source in node.inputs:
            if isinstance(source, Node):
                link(area_of(source), area, node.relation(source))
        areas.append(area)
    for area in areas:
        if len(area.users) > 1:
            area.users = dict(reversed(area.users.items()))
    return areas
