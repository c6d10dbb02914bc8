"""The selected op."""

from explorer.fusion.split.trace import Split
from explorer.graph import DEFAULT_FORMAT, Op, Tensor
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json

_HIDDEN_ATTRS = ("input_names", "output_names", "IsFeatureMapInputList", "IsFeatureMapOutput")


def op_blocks(op: Op, split: Split | None = None, number: int = 0) -> list[Json]:
    """`number` is the op's in `split`, if it is in a cluster."""
    facts: dict[str, object] = {"type": op.type, "result": "; ".join(map(_tensor, op.outputs))}
    if split:
        kernels = [area for area in split.areas if number in area.ops]
        facts["class"] = split.start[number].op_class.name
        facts["area"] = f"starts as {number}, ends in " + " and ".join(f"{a.id} ({a.mode})" for a in kernels)
    facts |= {f"operand {slot}": _tensor(tensor) for slot, tensor in enumerate(op.operands)}
    facts["attributes"] = ", ".join(f"{k} = {v}" for k, v in op.attrs.items() if k not in _HIDDEN_ATTRS)
    facts["expanded from"] = op.node_attrs.get("expand_from")
    return [blocks.heading(op.name), *_source(op), blocks.facts(facts)]


def _source(op: Op) -> list[Json]:
    if op.source is None:
        return [blocks.text("The input has no source line for this op.", "muted")]
    approximate = " (approximate: the line of a nearby op)" if op.stack_is_approximate else ""
    place = blocks.text(f"{op.source}{approximate}", "muted")
    return [place, blocks.code(op.source.text)] if op.source.text else [place]


def _tensor(tensor: Tensor) -> str:
    layout = "" if tensor.format == DEFAULT_FORMAT else f" {tensor.format}"
    value = "" if not tensor.is_constant else " constant" if tensor.value is None else f" = {tensor.value}"
    return f"{tensor.type_text}{layout}{value}"
