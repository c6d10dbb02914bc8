"""Puts the kernels of the real run, as the input gives them, into the form of our own splits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from explorer.fusion.kernel import Kernel
from explorer.fusion.reason import Reason
from explorer.fusion.settings import Settings
from explorer.fusion.split.op_classes import OPAQUE, op_classes
from explorer.fusion.split.snapshot import AreaState
from explorer.fusion.split.trace import Split
from explorer.graph import Graph, Model, Op
from explorer.graph.graph import FUSED
from explorer.graph.records import RecordedKernel, Shows

WANTED = "*stage3_split_*_shape_ops_splitter*.ir, which MS_DEV_SAVE_GRAPHS=2 writes"
"""The dump of the splitter's input, which messages ask for when a result alone is not enough."""

_LACKS: Mapping[Shows, str] = {
    "split": "our splitter does not reproduce this cluster",
    "graph": "our replay does not reproduce this cluster",
    "bodies": "the file does not show which kernel reads which",
    "labels": "the file has no shapes for the ops inside kernels",
    "names": "the table has only the kernels' names",
    "clusters": "the file has no shapes",
}


@dataclass(frozen=True, slots=True)
class Recorded(Reason):
    """The compiler's result, for which we have no decision to show."""

    code: ClassVar[str] = "recorded"
    shows: Shows

    def __str__(self) -> str:
        way_out = "`verify` shows where it departs" if self.shows == "split" else f"add {WANTED}"
        return f"the cause cannot be told, as {_LACKS[self.shows]}; {way_out}"


def own_settings(model: Model, settings: Settings) -> Settings:
    """Returns the settings of the real run. Where the input leaves a choice, `settings` make it."""
    asked = settings.target.name, settings.release.name
    closest = min(model.candidates, key=lambda own: (own[0] != asked[0], own[1] != asked[1]), default=None)
    target, release = closest or (asked[0], model.release or asked[1])
    return Settings.of(model.target or target, release, model.flags or "")


def are_own(settings: Settings, model: Model) -> bool:
    own = own_settings(model, settings)
    return (own.target, own.release, own.values) == (settings.target, settings.release, settings.values)


def recorded_kernels(model: Model) -> Mapping[Graph, Sequence[RecordedKernel]]:
    """The compiler's kernels by the body of their cluster, for each cluster whose result is known."""
    return model.memo("recorded kernels", None, lambda: _kernels_by_cluster(model))


def _kernels_by_cluster(model: Model) -> dict[Graph, list[RecordedKernel]]:
    found: dict[Graph, list[RecordedKernel]] = {}
    for compiled in model.graphs:
        if compiled.result and compiled.clustered:
            bodies = [node.body for node in compiled.clustered.fused_nodes if node.body]
            cluster_of = {op: body for body in bodies for op in body.ops}
            found |= {body: [] for body in bodies}
            for kernel in compiled.result.kernels:
                found[cluster_of[kernel.ops[0]]].append(kernel)
    return found


def differing(model: Model, splits: Iterable[Split]) -> tuple[Split, ...]:
    """Returns the splits whose kernels are not those that the compiler made."""
    known = recorded_kernels(model)
    return tuple(
        split
        for split in splits
        if split.graph in known
        and {frozenset(kernel.ops) for kernel in known[split.graph]} != kernel_ops(split)
    )


def kernel_ops(split: Split) -> set[frozenset[Op]]:
    ops = split.graph.ops
    return {frozenset(ops[number] for number in area.ops) for area in split.areas if area.mode == "composite"}


def names_by_ops(model: Model, kernels: Iterable[Kernel]) -> dict[Kernel, str]:
    results = (each.result for each in model.graphs if each.result and each.result.shows != "clusters")
    names = {frozenset(k.ops): each.final_names[k.name] for each in results for k in each.kernels}
    return {k: names[ops] for k in kernels if names and (ops := frozenset(k.body.ops)) in names}


def names_by_label(model: Model, kernels: Sequence[Kernel]) -> dict[Kernel, str]:
    """Matches kernels to the names in a late dump by their labels, where a label is unique."""
    names = [name for each in model.graphs for name in each.final_names if f"/{FUSED}_" in name]
    stems = [name.rpartition(f"/{FUSED}_")[2].rpartition("-op")[0] for name in names]
    by_label, counts = dict(zip(stems, names, strict=True)), Counter(stems)
    counts.update(kernel.label for kernel in kernels if names)
    return {k: by_label[k.label] for k in kernels if names and k.label in by_label and counts[k.label] == 2}


def as_recorded(split: Split, kernels: Sequence[RecordedKernel]) -> Split:
    """The cluster with the compiler's areas, and no steps. An op in no kernel was left in basic mode."""
    numbers = {op: number for number, op in enumerate(split.graph.ops)}
    classes = dict.fromkeys(numbers.values(), OPAQUE) | {area.ops[0]: area.op_class for area in split.start}
    areas = []
    for kernel in kernels:
        own, copies = [numbers[op] for op in kernel.ops], frozenset(numbers[op] for op in kernel.copies)
        ops = [n for *_, n in sorted(((n not in copies, classes[n], n) for n in own), reverse=True)]
        areas.append(AreaState(ops[0], tuple(ops), classes[ops[0]], "composite", copies))
    placed = {number for area in areas for number in area.ops}
    areas += [AreaState(n, (n,), classes[n], "basic") for n in numbers.values() if n not in placed]
    result = tuple(sorted(areas))
    return replace(split, patterns=(), start=result, steps=(), areas=result)


def unsplit(name: str, outline: Graph, settings: Settings) -> Split:
    """Makes one area of a cluster whose shapes are unknown, so that it cannot be split."""
    op_class = max(op_classes(settings.release).get(op.type, OPAQUE) for op in outline.ops)
    ops = tuple(reversed(range(len(outline.ops))))
    areas = (AreaState(ops[0], ops, op_class, "composite"),)
    return Split(name, outline, (), areas, frozenset(), (), areas)
