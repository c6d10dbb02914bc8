"""The record of parallel fusion, and its steps told in words."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Literal

from explorer.fusion.decisions import Step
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
    origin: Origin
    anchor: Op | None
    """The vertex at which the branches join or fork."""
    level: int | None
    branches: tuple[Branch, ...]
    """The branches, each with its kernels in the order in which the search found them."""
    rounds: tuple[Round, ...]


@dataclass(frozen=True, slots=True)
class PackingDecision(Reason):
    code: ClassVar[str] = "parallel-step"
    record: ParallelFusion = field(repr=False, compare=False)
    kind: Literal["group", "sort", "pack", "pass", "drop"]
    group: int
    round: int | None
    kernels: tuple[Op, ...]
    """What the step is about: the group's kernels, the sorted front, or a window's members."""
    window: Window | None = None

    def __str__(self) -> str:
        sentence = self.record.sentence(self)
        return sentence.replace("The ", "the ", 1).replace("No two", "no two", 1).removesuffix(".")


@dataclass(frozen=True, eq=False, repr=False)
class ParallelFusion:
    """The record of parallel fusion. Kernels are given as their nodes in `Fusion.launched_graphs`."""

    off: Reason | None
    """Why MindSpore would not run the pass. The record is then empty."""
    max_num_for_fuse: int
    cost_model: str
    kernels: Mapping[Op, Kernel]
    left_out: Mapping[Op, Reason]
    """For each kernel that is in no pack, the reason why."""
    graphs: tuple[AnalysisGraph, ...] = ()
    loads: Mapping[Op, Load] = field(default_factory=dict)
    """What the cost model makes of each kernel that could be packed."""
    groups: tuple[Group, ...] = ()
    packed: tuple[Window, ...] = ()
    defects: Mapping[Window, Reason] = field(default_factory=dict)
    """The packed windows that could not run, because they depend on themselves."""

    def joined(self, other: ParallelFusion) -> ParallelFusion:
        """Combines this record with that of another graph of the model."""
        return replace(
            self,
            kernels={**self.kernels, **other.kernels},
            left_out={**self.left_out, **other.left_out},
            graphs=self.graphs + other.graphs,
            loads={**self.loads, **other.loads},
            groups=self.groups + other.groups,
            packed=self.packed + other.packed,
            defects={**self.defects, **other.defects},
        )

    def why_left_out(self, node: Op) -> Reason | None:
        """Returns why the node is in no pack, or None if it is in one."""
        return self.left_out.get(node) if node in self.kernels else NotAKernel()

    @cached_property
    def decisions(self) -> tuple[PackingDecision, ...]:
        return tuple(each for n, group in enumerate(self.groups) for each in _decisions(self, n, group))

    @property
    def steps(self) -> list[Step]:
        return [Step(decision, decision.kernels) for decision in self.decisions]

    def sentence(self, step: PackingDecision, label: Callable[[Op], str] = node_label) -> str:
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

    def _window_sentence(self, step: PackingDecision, window: Window, label: Callable[[Op], str]) -> str:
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


def _decisions(record: ParallelFusion, number: int, group: Group) -> Iterator[PackingDecision]:
    yield PackingDecision(
        record, "group", number, None, tuple(op for branch in group.branches for op in branch)
    )
    for turn, each in enumerate(group.rounds):
        yield PackingDecision(record, "sort", number, turn, each.front)
        for window in each.windows:
            yield PackingDecision(
                record, "pack" if window.is_packed else "pass", number, turn, window.members, window
            )
        for window in each.dropped:
            yield PackingDecision(record, "drop", number, turn, window.members, window)
