"""Spells out the Casts that an op of mixed dtypes implies."""

from dataclasses import replace

from explorer.fusion.compilation import Compilation
from explorer.fusion.editing import breadth
from explorer.fusion.editor import BodyEditor, with_cast_form
from explorer.fusion.passes import Pass
from explorer.fusion.simplify.graph_kernel_cse import merge_repeats
from explorer.graph import Op


def convert_mix_type(compilation: Compilation) -> None:
    """Casts the inputs of an op that may mix dtypes, such as Mul, to one."""
    types = compilation.settings.release["dvm_mixes_dtypes_in"]
    keeps_bool = not compilation.settings.release["mixed_comparisons_cast_result"]
    for editor in compilation.bodies(holding=types):
        mixed = [op for op in editor.ops if op.type in types and _is_mixed(op, keeps_bool)]
        for op in mixed:
            _unmix(editor, with_cast_form(op, "operand"), keeps_bool)
        if mixed:
            merge_repeats(editor, compilation)


def _is_mixed(op: Op, keeps_bool: bool) -> bool:
    dtypes = {tensor.dtype for tensor in op.inputs}
    return len(dtypes) > 1 or (
        dtypes == {"bfloat16"} if keeps_bool and op.output.dtype == "bool" else dtypes != {op.output.dtype}
    )


def _unmix(editor: BodyEditor, op: Op, keeps_bool: bool) -> None:
    dtypes = {tensor.dtype for tensor in op.inputs}
    working = "float32" if "bfloat16" in dtypes else max(dtypes, key=breadth)
    inputs = tuple(editor.converted(op, tensor, working) for tensor in op.inputs)
    editor.compute_in(
        "bool" if keeps_bool and op.output.dtype == "bool" else working, replace(op, inputs=inputs)
    )
    editor.note(
        op, f"its inputs are cast to {working}" if inputs != op.inputs else f"it computes in {working}"
    )


PASS = Pass(convert_mix_type, "cluster")
