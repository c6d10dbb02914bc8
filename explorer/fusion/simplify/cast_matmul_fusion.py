"""Lets a MatMul read its bias in float32."""

from dataclasses import replace

from explorer.fusion.editing import is_cast
from explorer.fusion.editor import BodyEditor
from explorer.fusion.passes import Pass, in_bodies


def cast_matmul_fusion(editor: BodyEditor) -> None:
    """Drops a Cast to float16 that only makes a MatMul's bias from an input of the cluster."""
    for op in editor.ops:
        cast = editor.producer(op.inputs[2]) if op.type == "MatMul" and len(op.inputs) == 3 else None
        is_own = cast and is_cast(cast, "float32", "float16") and editor.reads[cast.output] == 1
        if cast and is_own and not editor.producer(cast.inputs[0]):
            editor.put(replace(op, inputs=(*op.inputs[:2], cast.inputs[0])))
            editor.note(op, "it reads its bias in float32", [cast])


PASS = Pass(in_bodies(cast_matmul_fusion, holding=["MatMul"]), "simplify", level=2, only_on=("Ascend",))
