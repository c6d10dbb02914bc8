"""Lets ops that are blind to dtype work in float16."""

from dataclasses import replace

from explorer.fusion.editing import is_cast
from explorer.fusion.editor import BodyEditor
from explorer.fusion.passes import Pass, in_bodies
from explorer.graph import Op

_DTYPE_BLIND = {
    **dict.fromkeys(
        ("TransData", "Transpose", "ExpandDims", "Reshape", "Squeeze", "Tile", "Neg", "ReLU"), (0,)
    ),
    **dict.fromkeys(("Maximum", "Minimum"), (0, 1)),
    "Select": (1, 2),
}
"""Ops that give the same result before or after a Cast, with the positions of their data."""


def reorder_ops(editor: BodyEditor) -> None:
    """Moves a Cast across an op that is blind to dtype, so that the op works in float16."""
    moved = True
    while moved:
        moved = False
        for stale in editor.ops:
            op = editor.producer(stale.output)
            moved |= op is not None and (_cast_down_earlier(editor, op) or _cast_up_later(editor, op))


def _cast_down_earlier(editor: BodyEditor, cast: Op) -> bool:
    blind = editor.producer(cast.inputs[0]) if is_cast(cast, "float32", "float16") else None
    if blind is None or blind.type not in _DTYPE_BLIND or editor.reads[blind.output] > 1:
        return False
    data = _DTYPE_BLIND[blind.type]
    inputs = [editor.cast(cast, t, "float16") if slot in data else t for slot, t in enumerate(blind.inputs)]
    editor.put(replace(blind, inputs=tuple(inputs), outputs=cast.outputs))
    editor.note(cast, f"the Cast to float16 moves before {blind.type}")
    return True


def _cast_up_later(editor: BodyEditor, blind: Op) -> bool:
    casts = {slot: editor.producer(blind.inputs[slot]) for slot in _DTYPE_BLIND.get(blind.type, ())}
    movable = {
        s: op
        for s, op in casts.items()
        if op and is_cast(op, "float16", "float32") and editor.reads[op.output] == 1
    }
    if not casts or len(movable) < len(casts):
        return False
    inputs = tuple(movable[slot].inputs[0] if slot in movable else t for slot, t in enumerate(blind.inputs))
    narrow = replace(blind.output, dtype="float16")
    editor.put(replace(blind, inputs=inputs, outputs=(narrow,)))
    editor.put(replace(movable[min(movable)], inputs=(narrow,), outputs=blind.outputs))
    editor.note(blind, "the Cast to float32 moves after it")
    return True


PASS = Pass(in_bodies(reorder_ops, holding=["Cast"]), "simplify", level=2)
