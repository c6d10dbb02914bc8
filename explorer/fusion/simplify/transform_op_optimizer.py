"""Finds the form of a cluster with the fewest Reshapes.

For each pair of shapes, the ops that could work in either form a network, and its minimum cut says where the
fewest Reshapes are needed. This is what turns Reshape, GeLU, Reshape after a Dense layer into GeLU alone.
"""

from collections import Counter, deque
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from explorer.fusion.compilation import Compilation
from explorer.fusion.editing import integers, scalar_value
from explorer.fusion.editor import BodyEditor
from explorer.fusion.passes import Pass
from explorer.fusion.split.op_classes import ELEMWISE, op_classes
from explorer.graph import Op, Shape, Tensor


@dataclass
class _Region:
    """Reshapes between two shapes, with the elementwise ops that connect them."""

    shapes: tuple[Shape, Shape]
    ops: list[Op] = field(default_factory=list)
    """In order."""
    exits: list[Tensor] = field(default_factory=list)
    """What is read from outside, once for each read."""
    origin: dict[Tensor, Tensor] = field(default_factory=dict)
    """For each tensor, the one that it is a reshaped form of, or itself."""

    @property
    def flexible(self) -> list[Op]:
        return [op for op in self.ops if op.type != "Reshape"]


def transform_op_optimizer(compilation: Compilation) -> None:
    """Removes Reshapes by letting the elementwise ops between them work in the other shape."""
    elementwise = {
        name for name, kind in op_classes(compilation.settings.release).items() if kind == ELEMWISE
    }
    for editor in compilation.bodies(holding="Reshape"):
        _cancel_reshapes(editor, elementwise)


def _cancel_reshapes(editor: BodyEditor, elementwise: Collection[str]) -> None:
    ops = editor.ops
    if any(op.output.is_dynamic for op in ops):
        return
    pairs: dict[frozenset[Shape], tuple[Shape, Shape]] = {}
    for op in ops:
        if op.type == "Reshape" and op.inputs[0].shape != op.output.shape:
            shapes = (op.inputs[0].shape, op.output.shape)
            pairs.setdefault(frozenset(shapes), shapes)
    for shapes in pairs.values():
        regions = list(_regions(editor, shapes, elementwise))
        before = sum(op.type == "Reshape" for region in regions for op in region.ops)
        # As in MindSpore, a Reshape that stands alone counts before but not after.
        plans = [(region, _best_shapes(region)) for region in regions if len(region.ops) > 1]
        if sum(len(_reshapes_needed(*plan)) for plan in plans) < before:
            for plan in plans:
                _apply(editor, *plan)


def _data(op: Op) -> list[Tensor]:
    return [op.inputs[0]] if op.type == "Reshape" else [t for t in op.operands if scalar_value(t) is None]


def _regions(
    editor: BodyEditor, shapes: tuple[Shape, Shape], elementwise: Collection[str]
) -> Iterator[_Region]:
    def belongs(op: Op) -> bool:
        if op.type == "Reshape":
            return {op.inputs[0].shape, op.output.shape} == set(shapes)
        return op.type in elementwise and all(tensor.shape == op.output.shape for tensor in _data(op))

    position = {op: n for n, op in enumerate(editor.ops) if op.output.shape in shapes and belongs(op)}
    touching: dict[Tensor, list[Op]] = {}
    for op in position:
        for tensor in (*_data(op), op.output):
            touching.setdefault(tensor, []).append(op)
    seen: set[Op] = set()
    for start in position:
        if start.type == "Reshape" and start not in seen:
            seen.add(start)
            found = [start]
            for op in found:
                for tensor in (*_data(op), op.output):
                    fresh = set(touching.pop(tensor, ())) - seen
                    seen |= fresh
                    found += fresh
            yield _region(shapes, sorted(found, key=position.__getitem__), editor.reads)


def _region(shapes: tuple[Shape, Shape], ops: list[Op], reads: Mapping[Tensor, int]) -> _Region:
    region = _Region(shapes, ops)
    inside = Counter(tensor for op in ops for tensor in _data(op))
    for op in ops:
        for tensor in _data(op):
            region.origin.setdefault(tensor, tensor)
        region.origin[op.output] = region.origin[op.inputs[0]] if op.type == "Reshape" else op.output
    region.exits = [tensor for tensor in region.origin for _ in range(reads[tensor] - inside[tensor])]
    return region


