"""Equal slices that together cover a tensor, such as one for each head or gate, become one `ops.split`.

Each slice is a launch. So is its gradient, which also fills a whole tensor with zeros before all are added
up. The gradient of a split is one Concat.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from explorer.analysis.rewrites.rewrite import Rewrite, Site, instead_of, readers, step_towards
from explorer.fusion.editing import whole
from explorer.graph import Graph, Help, Op, Tensor

_RESHAPING_MASKS = ("new_axis_mask", "shrink_axis_mask", "ellipsis_mask")


def _sites(graph: Graph) -> Iterator[Site]:
    by_source: dict[tuple[Tensor, int], list[Op]] = {}
    for op in graph.ops:
        if op.type == "StridedSlice" and (axis := _cut_axis(op)) is not None and _is_subscript(op):
            by_source.setdefault((op.inputs[0], axis), []).append(op)
    all_gradients = [op for op in graph.ops if op.type == "StridedSliceGrad"]
    for (source, axis), slices in by_source.items():
        if not (slices := _in_order(slices, axis)):
            continue
        gradient = _gradient(graph, all_gradients, slices, axis)
        if gradient is not None:
            split = instead_of(slices[0], "Split", source, whole(axis), whole(len(slices)))
            split = replace(split, outputs=tuple(replace(op.output) for op in slices))
            parts = (
                instead_of(op, "TupleGetItem", split.outputs[place], whole(place))
                for place, op in enumerate(slices)
            )
            yield Site(tuple(slices), (split, *parts, *gradient))


def _is_subscript(op: Op) -> bool:
    """Whether the user's own line takes this slice, and not a library function that the line calls."""
    if not op.source or op.source.distance or op.source.is_uncertain:
        return False
    inner = op.stack[len(op.stack) - op.stack[::-1].index(op.source) :]
    return bool(re.search(r"\[[^]]*:", op.source.text)) and all(
        "multitype_ops" in each.file for each in inner
    )


def _shapes(op: Op) -> tuple[Sequence[int], Sequence[int]]:
    """Returns the shape of the whole tensor and that of the slice, for a slice or for its gradient."""
    first, second = op.inputs[0].shape, op.output.shape
    return (first, second) if op.type == "StridedSlice" else (second, first)


def _cut_axis(op: Op) -> int | None:
    """Returns the only axis that a slice shortens, if it takes consecutive elements and keeps all axes."""
    (full, part), (begin, _, strides) = _shapes(op), (each.value for each in op.operands[-3:])
    if not (isinstance(begin, tuple) and isinstance(strides, tuple) and set(strides) == {1}):
        return None
    if len(full) != len(part) or any(op.attrs.get(mask) for mask in _RESHAPING_MASKS):
        return None
    axes = [axis for axis in range(len(full)) if full[axis] != part[axis]]
    return axes[0] if len(axes) == 1 and axes[0] < len(begin) and min(*full, *part) > 0 else None


def _start(op: Op, axis: int) -> int:
    begin = op.operands[-3].value
    assert isinstance(begin, tuple)
    size = _shapes(op)[0][axis]
    return 0 if op.attrs.get("begin_mask", 0) >> axis & 1 else int(max(begin[axis], -size) % size)


def _in_order(ops: Sequence[Op], axis: int) -> list[Op]:
    """Returns the slices from first to last if they are equal and cover the axis once, and else none."""
    full, part = (shape[axis] for shape in _shapes(ops[0]))
    ordered = sorted(ops, key=lambda op: _start(op, axis))
    spans = [(_start(op, axis), _shapes(op)[1][axis]) for op in ordered]
    return ordered if spans == [(start, part) for start in range(0, full, part)] else []


def _gradient(
    graph: Graph, all_gradients: Sequence[Op], slices: Sequence[Op], axis: int
) -> tuple[Op, ...] | None:
    """Returns the ops that replace the sum of the slices' gradients. None means that it was not found."""
    lines, shapes = {op.source for op in slices}, _shapes(slices[0])
    of_these_shapes = [op for op in all_gradients if _shapes(op) == shapes]
    if not of_these_shapes:
        return ()
    # Gradients that have lost their line give no sum here, and so count as not found.
    gradients = {op.output: op for op in of_these_shapes if op.source in lines}
    sums = dict.fromkeys(op for each in gradients for op in readers(graph, each))
    new_ops: list[Op] = []
    for total in sums:  # a line that runs in several layers has a sum for each
        parts = _in_order([gradients[each] for each in total.inputs if each in gradients], axis)
        if total.type != "AddN" or not parts:
            return None
        joined = (*(op.inputs[0] for op in parts), whole(axis))
        if others := [each for each in total.inputs if each not in gradients]:
            concat = step_towards(total, "Concat", *joined)
            new_ops += [concat, instead_of(total, "AddN", *others, concat.output)]
        else:
            new_ops.append(instead_of(total, "Concat", *joined))
    return tuple(new_ops) or None


REWRITE = Rewrite(
    code="rewrite-slices",
    headline="The slice on this line is one of several that cover a tensor, and each is a launch of its own",
    help=Help("take all the parts at once:", "ops.split(x, size, axis)"),
    sites=_sites,
    dtypes={"cpu": ("float32",), "ascend-dvm": ("float32", "float16")},
    covers_gradient=True,
)
