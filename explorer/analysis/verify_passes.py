"""Runs our passes beside the real ones' dumps, and finds the first after which the graphs differ."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from explorer.analysis.checks import described, unmatched
from explorer.fusion.compilation import Compilation, Namer
from explorer.fusion.passes import around_splitter, run_passes
from explorer.fusion.settings import Settings
from explorer.graph import CompiledGraph, Graph
from explorer.graph.graph import PLUMBING
from explorer.graph.records import PassDump


class PassDifference(NamedTuple):
    dump: PassDump
    is_first: bool
    """The earlier passes left dumps too, so it is not one of them."""
    compiler: str
    explorer: str


def first_difference(compiled: CompiledGraph, settings: Settings) -> PassDifference | None:
    """A difference that a later pass makes up for does not count: we do some things a pass early."""
    first, has_all = None, any(dump.stage == 1 for dump in compiled.dumps)
    for dump, ours in _side_by_side(compiled, settings):
        missed, extra = unmatched(_units(dump.graph), _units(ours))
        if missed or extra:
            first = first or PassDifference(dump, has_all, _listed(missed), _listed(extra))
        else:
            first = None
    return first


def _side_by_side(compiled: CompiledGraph, settings: Settings) -> Iterator[tuple[PassDump, Graph]]:
    """After a pass that we do not model, our graph stands as it is."""
    if compiled.unfused is None:
        return
    compilation = Compilation(compiled.unfused, settings, Namer(op.name for op in compiled.unfused.ops))
    compilation.rebuild(compiled.unfused.ops)
    waiting = around_splitter(settings)[0]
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
