"""Steps in plain words."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from explorer.fusion.reason import counted, listed
from explorer.fusion.split.trace import Copy, Detach, Merge, Replay, Split, Step, Verdict

_SHOWN_OPS = 3
_SHOWN_AREAS = 3


class NeighbourAccount(NamedTuple):
    """What became of one neighbour."""

    area: int
    label: str
    op_class: str
    side: str
    status: str
    """taken, refused or trimmed."""
    code: str
    text: str


class Account(NamedTuple):
    label: str
    """The visited area's op types, in short."""
    op_class: str
    sentence: str
    outcomes: list[NeighbourAccount]


def narrate(split: Split, number: int) -> str:
    return next(accounts(split, number, number + 1)).sentence


def accounts(split: Split, start: int = 0, stop: int | None = None) -> Iterator[Account]:
    """An account of each of those steps."""
    narrator = _Narrator(split)
    for number, step in enumerate(islice(split.steps, stop)):
        if number >= start:
            yield narrator.account(step)
        narrator.areas.apply(step.changes)


class _Narrator:
    def __init__(self, split: Split) -> None:
        self.areas = Replay(split.start)
        self._ops = split.graph.ops
        self._grounds = {pattern.name: pattern.grounds for pattern in split.patterns}

    def account(self, step: Step) -> Account:
        outcomes = self._outcomes(step)
        sentences = [f"Area {step.area} ({self._label(step.area)}) {self._predicate(step, outcomes)}."]
        if step.changes and step.size and step.size.dropped:
            dropped = self._areas([offer.area for offer in step.size.dropped])
            sentences.append(f"The size limit drops {dropped}: {step.size}.")
        if step.defect:
            sentences.append(f"Beware: {step.defect}.")
        return Account(*self._described(step.area), " ".join(sentences), outcomes)

    def _predicate(self, step: Step, outcomes: Sequence[NeighbourAccount]) -> str:
        if step.changes:
            return f"{self._deed(step)}: {self._grounds[step.pattern]}"
        if step.refusal:
            return f"is passed over: {step.refusal}"
        if step.size and step.size.dropped and not step.size.kept:
            wanted = self._areas([offer.area for offer in step.size.dropped])
            return f"would merge with {wanted}, but {step.size}"
        if not outcomes:
            return "has no neighbour for this pattern to look at"
        refused = [each for each in outcomes if each.status != "taken" and each.code != "all-or-none"]
        if not refused:
            return f"stays as it is, although {self._areas([each.area for each in outcomes])} would fit"
        if len(outcomes) == 1:
            return f"does not merge with {self._areas([refused[0].area])}: {refused[0].text}"
        first = f"{self._areas([refused[0].area])}: {refused[0].text}"
        return f"merges with {'neither' if len(outcomes) == 2 else 'no'} candidate. As for {first}"

    def _deed(self, step: Step) -> str:
        if copies := [change for change in step.changes if isinstance(change, Copy)]:
            copied = self._types([op for copy in copies for op in copy.ops])
            if copies[0].area == step.area:
                return f"computes {copied} again for itself"
            return f"has {copied} copied into {self._areas([copies[0].area])}"
        if detached := [change.new.ops[0] for change in step.changes if isinstance(change, Detach)]:
            return f"lets go of {counted(len(detached), self._ops[detached[0]].type)}"
        merges = [change for change in step.changes if isinstance(change, Merge)]
        if merges[-1].area == step.area:
            return f"takes {self._areas([merge.absorbed for merge in merges])}"
        return f"moves into {self._areas([merge.area for merge in merges])}"

    def _outcomes(self, step: Step) -> list[NeighbourAccount]:
        trimmed = {offer.area for offer in step.size.dropped} if step.size else set()
        vetoes = {veto.area: veto.refusal for veto in step.vetoes}

        def outcome(verdict: Verdict) -> NeighbourAccount:
            if refusal := verdict.refusal or vetoes.get(verdict.area):
                result = "refused", refusal.code, str(refusal)
            elif step.size and verdict.area in trimmed:
                result = "trimmed", step.size.code, str(step.size)
            else:
                result = "taken", "fits", self._grounds[step.pattern]
            return NeighbourAccount(verdict.area, *self._described(verdict.area), verdict.side, *result)

        return [outcome(verdict) for verdict in step.verdicts]

    def _areas(self, areas: Sequence[int]) -> str:
        names = [f"{area} ({self._label(area)})" for area in areas[:_SHOWN_AREAS]]
        more = [f"{len(areas) - len(names)} more"] if len(areas) > len(names) else []
        return f"{'area' if len(areas) == 1 else 'areas'} {listed(names + more)}"

    def _described(self, area: int) -> tuple[str, str]:
        return self._label(area), self.areas.kinds[area][0].name

    def _label(self, area: int) -> str:
        return self._types(self.areas.ops[area])

    def _types(self, ops: Sequence[int]) -> str:
        shown = _SHOWN_OPS if len(ops) <= _SHOWN_OPS else _SHOWN_OPS - 1
        text = ", ".join([self._ops[op].type for op in islice(ops, shown)])
        return text if len(ops) <= shown else f"{text} and {len(ops) - shown} more"
