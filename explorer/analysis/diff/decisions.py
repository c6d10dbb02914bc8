"""The first decision that differs between two runs of the same graphs. Later ones may follow from it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal, NamedTuple

from explorer.analysis.diff.matching import have_same_settings
from explorer.analysis.markup import brief
from explorer.analysis.narration import narrate
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import Reason, counted
from explorer.fusion.split.trace import Copy, Merge, Split, Step
from explorer.graph import Op


class Decision(NamedTuple):
    """What one run decided at the place where the runs differ."""

    text: str
    cluster: str | None = None
    step: int | None = None
    """Counted from 1."""
    pattern: str | None = None
    op: str | None = None
    """The name of an op that the decision is about."""

    @property
    def place(self) -> str:
        step = None if self.step is None else f"step {self.step:,}"
        return ", ".join(filter(None, [self.cluster and brief(self.cluster), step, self.pattern]))


@dataclass(frozen=True)
class FirstDifference:
    stage: Literal["clustering", "splitting"]
    a: Decision
    b: Decision


def first_difference(a: Fusion, b: Fusion) -> FirstDifference | None:
    """Both runs must start from the same graphs, since clusters and ops are compared by name."""
    left, right = ({_members(split): split for split in run.splits} for run in (a, b))
    if left.keys() != right.keys():
        return FirstDifference("clustering", *(_in_front_stages(a, b) or _in_clusters(a, b)))
    # Different merges can end in the same areas, so the clusters that end differently come first.
    pairs = sorted(((left[key], right[key]) for key in left), key=lambda pair: _end_alike(*pair))
    if have_same_settings(a, b):  # spares us from recording the steps of every cluster
        pairs = [pair for pair in pairs if not _end_alike(*pair)]
    for pair in pairs:
        if found := _in_steps(*pair) or _in_modes(*pair):
            return FirstDifference("splitting", *found)
    return None


_Pair = tuple[Decision, Decision]


def _members(split: Split) -> tuple[str, ...]:
    return tuple(op.name for op in split.graph.ops)


def _end_alike(a: Split, b: Split) -> bool:
    left, right = (sorted((sorted(area.ops), area.mode) for area in split.areas) for split in (a, b))
    return left == right


def _in_steps(a: Split, b: Split) -> _Pair | None:
    """Only steps that change the areas are compared: a refusal that both runs make is no difference."""
    start_a = start_b = 0
    for at_a, at_b in zip_longest(_changing_steps(a), _changing_steps(b)):
        if at_a is None or at_b is None or _effect(a.steps[at_a]) != _effect(b.steps[at_b]):
            if at_a is not None and (answer := _answer(b, a.steps[at_a], start_b, at_b)):
                return _decision_at(a, at_a), answer
            if at_b is not None and (answer := _answer(a, b.steps[at_b], start_a, at_a)):
                return answer, _decision_at(b, at_b)
            return _decision_at(a, at_a), _decision_at(b, at_b)
        start_a, start_b = at_a + 1, at_b + 1
    return None


def _changing_steps(split: Split) -> Iterator[int]:
    return (number for number, step in enumerate(split.steps) if step.changes)


def _effect(step: Step) -> list[Hashable]:
    return [
        (change.area, change.absorbed if isinstance(change, Merge) else change.ops)
        if isinstance(change, Merge | Copy)
        else (change.area, change.new.ops)
        for change in step.changes
    ]


def _answer(split: Split, change_step: Step, start: int, own_change: int | None) -> Decision | None:
    """Returns this run's decision at the step where the other run changed its areas, if there is one."""
    for number in range(start, len(split.steps) if own_change is None else own_change + 1):
        if (split.steps[number].pattern, split.steps[number].area) == (change_step.pattern, change_step.area):
            return _decision_at(split, number)
    for pattern in split.patterns:
        if pattern.name == change_step.pattern and pattern.disabled:
            return Decision(f"The pattern does not run: {pattern.disabled}.", split.name, None, pattern.name)
    if own_change is None and all(pattern.name != change_step.pattern for pattern in split.patterns):
        return Decision(f"There is no pattern {change_step.pattern} in this run.", split.name)
    return None


def _decision_at(split: Split, number: int | None) -> Decision:
    if number is None:
        return Decision("Nothing more is merged.", split.name)
    step, ops = split.steps[number], split.graph.ops
    op = ops[step.area].name if step.area < len(ops) else None
    return Decision(narrate(split, number), split.name, number + 1, step.pattern, op)


def _in_modes(a: Split, b: Split) -> _Pair | None:
    """Finds an area that becomes a kernel in one run and stays a plain operator in the other."""
    for left, right in zip(a.areas, b.areas, strict=True):
        if left.mode != right.mode:
            subject = f"Area {left.id} ({a.graph.ops[left.ops[0]].type})"
            fates = {"basic": "stays a plain operator", "composite": "becomes a kernel"}
            return (
                Decision(f"{subject} {fates[left.mode]}.", a.name),
                Decision(f"{subject} {fates[right.mode]}.", b.name),
            )
    return None


def _in_front_stages(a: Fusion, b: Fusion) -> _Pair | None:
    """The first op that the expander or the cluster pass treats differently."""
    left, right = _rulings(a), _rulings(b)
    plain_in_both = _plain_ops(a) & _plain_ops(b)  # refused for other reasons, perhaps, but to the same end
    for name in left | right:
        own, theirs = left.get(name, {}), right.get(name, {})
        if own.keys() != theirs.keys() and name not in plain_in_both:
            return _ruling(a, name, own, theirs), _ruling(b, name, theirs, own)
    return None


def _rulings(run: Fusion) -> dict[str, dict[str, Reason]]:
    """Returns the decisions of the passes before the splitter, by op name and then by code."""
    rulings: dict[str, dict[str, Reason]] = {}
    for prepared in run.prepared:
        for decision in prepared.decisions:
            if isinstance(op := decision.evidence.get("op"), Op):
                rulings.setdefault(op.name, {}).setdefault(decision.code, decision)
    return rulings


def _ruling(run: Fusion, name: str, own: dict[str, Reason], theirs: dict[str, Reason]) -> Decision:
    if reason := next((reason for code, reason in own.items() if code not in theirs), None):
        return Decision(f"{name}: {reason}.", op=name)
    return _whereabouts(run, name)


def _in_clusters(a: Fusion, b: Fusion) -> _Pair:
    """Says where each run has an op of the first cluster that only one of the runs forms."""
    left, right = (dict.fromkeys(map(_members, run.splits)) for run in (a, b))
    odd = next(members for members in left | right if (members in left) != (members in right))
    return _whereabouts(a, odd[0]), _whereabouts(b, odd[0])


def _whereabouts(run: Fusion, name: str) -> Decision:
    for split in run.splits:
        if name in _members(split):
            return Decision(
                f"{name} is in a cluster of {counted(len(split.graph.ops), 'op')}.", split.name, op=name
            )
    if name in _plain_ops(run):
        return Decision(f"{name} stays outside the clusters.", op=name)
    return Decision(f"{name} is not among the ops that reach the splitter.", op=name)


def _plain_ops(run: Fusion) -> set[str]:
    return {op.name for prepared in run.prepared for op in prepared.graph.ops if op.body is None}
