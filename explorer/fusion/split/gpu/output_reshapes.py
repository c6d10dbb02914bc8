"""The last stage: a Reshape at the end of a kernel is free outside it, so it moves out."""

from explorer.fusion.split.gpu.area import GpuArea, starting_mode
from explorer.fusion.split.gpu.area_graph import GpuAreaGraph
from explorer.fusion.split.gpu.nodes import Node, Source
from explorer.fusion.split.gpu.reasons import ReshapesNeeded
from explorer.fusion.split.op_classes import RESHAPE
from explorer.fusion.split.snapshot import AreaState
from explorer.fusion.split.trace import Detach, PatternInfo, Step

OUTPUT_RESHAPE = PatternInfo(
    "output_reshape",
    "A Reshape that feeds no real work in its kernel moves out, where it costs nothing.",
    "no op in the kernel but a Reshape reads it",
)


def move_reshapes_out(areas: GpuAreaGraph) -> tuple[AreaState, ...]:
    """Moves final Reshapes out of their kernels, and returns the final areas. Edges are not updated."""
    kept: list[AreaState] = []
    moved: list[AreaState] = []
    for area in areas.living():
        state = area.state()
        reshapes = sum([node.op_class is RESHAPE for node in area.nodes])
        if 0 < reshapes < area.size:
            state, changes = _detach(area, state, len(areas.by_id) + len(moved))
            moved += [change.new for change in changes]
            refusal = None if changes else ReshapesNeeded(reshapes)
            areas.record(Step(OUTPUT_RESHAPE.name, area.id, refusal, changes=changes))
        kept.append(state)
    return (*kept, *moved)


def _trailing_reshapes(area: GpuArea) -> list[Node]:
    trailing: dict[Source, Node] = {node: node for node in area.nodes if node.op_class is RESHAPE}
    needed = [node for node in area.nodes if node.op_class is not RESHAPE]
    for node in needed:
        needed += [trailing.pop(source) for source in node.inputs if source in trailing]
    return list(trailing.values())


def _detach(area: GpuArea, state: AreaState, first_id: int) -> tuple[AreaState, tuple[Detach, ...]]:
    """Takes the final Reshapes out of one area. MindSpore still reports a copied one in the area."""
    trailing = _trailing_reshapes(area)
    leaving = [node for node in trailing if not node.is_copy]
    if not leaving:
        return state, ()
    op_class, mode = area.op_class, area.mode
    if area.size - len(trailing) == 1:
        last = next(node for node in area.nodes if node.op_class is not RESHAPE)
        op_class, mode = last.op_class, starting_mode(last)
    ops = list(state.ops)
    changes = []
    for number, node in enumerate(leaving, first_id):
        ops.remove(node.number)
        changes.append(Detach(area.id, AreaState(number, (node.number,), RESHAPE, "basic"), op_class, mode))
    copies = state.copies | {node.number for node in leaving}.intersection(ops)
    return AreaState(area.id, tuple(ops), op_class, mode, copies, state.stitches), tuple(changes)
