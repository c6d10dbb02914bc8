"""Finds the form of a cluster with the fewest Reshapes and changes of layout.

For each pair of shapes, the ops that could work in either form a network, and its minimum cut says where the
fewest Reshapes are needed. This is what turns Reshape, GeLU, Reshape after a Dense layer into GeLU alone. The
same goes for each pair of layouts, and the Transposes between them.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from explorer.fusion.compilation import Compilation
from explorer.fusion.editing import integers, scalar_value
from explorer.fusion.editor import BodyEditor
from explorer.fusion.passes import Pass
from explorer.fusion.simplify.minimum_cut import source_side
from explorer.fusion.split.op_classes import ELEMWISE, op_classes
from explorer.graph import DEFAULT_FORMAT, Op, Tensor

_Form = Any
"""A shape, or the name of a layout."""

_ORDERS = {
    (3, "NCHW", "NHWC"): (1, 2, 0),
    (3, "NHWC", "NCHW"): (2, 0, 1),
    **{(4, plain, "NHWC"): (0, 2, 3, 1) for plain in (DEFAULT_FORMAT, "NCHW")},
    **{(4, "NHWC", plain): (0, 3, 1, 2) for plain in (DEFAULT_FORMAT, "NCHW")},
}
"""The Transposes that MindSpore can insert, by rank and layouts."""


@dataclass(frozen=True)
class _Transform:
    """Reshape or Transpose, between two forms."""

    type: str
    forms: tuple[_Form, _Form]

    def form(self, tensor: Tensor) -> _Form:
        return tensor.shape if self.type == "Reshape" else tensor.format

    def matches(self, op: Op) -> bool:
        return op.type == self.type and {self.form(op.inputs[0]), self.form(op.output)} == set(self.forms)

    def is_free(self, tensor: Tensor) -> bool:
        """Whether the tensor needs no Transpose, as a single element is the same in every layout."""
        return self.type == "Transpose" and tensor.elements == 1

    def operand(self, tensor: Tensor, form: _Form) -> tuple[int, ...] | None:
        """The shape or the order of axes that gives the other form."""
        return form if self.type == "Reshape" else _ORDERS.get((len(tensor.shape), tensor.format, form))

    def applied(self, tensor: Tensor, form: _Form) -> Tensor:
        if self.type == "Reshape":
            return replace(tensor, shape=form)
        order = self.operand(tensor, form) or range(len(tensor.shape))
        return replace(tensor, shape=tuple(tensor.shape[axis] for axis in order), format=form)


@dataclass
class _Region:
    """Transforms of one kind, with the elementwise ops that connect them."""

    transform: _Transform
    ops: list[Op] = field(default_factory=list)
    """The region's ops, in the graph's order."""
    exits: list[Tensor] = field(default_factory=list)
    """The region's tensors that are read from outside it, once for each read."""
    origin: dict[Tensor, Tensor] = field(default_factory=dict)
    """For each tensor, the tensor that it is a reshaped or transposed form of, or else itself."""

    @property
    def flexible(self) -> list[Op]:
        return [op for op in self.ops if op.type != self.transform.type]


def transform_op_optimizer(compilation: Compilation) -> None:
    """Removes Reshapes and changes of layout, by letting the ops between them work in the other form."""
    classes = op_classes(compilation.settings.release)
    elementwise = {name for name, kind in classes.items() if kind == ELEMWISE}
    for op_type in ("Transpose", "Reshape"):
        for editor in compilation.bodies(holding=[op_type]):
            for transform in _transforms(editor, op_type):
                _cancel(editor, transform, elementwise)


def _transforms(editor: BodyEditor, op_type: str) -> Collection[_Transform]:
    found: dict[frozenset[_Form], _Transform] = {}
    for op in editor.ops:
        if op_type == "Reshape" and op.output.is_dynamic:
            return ()
        if op.type == op_type and (op.inputs[0].format == op.output.format) == (op_type == "Reshape"):
            ends = op.inputs[0], op.output
            forms = [end.shape if op_type == "Reshape" else end.format for end in ends]
            if forms[0] != forms[1]:
                found.setdefault(frozenset(forms), _Transform(op_type, (forms[0], forms[1])))
    return found.values()


def _cancel(editor: BodyEditor, transform: _Transform, elementwise: Collection[str]) -> None:
    regions = list(_regions(editor, transform, elementwise))
    before = sum(op.type == transform.type for region in regions for op in region.ops)
    # As in MindSpore, a transform that stands alone counts before but not after.
    plans = [(region, _best_forms(region)) for region in regions if len(region.ops) > 1]
    needed = [each for plan in plans for each in _transforms_needed(*plan).items()]
    are_known = all(transform.operand(*each) is not None for each in needed)
    if are_known and len(needed) < before:
        for plan in plans:
            _apply(editor, *plan)


