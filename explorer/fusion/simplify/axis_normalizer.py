"""Writes every reduction's axes in one way."""

from dataclasses import replace

from explorer.fusion.editing import integers
from explorer.fusion.editor import BodyEditor
from explorer.fusion.passes import Pass, in_bodies
from explorer.fusion.simplify.conditions import listed_axes
from explorer.graph.tensor import UNKNOWN_RANK

_REDUCTIONS = ("ReduceSum", "ReduceMax", "ReduceMin")


def axis_normalizer(editor: BodyEditor) -> None:
    """Spells out the axes of each reduction, counted from 0 and in order."""
    for op in editor.ops:
        if op.type in _REDUCTIONS and len(op.inputs) > 1 and op.inputs[0].shape != UNKNOWN_RANK:
            axes = tuple(listed_axes(op) or range(max(len(op.inputs[0].shape), 1)))
            if axes != op.inputs[1].value:
                editor.put(replace(op, inputs=(op.inputs[0], integers(sorted(axes)), *op.inputs[2:])))
                editor.note(op, f"its axes are written {sorted(axes)}")


PASS = Pass(in_bodies(axis_normalizer), "simplify")
