"""The record of parallel fusion, and its steps told in words."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from explorer.fusion.kernel import Kernel
from explorer.fusion.parallel.analysis_graph import AnalysisGraph
from explorer.fusion.parallel.branches import Branch, Origin
from explorer.fusion.parallel.cost import Load
from explorer.fusion.parallel.reasons import NotAKernel
from explorer.fusion.parallel.search import Round, Window
from explorer.fusion.reason import Reason, counted, listed
from explorer.graph import Op

_NAMES_SHOWN = 8
_WHERE: Mapping[Origin, str] = {
    "join": "join at {anchor}",
    "sinks": "end where nothing reads them",
    "fork": "fork from {anchor}",
    "sources": "start from the graph's inputs",
    "level": "lie at level {level}, counted from the graph's ends",
}


def node_label(node: Op) -> str:
    """A kernel's cluster and area, or an op's own name, without the scope."""
    return "/".join(node.name.split("/")[-2:]) if node.body else node.short_name


@dataclass(frozen=True, eq=False)
class Group:
    graph: int
    """Its place in `ParallelFusion.graphs`."""
    origin: Origin
    anchor: Op | None
    """The vertex at which the branches join or fork."""
    level: int | None
    branches: tuple[Branch, ...]
    """Each lists its kernels in the order of the walk that found them."""
    rounds: tuple[Round, ...]


class Step(NamedTuple):
    kind: Literal["group", "sort", "pack", "pass", "drop"]
    group: int
    round: int | None
    kernels: tuple[Op, ...]
    """What the step is about: the group's kernels, the sorted front, or a window's members."""
    window: Window | None = None


@dataclass(frozen=True, eq=False, repr=False)
class ParallelFusion:
    """Kernels are given as their nodes in `Fusion.final_graphs`."""

    off: Reason | None
    """Why MindSpore would not run the pass. The record is then empty, unless it was made anyway."""
    max_num_for_fuse: int
    cost_model: str
    kernels: Mapping[Op, Kernel]
    graphs: tuple[AnalysisGraph, ...]
    loads: Mapping[Op, Load]
    """Of every candidate."""
    groups: tuple[Group, ...]
    packed: tuple[Window, ...]
    left_out: Mapping[Op, Reason]
    """Every kernel that is in no packed window."""
    defects: Mapping[Window, Reason]
    """The packed windows that could not run, because they depend on themselves."""

    def why_left_out(self, node: Op) -> Reason | None:
        """None for a kernel that is packed."""
        return self.left_out.get(node) if node in self.kernels else NotAKernel()

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        return tuple(step for number, group in enumerate(self.groups) for step in _steps(number, group))

    def sentence(self, step: Step, label: Callable[[Op], str] = node_label) -> str:
        group = self.groups[step.group]
        if step.kind == "group":
            where = _WHERE[group.origin].format(
                anchor=group.anchor and label(group.anchor), level=group.level
            )
            kernels = counted(len(step.kernels), "kernel")
            return f"{len(group.branches):,} branches {where}, with {kernels} in all."
        if step.window is None:
            shown = [f"{label(op)} ({self.loads[op].weight:,})" for op in step.kernels[:_NAMES_SHOWN]]
            return f"The next kernel of each branch, heaviest first: {_some(shown, len(step.kernels))}."
        return self._window_sentence(step, step.window, label)

    def _window_sentence(self, step: Step, window: Window, label: Callable[[Op], str]) -> str:
        members = _some([label(op) for op in window.members[:_NAMES_SHOWN]], len(window.members))
        if step.kind == "drop":
            return f"No two neighbours fit, so the heaviest kernel, {members}, is given up."
        if step.kind == "pass":
            partner = f" with {label(window.refused)}" if window.refused else " in this round"
            return f"{members} is not packed{partner}: {window.stop}."
        text = f"{members} share one launch, for a gain of {window.estimate.gain:,}."
        if window.refused:
            text += f" {label(window.refused)} does not join them: {window.stop}."
        return text + (f" This is a fault: {self.defects[window]}." if window in self.defects else "")

    def __repr__(self) -> str:
        packed = sum(len(window.members) for window in self.packed)
        return f"<ParallelFusion: {packed} of {len(self.kernels)} kernels packed into {len(self.packed)}>"


def _some(shown: Sequence[str], total: int) -> str:
    return listed([*shown, *([f"{total - len(shown):,} more"] if total > len(shown) else [])])


def _steps(number: int, group: Group) -> Iterator[Step]:
    yield Step("group", number, None, tuple(op for branch in group.branches for op in branch))
    for turn, each in enumerate(group.rounds):
        yield Step("sort", number, turn, each.front)
        for window in each.windows:
            yield Step("pack" if window.is_packed else "pass", number, turn, window.members, window)
        for window in each.dropped:
            yield Step("drop", number, turn, window.members, window)
