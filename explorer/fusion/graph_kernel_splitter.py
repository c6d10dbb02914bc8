"""The splitter as a pass: each cluster goes to the C++ splitter or to the GPU's."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar

from explorer.fusion.compilation import Compilation
from explorer.fusion.decisions import Step
from explorer.fusion.passes import Pass
from explorer.fusion.reason import Reason
from explorer.fusion.recorded import unsplit
from explorer.fusion.settings import Settings
from explorer.fusion.split.cpp.engine import CppSplitter, leave_whole
from explorer.fusion.split.custom import CustomPattern
from explorer.fusion.split.gpu.engine import split_on_gpu
from explorer.fusion.split.trace import Copy, Merge, Split
from explorer.fusion.stages import LATE, stage_of
from explorer.graph import Graph, Op
from explorer.graph.collector import collector_paused


@dataclass(frozen=True, slots=True)
class Visited(Reason):
    """A pattern's visit to an area. The split has its verdict on each neighbour."""

    code: ClassVar[str] = "visited"
    split: Split
    index: int

    def __str__(self) -> str:
        visit = self.split.steps[self.index]
        refusal = visit.refusal or next((each.refusal for each in (*visit.vetoes, *visit.verdicts)), None)
        outcome = "changes" if visit.changes else "leaves"
        cause = visit.size if visit.is_trim else None if visit.changes else refusal
        return f"{visit.pattern} {outcome} area {visit.area}" + (f": {cause}" if cause else "")


@dataclass(frozen=True, eq=False)
class Splits:
    splits: tuple[Split, ...]

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """The splitter's steps in the form that all passes use. An area's first op stands for the area."""
        return tuple(step for split in self.splits for step in _steps(split))


def _steps(split: Split) -> Iterator[Step]:
    ops = split.graph.ops
    for index, visit in enumerate(split.steps):
        numbers = [visit.area]
        for change in visit.changes:
            gained = (change.absorbed,) if isinstance(change, Merge) else ()
            numbers += (change.area, *(change.ops if isinstance(change, Copy) else gained))
        yield Step(Visited(split, index), tuple(ops[n] for n in dict.fromkeys(numbers) if n < len(ops)))


def graph_kernel_splitter(compilation: Compilation) -> Splits:
    """Cuts each cluster into areas, each of which becomes a kernel."""
    clusters, splits = compilation.graph.fused_nodes, []
    settings, custom = compilation.settings, compilation.custom
    for done, node in enumerate(clusters):
        compilation.progress("Splitting clusters", done / len(clusters))
        if custom or (node.body and node.body.is_outline):  # a user's pattern may answer anything
            splits.append(split_cluster(node, settings, custom))
        else:
            splits.append(compilation.known_splits.split(node, settings, split_quickly, split_cluster))
    return Splits(tuple(splits))


@collector_paused()
def split_cluster(node: Op, settings: Settings, custom: Sequence[CustomPattern] = ()) -> Split:
    """Splits one cluster, and records every step."""
    assert node.body is not None
    if node.body.is_outline:
        return unsplit(node.name, node.body, settings)
    if stage_of(node.body) == LATE and settings.target.device == "CPU":
        return leave_whole(node.name, node.body, settings)
    settings = splitter_settings(node.body, settings)
    if settings.target.name == "gpu":
        return split_on_gpu(node.name, node.body, settings, custom)
    return CppSplitter(node.body, settings, custom).record(node.name)


def split_quickly(node: Op, settings: Settings) -> Split:
    """The same as `split_cluster`, but where it can, it leaves the steps until they are read."""
    assert node.body is not None
    record = partial(split_cluster, node, settings)
    if _must_record(node.body, settings):
        return record()
    return CppSplitter(node.body, settings).result().as_split(node.name, node.body, record)


def at_many_limits(node: Op, settings: Settings, custom: Sequence[CustomPattern]) -> Callable[[int], Split]:
    """Returns a function that splits the cluster at a given size limit, sharing work between its calls."""
    assert node.body is not None
    body = node.body

    def record(limit: int) -> Split:
        return split_cluster(node, settings.with_limit(limit), custom)

    if _must_record(body, settings):
        return record
    splitter = CppSplitter(body, settings, custom)
    return lambda limit: splitter.result_at(limit).as_split(node.name, body, partial(record, limit))


def _must_record(cluster: Graph, settings: Settings) -> bool:
    """Only the C++ splitter can leave out its steps, and only for a cluster that goes straight to it."""
    return settings.target.name == "gpu" or bool(stage_of(cluster)) or cluster.is_outline


def splitter_settings(cluster: Graph, settings: Settings) -> Settings:
    """On GPU, the stage that formed a cluster decides which splitter it goes to."""
    if (stage := stage_of(cluster)) is None or settings.target.device != "GPU":
        return settings
    return settings.changed(target="gpu-dynamic" if stage == LATE else "gpu")


PASS = Pass(graph_kernel_splitter, "split")