@lru_cache(2**12)  # it is asked again for each pair of forms
def _data(op: Op) -> tuple[Tensor, ...]:
    if op.type in ("Reshape", "Transpose"):
        return (op.inputs[0],)
    return tuple(tensor for tensor in op.operands if scalar_value(tensor) is None)


def _regions(editor: BodyEditor, transform: _Transform, elementwise: Collection[str]) -> Iterator[_Region]:
    def belongs(op: Op) -> bool:
        form = transform.form(op.output)
        if form not in transform.forms or op.type not in elementwise:
            return transform.matches(op)
        return all(transform.form(tensor) == form for tensor in _data(op))

    position = {op: number for number, op in enumerate(editor.ops) if belongs(op)}
    touching: dict[Tensor, list[Op]] = {}
    for op in position:
        for tensor in (*_data(op), op.output):
            touching.setdefault(tensor, []).append(op)
    seen: set[Op] = set()
    for start in position:
        if start.type == transform.type and start not in seen:
            seen.add(start)
            found = [start]
            for op in found:
                for tensor in (*_data(op), op.output):
                    fresh = set(touching.pop(tensor, ())) - seen
                    seen |= fresh
                    found += fresh
            yield _region(transform, sorted(found, key=position.__getitem__), editor.reads)


def _region(transform: _Transform, ops: list[Op], reads: Mapping[Tensor, int]) -> _Region:
    region = _Region(transform, ops)
    inside = Counter(tensor for op in ops for tensor in _data(op))
    for op in ops:
        for tensor in _data(op):
            region.origin.setdefault(tensor, tensor)
        region.origin[op.output] = region.origin[op.inputs[0]] if op.type == transform.type else op.output
    region.exits = [tensor for tensor in region.origin for _ in range(reads[tensor] - inside[tensor])]
    return region


def _best_forms(region: _Region) -> dict[Tensor, _Form]:
    """The form in which each flexible op should give its result."""
    first, second = region.transform.forms
    flexible = {op.output for op in region.flexible}
    fixed: dict[Hashable, Tensor] = {}
    edges: list[tuple[Hashable, Hashable]] = []
    for value in dict.fromkeys(region.origin.values()):
        edges.append((value, (value, "shared")))  # one transform here serves every reader
        if value not in flexible:
            fixed[value] = value
    for op in region.flexible:
        edges += (((region.origin[tensor], "shared"), op.output) for tensor in _data(op))
    for number, tensor in enumerate(region.exits):
        fixed[number] = tensor
        edges.append(((region.origin[tensor], "shared"), number))
    sources = [node for node, tensor in fixed.items() if region.transform.form(tensor) == first]
    near = source_side(edges, sources, fixed.keys() - set(sources))
    return {tensor: first if tensor in near else second for tensor in flexible}


def _transforms_needed(region: _Region, chosen: Mapping[Tensor, _Form]) -> dict[Tensor, _Form]:
    """The values that are also needed in their other form, and that form."""
    transform, needed = region.transform, {}
    wanted = [(tensor, chosen[op.output]) for op in region.flexible for tensor in _data(op)]
    for tensor, form in (*wanted, *((tensor, transform.form(tensor)) for tensor in region.exits)):
        value = region.origin[tensor]
        own = chosen.get(value, transform.form(value))
        if own != form and not transform.is_free(value):
            needed[value] = form if transform.form(value) == own else own
    return needed


def _apply(editor: BodyEditor, region: _Region, chosen: Mapping[Tensor, _Form]) -> None:
    transform, origin = region.transform, region.origin
    old = {(origin[op.output], transform.form(op.output)): op for op in region.ops if transform.matches(op)}
    example = next(iter(old.values()))
    made = {value: value for value in origin.values() if value not in chosen}
    others: dict[Tensor, Tensor] = {}

    def in_form(tensor: Tensor, form: _Form) -> Tensor:
        source = made[origin[tensor]]
        if transform.form(source) == form or transform.is_free(source):
            return source
        if source not in others:
            op = old.get((origin[tensor], form)) or replace(example, name=editor.claim(example.name))
            result = transform.applied(source, form)
            others[source] = replace(result, name=op.name, is_constant=False, is_weight=False)
            operand = integers(transform.operand(source, form) or ())
            editor.put(replace(op, inputs=(source, operand), outputs=(others[source],)))
        return others[source]

    for op in region.flexible:
        form = chosen[op.output]
        inputs = tuple(in_form(t, form) if t in origin else t for t in op.inputs)
        made[op.output] = transform.applied(op.output, form)
        editor.put(replace(op, inputs=inputs, outputs=(made[op.output],)))
        if form != transform.form(op.output):
            editor.note(op, f"it works in the form of its neighbours, to save {transform.type}s")
    results = {op.output for op in region.ops}
    stand_ins = {t: in_form(t, transform.form(t)) for t in region.exits if t in results}
    for tensor, stand_in in stand_ins.items():
        editor.substitute(tensor, stand_in)


PASS = Pass(transform_op_optimizer, "simplify", level=2)
