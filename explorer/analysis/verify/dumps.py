"""Holds the graphs that our passes give against the dumps of the real ones."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePath

from explorer.analysis.checks import described, pack_difference, unmatched
from explorer.analysis.verify.decisions import Divergence
from explorer.fusion.compilation import Compilation, Namer
from explorer.fusion.graph_kernel_splitter import split_cluster
from explorer.fusion.passes import passes_to_run, run_passes
from explorer.fusion.pipeline import fuse
from explorer.fusion.recorded import kernel_ops, recorded_kernels
from explorer.fusion.settings import Settings
from explorer.graph import CompiledGraph, Graph, Model, Op
from explorer.graph.graph import PLUMBING
from explorer.graph.records import PassDump

_PACKER = "parallel_fusion"
_NO_EARLIER_DUMP = "The passes before it left no dump here; `capture --all-passes` keeps them."


def first_pass(compiled: CompiledGraph, settings: Settings) -> Divergence | None:
    """Before the splitter. A difference that a later pass makes up for does not count."""
    first, doubt = None, None if any(dump.stage == 1 for dump in compiled.dumps) else _NO_EARLIER_DUMP
    for dump, ours in _side_by_side(compiled, settings):
        missed, extra = unmatched(_units(dump.graph), _units(ours))
        if not missed and not extra:
            first = None
        elif first is None:
            sides = _listed(missed), _listed(extra)
            first = Divergence(ours.name, "pass", *sides, dump.file, explanation=doubt, pass_name=dump.name)
    return first


def first_kernel(node: Op, model: Model, settings: Settings) -> Divergence | None:
    """Of a cluster whose result is known."""
    assert node.body is not None
    theirs = {frozenset(kernel.ops) for kernel in recorded_kernels(model)[node.body]}
    ours = kernel_ops(split_cluster(node, settings))
    if ours == theirs:
        return None
    file = next(each.result.file for each in model.graphs if each.result and node in each.latest.ops)
    sides = _earliest(node.body, theirs - ours), _earliest(node.body, ours - theirs)
    return Divergence(node.name, "kernels", *sides, file)


def other_packs(model: Model, settings: Settings) -> Divergence | None:
    result = model.graphs[0].result
    if result and result.packs is not None and (sides := pack_difference(fuse(model, settings))):
        return Divergence(model.name, "packs", *sides, str(PurePath(result.file).parent), pass_name=_PACKER)
    return None


def _earliest(cluster: Graph, kernels: Collection[frozenset[Op]]) -> str:
    numbers = {op: number for number, op in enumerate(cluster.ops)}
    first = min((sorted(map(numbers.__getitem__, ops)) for ops in kernels), default=None)
    return f"a kernel of {described(cluster.subgraph(first, ''))}" if first else "no kernel in its place"


def _side_by_side(compiled: CompiledGraph, settings: Settings) -> Iterator[tuple[PassDump, Graph]]:
    """After a pass that we do not model, our graph stands as it is."""
    if compiled.unfused is None:
        return
    compilation = Compilation(compiled.unfused, settings, Namer(op.name for op in compiled.unfused.ops))
    compilation.rebuild(compiled.unfused.ops)
    waiting = list(passes_to_run(settings).before)
    for dump in compiled.dumps:
        names = [(each.name.partition(".")[2], int(each.number.partition(".")[0])) for each in waiting]
        due = sum(stage < dump.stage for _, stage in names)
        if dump is compiled.dumps[-1] and dump.graph is compiled.clustered:
            due = len(waiting)
        elif (dump.name, dump.stage) in names:
            due = names.index((dump.name, dump.stage)) + 1
        run_passes(waiting[:due], compilation)
        del waiting[:due]
        yield dump, compilation.graph


def _units(graph: Graph) -> list[Graph]:
    """Each cluster's body, and each plain op as a graph of its own, which has no name."""
    return [op.body or Graph("", (), (op,), ()) for op in graph.ops if op.type not in PLUMBING]


def _listed(units: Sequence[Graph]) -> str:
    told = [f"{'a cluster of' if unit.name else 'a plain'} {described(unit)}" for unit in units[:2]]
    return "; ".join(told + [f"and {len(units) - 2:,} more"] * (len(units) > 2)) or "nothing in its place"
