"""The ops of a run: a list to search, and the facts of the selected one."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from explorer.analysis.causes.explainer import explainer_of
from explorer.analysis.why.names import find_ops
from explorer.fusion.split.trace import Split
from explorer.graph import DEFAULT_FORMAT, ExplorerError, Op, Tensor
from explorer.graph.graph import PLUMBING
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json
from explorer.widgets.views.context import Context
from explorer.widgets.views.follow import way_of
from explorer.widgets.views.overview import source_link

_HIDDEN_ATTRS = ("input_names", "output_names", "IsFeatureMapInputList", "IsFeatureMapOutput")

_Place = tuple[Op, Split | None, int]
"""An op, with its cluster and its number there."""


def drawn_ops(context: Context) -> Mapping[str, _Place]:
    def gather() -> dict[str, _Place]:
        fusion = context.fusion
        plain = (op for each in fusion.prepared for op in each.graph.ops if not op.body)
        ops: dict[str, _Place] = {op.name: (op, None, 0) for op in plain if op.type not in PLUMBING}
        return ops | {op.name: (op, s, n) for s in fusion.splits for n, op in enumerate(s.graph.ops)}

    return context.kept("drawn ops", gather)


def place_of(name: str, context: Context) -> _Place | None:
    """Finds the op of this run that a name stands for, with its cluster and its number there.

    The name may be that of an op before expansion, or come from another run that expanded that op.
    """
    ops = drawn_ops(context)
    if name in ops:
        return ops[name]
    written, whole = _written_ops(context), name.partition("#")[0]
    op = written.get(whole) or written.get(whole.rpartition("/")[0])
    heirs = explainer_of(context.fusion).lineage.heirs(op) if op else ()
    return ops.get(heirs[-1].name) if heirs else None


def _written_ops(context: Context) -> Mapping[str, Op]:
    lineage = explainer_of(context.fusion).lineage
    return context.kept("written ops", lambda: {op.name: op for op in lineage.written_ops})


def ops_named(name: str, context: Context) -> list[str]:
    """Returns the ops that `why` would take this name for. It can be a Cell, a kernel or a Python name."""
    with suppress(ExplorerError):
        return [op.name for named in find_ops(context.fusion, name) for op in named.ops]
    return []


def search_list(context: Context) -> list[list[str]]:
    """Lists what Find searches: each op's name, type, type before expansion, and source line."""
    return [
        [op.name, *(str(part) for part in (op.type, op.node_attrs.get("expand_from"), op.source) if part)]
        for op, _, _ in drawn_ops(context).values()
    ]


def op_blocks(name: str, context: Context) -> list[Json]:
    """Returns a heading and then the facts of the op, or no blocks if this run has no op of that name."""
    place = drawn_ops(context).get(name)
    shown = [] if place is None else list(_facts(*place))
    if place and place[0].source:
        shown.append(blocks.text("", link=source_link(name), action="Show it in the source"))
    if not context.is_live:
        return shown
    if place:
        ask = blocks.text("", link={"why": [name, ""]}, action="Why is it not fused further?")
        return [*shown, way_of(place[0], context), ask]
    if op := _written_ops(context).get(name):
        return [*_facts(op, None, 0), way_of(op, context)]
    return []


def _facts(op: Op, split: Split | None, number: int) -> Iterator[Json]:
    facts: dict[str, object] = {"type": op.type, "result": "; ".join(map(_tensor, op.outputs))}
    if split and split.patterns:  # not one of which only the result is known
        kernels = split.result.holders.get(number, ())
        facts["class"] = split.start[number].op_class.name
        facts["area"] = f"starts as area {number}, and ends in area " + " and ".join(
            f"{a.id} ({a.mode})" for a in kernels
        )
    facts |= {f"operand {slot}": _tensor(tensor) for slot, tensor in enumerate(op.operands)}
    facts["attributes"] = ", ".join(f"{k} = {v}" for k, v in op.attrs.items() if k not in _HIDDEN_ATTRS)
    facts["expanded from"] = op.node_attrs.get("expand_from")
    yield from (blocks.heading(op.name), *_source(op), blocks.facts(facts))


def _source(op: Op) -> list[Json]:
    if op.source is None:
        return [blocks.text("The input has no source line for this op.", "muted")]
    doubt = " (uncertain: MindSpore did not keep this op's own line)" if op.stack_is_approximate else ""
    place = blocks.text(f"{op.source}{doubt}", "muted")
    return [place, blocks.code(op.source.text)] if op.source.text else [place]


def _tensor(tensor: Tensor) -> str:
    layout = "" if tensor.format == DEFAULT_FORMAT else f" {tensor.format}"
    value = "" if not tensor.is_constant else " constant" if tensor.value is None else f" = {tensor.value}"
    return f"{tensor.type_text}{layout}{value}"
