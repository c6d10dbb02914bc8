"""Common subexpression elimination."""

from collections.abc import Hashable

from explorer.fusion.decisions import Merged, Step
from explorer.fusion.editor import CAST_FORM, BodyEditor
from explorer.fusion.passes import Pass, in_bodies
from explorer.graph import Op, Tensor

_LABELS = frozenset(
    {"IsFeatureMapOutput", "IsFeatureMapInputList", "pri_format", "input_names", "output_names"}
    | {"in_strategy", "out_strategy"}
)
"""Attributes that do not tell two ops apart."""


def graph_kernel_cse(editor: BodyEditor) -> None:
    """Lets the first of several equal ops stand for all."""
    first: dict[Hashable, Op] = {}
    for stale in editor.ops:
        op = editor.producer(stale.output)
        if op is None or len(op.outputs) > 1 or op.type == "Assign":
            continue
        operands = tuple([(t.dtype, t.shape, t.value) if _is_shared(t, op) else t for t in op.inputs])
        attrs = sorted((name, str(value)) for name, value in op.attrs.items() if name not in _LABELS)
        kind = op.node_attrs.get(CAST_FORM) if op.type == "Cast" else tuple(attrs)
        key = op.type, operands, op.output.dtype, op.output.format, kind
        if (earlier := first.setdefault(key, op)) is not op:
            editor.steps.append(Step(Merged(op, earlier), (op,), (earlier,)))
            editor.substitute(op.output, earlier.output)


def _is_shared(tensor: Tensor, reader: Op) -> bool:
    """A model's equal constants are one object. Each recipe makes its own, which never compare equal."""
    is_recipes_own = "expand_from" in reader.node_attrs and tensor.is_sequence is None
    return tensor.is_constant and tensor.value is not None and not is_recipes_own


PASS = Pass(in_bodies(graph_kernel_cse), "simplify", level=2)
