"""Tidies what the earlier passes have attached to each UpdateState."""

from dataclasses import replace

from explorer.fusion.compilation import Compilation
from explorer.fusion.passes import Pass
from explorer.graph import Op


def merge_output_for_update_state(compilation: Compilation) -> None:
    """Lets an UpdateState name each node that it waits for once. Items of a tuple may still repeat."""
    ops = compilation.graph.ops
    if not (waits := [op for op in ops if op.type == "UpdateState" and len(set(op.inputs)) < len(op.inputs)]):
        return
    items = {t for op in ops if len(op.outputs) > 1 or op.type == "TupleGetItem" for t in op.outputs}
    merged: dict[Op, Op] = {}
    for op in waits:
        awaited = {place if t in items else t: t for place, t in enumerate(op.inputs[1:])}
        merged[op] = replace(op, inputs=(op.inputs[0], *awaited.values()))
    compilation.amend([merged.get(op, op) for op in ops])


PASS = Pass(merge_output_for_update_state, "afterwards")