def _best_shapes(region: _Region) -> dict[Tensor, Shape]:
    """The shape in which each flexible op should give its result."""
    first, second = region.shapes
    flexible = {op.output for op in region.flexible}
    fixed: dict[Hashable, Shape] = {}
    edges: list[tuple[Hashable, Hashable]] = []
    for value in dict.fromkeys(region.origin.values()):
        edges.append((value, (value, "shared")))  # one Reshape here serves every reader
        if value not in flexible:
            fixed[value] = value.shape
    for op in region.flexible:
        edges += (((region.origin[tensor], "shared"), op.output) for tensor in _data(op))
    for number, tensor in enumerate(region.exits):
        fixed[number] = tensor.shape
        edges.append(((region.origin[tensor], "shared"), number))
    sources = [node for node, shape in fixed.items() if shape == first]
    near = _source_side(edges, sources, fixed.keys() - set(sources))
    return {tensor: first if tensor in near else second for tensor in flexible}


def _source_side(
    edges: Iterable[tuple[Hashable, Hashable]], sources: Sequence[Hashable], sinks: Collection[Hashable]
) -> Collection[Hashable]:
    """The smallest side of a minimum cut, where each edge carries one unit either way."""
    room: dict[Hashable, Counter[Hashable]] = {}
    for one, other in edges:
        room.setdefault(one, Counter())[other] += 1
        room.setdefault(other, Counter())[one] += 1
    while True:
        came_from: dict[Hashable, Hashable] = dict.fromkeys(sources)
        queue = deque(sources)
        while queue:
            node = queue.popleft()
            for neighbour, spare in room[node].items():
                if spare and neighbour not in came_from:
                    came_from[neighbour] = node
                    queue.extend(() if neighbour in sinks else (neighbour,))
        reached = [node for node in came_from if node in sinks]
        if not reached:
            return came_from.keys()
        for node in reached:
            _send_one(node, came_from, room)


def _send_one(
    sink: Hashable, came_from: Mapping[Hashable, Hashable], room: Mapping[Hashable, Counter[Hashable]]
) -> None:
    path, node = [], sink
    while (before := came_from[node]) is not None:
        if not room[before][node]:
            return
        path.append((before, node))
        node = before
    for before, node in path:
        room[before][node] -= 1
        room[node][before] += 1


def _reshapes_needed(region: _Region, chosen: Mapping[Tensor, Shape]) -> set[Tensor]:
    wanted = [(tensor, chosen[op.output]) for op in region.flexible for tensor in _data(op)]
    wanted += [(tensor, tensor.shape) for tensor in region.exits]
    values = ((region.origin[tensor], shape) for tensor, shape in wanted)
    return {value for value, shape in values if chosen.get(value, value.shape) != shape}


def _apply(editor: BodyEditor, region: _Region, chosen: Mapping[Tensor, Shape]) -> None:
    old = {(region.origin[op.output], op.output.shape): op for op in region.ops if op.type == "Reshape"}
    example = next(iter(old.values()))
    forms = {(value, value.shape): value for value in region.origin.values() if value not in chosen}

    def form(tensor: Tensor, shape: Shape) -> Tensor:
        value = region.origin[tensor]
        if (value, shape) not in forms:
            source = forms[value, chosen.get(value, value.shape)]
            op = old.get((value, shape)) or replace(example, name=editor.claim(example.name))
            forms[value, shape] = replace(
                source, name=op.name, shape=shape, is_constant=False, is_weight=False
            )
            editor.put(replace(op, inputs=(source, integers(shape)), outputs=(forms[value, shape],)))
        return forms[value, shape]

    for op in region.flexible:
        shape = chosen[op.output]
        inputs = tuple(form(t, shape) if t in region.origin else t for t in op.inputs)
        forms[op.output, shape] = replace(op.output, shape=shape)
        editor.put(replace(op, inputs=inputs, outputs=(forms[op.output, shape],)))
        if shape != op.output.shape:
            editor.note(op, "it works in the shape of its neighbours, to save Reshapes")
    made = {op.output for op in region.ops}
    stand_ins = {tensor: form(tensor, tensor.shape) for tensor in region.exits if tensor in made}
    for tensor, stand_in in stand_ins.items():
        editor.substitute(tensor, stand_in)


PASS = Pass(transform_op_optimizer, "simplify", level=2)
