"""DVM loads and stores bfloat16, but computes in float32."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from explorer.fusion.compilation import Compilation
from explorer.fusion.editor import BodyEditor, with_cast_form
from explorer.fusion.passes import Pass
from explorer.graph import Op, Tensor


def convert_bfloat16(compilation: Compilation) -> None:
    """Lets ops on bfloat16 work in float32, with a Cast wherever bfloat16 is read or needed."""
    release = compilation.settings.release
    for editor in compilation.bodies():
        _widen(editor, release.data["bfloat16_inputs"], release["bfloat16_passes_through"])


def _widen(editor: BodyEditor, keeps: Mapping[str, Collection[int]], passing: Collection[str]) -> None:
    widened: dict[Tensor, Tensor] = {}
    casts: dict[Tensor, Tensor] = {}

    def wide(op: Op, tensor: Tensor) -> Tensor:
        if tensor.dtype != "bfloat16" or tensor in widened:
            return widened.get(tensor, tensor)
        if (source := editor.producer(tensor)) and source.type == "Cast":
            tensor = source.inputs[0]
        if tensor not in casts:
            casts[tensor] = editor.converted(op, tensor, "float32")
        return casts[tensor]

    for op in [op for op in editor.ops if any(tensor.dtype == "bfloat16" for tensor in op.inputs)]:
        if op.type in keeps:
            inputs = [t if slot in keeps[op.type] else widened.get(t, t) for slot, t in enumerate(op.inputs)]
            editor.put(replace(op, inputs=tuple(inputs)))
        elif op.type not in passing or op.inputs[0] in widened:
            marked = with_cast_form(op, "operand")
            changed = replace(marked, inputs=tuple(wide(marked, tensor) for tensor in op.inputs))
            if op.output.dtype == "bfloat16":
                widened[op.output] = editor.compute_in("float32", changed)
            else:
                editor.put(changed)
            editor.note(op, "DVM computes bfloat16 in float32")


PASS = Pass(convert_bfloat16, "simplify", only_on=("DVM",))
