"""Keeps long sums accurate."""

from dataclasses import replace

from explorer.fusion.editing import is_cast
from explorer.fusion.editor import BodyEditor, with_cast_form
from explorer.fusion.passes import Pass, in_bodies


def raise_reduction_precision(editor: BodyEditor) -> None:
    """Adds up float16 values in float32."""
    sums = [
        with_cast_form(op, "backend")
        for op in editor.ops
        if op.type == "ReduceSum" and op.inputs[0].dtype == "float16"
    ]
    widened = {}
    for op in sums:
        inputs = (editor.cast(op, op.inputs[0], "float32"), *op.inputs[1:])
        widened[op.output] = editor.compute_in("float32", replace(op, inputs=inputs))
        editor.note(op, "a float16 sum is computed in float32")
    casts_in = {op.name for op in sums}
    for op in editor.ops if sums else ():
        is_own = op.name.rpartition("/")[0] in casts_in
        if is_cast(op, "float16", "float32") and op.inputs[0] in widened and not is_own:
            editor.substitute(op.output, widened[op.inputs[0]])
            editor.note(op, "the sum is already there in float32")


PASS = Pass(in_bodies(raise_reduction_precision, holding=["ReduceSum"]), "simplify", level=2)
