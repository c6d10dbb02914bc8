"""Removes the TupleGetItems that picked a cluster's results, now that kernels have replaced the cluster."""

from explorer.fusion.compilation import Compilation
from explorer.fusion.passes import Pass


def getitem_tuple(compilation: Compilation) -> None:
    """Lets each op read straight from the kernel that took over from a cluster."""
    ops = compilation.graph.ops
    direct = {t for op in ops if op.body is not None or len(op.outputs) == 1 for t in op.outputs}
    items = (op for op in ops if op.type == "TupleGetItem" and len(op.outputs) == 1 and op.inputs)
    compilation.rebuild(ops, {op.output: op.inputs[0] for op in items if op.inputs[0] in direct})


PASS = Pass(getitem_tuple, "afterwards")
