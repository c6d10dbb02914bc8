"""Takes apart the tuples that earlier passes have left attached to UpdateStates."""

from dataclasses import replace

from explorer.fusion.compilation import Compilation
from explorer.fusion.passes import Pass


def spread_update_state(compilation: Compilation) -> None:
    """Lets each UpdateState wait for the items of a tuple, in place of the tuple."""
    ops = compilation.graph.ops
    tuples = (op for op in ops if op.type == "MakeTuple")
    items = {item: source for op in tuples for item, source in zip(op.outputs, op.inputs, strict=False)}
    waits = (op for op in ops if op.type == "UpdateState" and not items.keys().isdisjoint(op.inputs))
    if spread := {op: replace(op, inputs=tuple(items.get(t, t) for t in op.inputs)) for op in waits}:
        compilation.rebuild(spread.get(op, op) for op in ops)


PASS = Pass(spread_update_state, "parallel", flag="enable_parallel_fusion")
