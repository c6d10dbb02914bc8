"""Common subexpression elimination."""

from collections.abc import Hashable

from explorer.fusion.compilation import Compilation
from explorer.fusion.decisions import Merged, Step
from explorer.fusion.editor import CAST_FORM, BodyEditor
from explorer.fusion.passes import Pass
from explorer.graph import Op, Tensor

_LABELS = frozenset(
    {"IsFeatureMapOutput", "IsFeatureMapInputList", "pri_format", "input_names", "output_names"}
    | {"in_strategy", "out_strategy", "dst_type"}
)
"""Attributes that are ignored when two ops are compared."""


def graph_kernel_cse(compilation: Compilation) -> None:
    """Lets the first of several equal ops stand for all."""
    for editor in compilation.bodies():
        merge_repeats(editor, compilation)


def merge_repeats(editor: BodyEditor, compilation: Compilation) -> None:
    is_rebuilt = editor.name in compilation.simplified
    # On Ascend a recipe's ops have other kernel information than the model's, until the cluster is rebuilt.
    tells_origin = compilation.settings.target.device == "Ascend" and not is_rebuilt
    first: dict[Hashable, Op] = {}
    for op in list(
        editor.ops
    ):  # as they are now: MindSpore does not look again at the readers of a merged op
        if len(op.outputs) > 1 or op.type == "Assign":
            continue
        is_expanded = "expand_from" in op.node_attrs
        operands = tuple([_identity(tensor, is_expanded, is_rebuilt) for tensor in op.inputs])
        attrs = tuple(sorted((name, str(value)) for name, value in op.attrs.items() if name not in _LABELS))
        form = op.node_attrs.get(CAST_FORM) if op.type == "Cast" else None
        origin = form or (tells_origin and is_expanded)
        key = op.type, operands, op.output.dtype, op.output.format, attrs, origin
        if (earlier := first.setdefault(key, op)) is not op:
            editor.steps.append(Step(Merged(op, earlier), (op,), (earlier,)))
            editor.substitute(op.output, earlier.output)


def _identity(tensor: Tensor, is_expanded: bool, is_rebuilt: bool) -> Hashable:
    """Returns a key to compare an operand by. Constants that a pass made never compare equal."""
    if not tensor.is_constant or tensor.value is None or (is_expanded and tensor.is_sequence is None):
        return tensor
    return object() if is_rebuilt and tensor.is_sequence else (tensor.dtype, tensor.shape, repr(tensor.value))


PASS = Pass(graph_kernel_cse, "simplify", level=2)
