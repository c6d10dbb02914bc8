"""Every real run checks us: what a user should know of how our answer compares with the compiler's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath

from explorer.analysis.markup import brief
from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.reason import counted, listed
from explorer.fusion.recorded import WANTED, own_settings
from explorer.fusion.settings import Settings
from explorer.graph import CompiledGraph, Graph, Model
from explorer.graph.graph import PLUMBING
from explorer.graph.records import Result, Shows

_NAMED = 3
_WHAT_IS_MISSING: Mapping[Shows, str] = {
    "bodies": "{file} has each kernel's ops, but not which kernel reads which: each is replayed alone, and "
    "can only be split further. For the edges, add graph_build_*.ir; for the reasons, {wanted}.",
    "labels": "{file} names each kernel's ops, but not how they are wired, so they are shown in a row, "
    "from all its inputs to all its results. "
    "For their dtypes and lines, add graph_kernel_dump/dvm_kernel_*.txt; for reasons, {wanted}.",
    "names": "{file} has only the kernels' names. For edges, lines, reasons and other flags, add {wanted}.",
    "clusters": "{file} has the clusters before they are split, and no shapes. Each is shown as one area, "
    "though MindSpore may have made several kernels of it. For those, add {wanted}.",
}


def check_notes(fusion: Fusion) -> Iterator[str | None]:
    results = [each.result for each in fusion.model.graphs if each.result]
    for result in results:
        if missing := _WHAT_IS_MISSING.get(result.shows):
            yield missing.format(file=PurePath(result.file).name, wanted=WANTED)
    if results and not fusion.model.is_outline:
        is_rejoined = any(result.shows == "graph" for result in results)
        yield _splitter_note(fusion, is_rejoined) if fusion.real_run.misses or is_rejoined else None
    if fusion.model.is_outline and not fusion.has_own_settings:
        yield "These are the recorded kernels: without their shapes, no other settings can be tried."
    if results and fusion.has_own_settings:
        yield from _later_notes(fusion, results)
    graphs = zip(fusion.model.graphs, fusion.prepared, strict=True)
    if any(compiled.unfused and compiled.clustered and not ours.exact for compiled, ours in graphs):
        own = own_settings(fusion.model, fusion.settings)
        yield fusion.model.memo("prediction note", own, lambda: _prediction_note(fusion.model, own))


def _splitter_note(fusion: Fusion, is_rejoined: bool) -> str:
    wrong = fusion.real_run.misses
    unknown = [f"--{name}" for name in ("target", "flags") if getattr(fusion.model, name) is None]
    unknown += ["--release"] * (len(fusion.model.possible_releases) != 1)
    hint = f" The input does not give the run's {listed(unknown)}, which may be why." if unknown else ""
    where = f"{counted(len(wrong), 'cluster')}: {_some(wrong)}"
    if is_rejoined:
        replay = "Replaying the split of the rejoined kernels"
        if not wrong:
            return (
                f"{replay} gives the recorded ones. Reasons, and results for other settings, are predicted."
            )
        return f"{replay} gives other kernels in {where}. There, reasons and other settings are unsure.{hint}"
    if fusion.has_own_settings:
        return (
            f"Our splitter differs from MindSpore in {where}. Its kernels are shown, without decisions.{hint}"
        )
    return f"Under the run's own settings our splitter differs from MindSpore in {where}, and may here.{hint}"


def _later_notes(fusion: Fusion, results: Sequence[Result]) -> Iterator[str]:
    ours = set(fusion.real_run.late_names.values())
    if added := [name for result in results for name in result.added if name not in ours]:
        yield f"After the splitter MindSpore made {counted(len(added), 'more kernel')}: {_some(added)}."
    if packs := sum("_parallel-op" in kernel.name for result in results for kernel in result.kernels):
        yield f"Parallel fusion made {counted(packs, 'pack')}, each of which is shown as one kernel."
    elif difference := pack_difference(fusion):
        yield "MindSpore made {}, but our parallel fusion makes {}.".format(*difference)


def pack_difference(fusion: Fusion) -> tuple[str, str] | None:
    """The compiler's packs and ours, in words, if a dump shows that they differ."""
    results = [each.result for each in fusion.model.graphs]
    if not all(each and each.shows == "split" and each.packs is not None for each in results):
        return None
    theirs = sorted(size for each in results if each for size in each.packs or ())
    if not theirs and not fusion.settings["enable_parallel_fusion"]:
        return None
    ours = sorted(len(window.members) for window in fusion.parallel().packed)
    real, own = (f"packs of {listed([*map(str, sizes)])}" if sizes else "no pack" for sizes in (theirs, ours))
    return None if theirs == ours else (real, own)


def _prediction_note(model: Model, own: Settings) -> str | None:
    """Other op lists rest on our forming the clusters. Try that on the run's own, where we can check."""
    both = tuple(each for each in model.graphs if each.unfused and each.clustered)
    real = fuse(replace(model, graphs=both), own).kernels
    ours = fuse(replace(model, graphs=tuple(CompiledGraph(each.unfused) for each in both)), own).kernels
    missed, extra = unmatched([each.body for each in real], [each.body for each in ours])
    return _misprediction(len(real), missed, extra) if missed or extra else None


def _misprediction(total: int, missed: Sequence[Graph], extra: Sequence[Graph]) -> str:
    where = (
        f"It misses {_some(map(described, missed))}" if missed else f"It adds {_some(map(described, extra))}"
    )
    return (
        f"Under the run's own flags our prediction gives {total - len(missed):,} of its "
        f"{counted(total, 'kernel')}. {where}; near those, do not rely on it. `verify` tells more."
    )


def unmatched(real: Sequence[Graph], ours: Sequence[Graph]) -> tuple[list[Graph], list[Graph]]:
    """The bodies of either side that the other lacks. Passes rename ops, so types and results count."""

    def signature(body: Graph) -> Hashable:
        return bool(body.name), tuple(
            sorted((op.type, op.output.type_text) for op in body.ops if op.type not in PLUMBING)
        )

    def surplus(bodies: Sequence[Graph], others: Sequence[Graph]) -> Iterator[Graph]:
        spare = Counter(map(signature, others))
        for body in bodies:
            spare[key := signature(body)] -= 1
            if spare[key] < 0:
                yield body

    return list(surplus(real, ours)), list(surplus(ours, real))


def described(body: Graph) -> str:
    """Its op types, and the line that most of its ops come from."""
    types = [op.type for op in body.ops if op.type not in PLUMBING]
    lines = Counter(op.source.short for op in body.ops if op.source)
    more = f" and {len(types) - 12:,} more" if len(types) > 12 else ""
    return " ".join(types[:12]) + more + "".join(f" ({line})" for line, _ in lines.most_common(1))


def _some(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = f"; and {len(distinct) - _NAMED:,} more" if len(distinct) > _NAMED else ""
    return "; ".join(name if " " in name else brief(name) for name in distinct[:_NAMED]) + more
