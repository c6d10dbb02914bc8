"""Exercises that the engine marks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from html import escape
from numbers import Integral
from types import EllipsisType
from typing import Any, Literal

from explorer.analysis.narration import Account, accounts
from explorer.analysis.why import Answer, boundaries
from explorer.api.functions import as_run
from explorer.api.run import Run
from explorer.drawing.picture import Picture, draw_step
from explorer.fusion.reason import counted, listed
from explorer.fusion.split.trace import Split
from explorer.graph import ExplorerError, Model
from explorer.graph.data import table
from explorer.readers.text import AnyPath

Status = Literal["blank", "right", "wrong"]

_LOOKS: dict[Status, tuple[str, str]] = {
    "blank": ("? Your turn.", "128,128,128"),
    "right": ("✓ Right.", "46,160,67"),
    "wrong": ("✕ Not yet.", "219,109,40"),
}
_FILL_IN = "Put your answer in place of the three dots, and run the cell again."
_ANY_HINT = "Go through the patterns in order, and ask of each what it needs."


@dataclass(frozen=True, repr=False)
class Feedback:
    """What a check found. It is true if the answer is right, and shows itself in a notebook."""

    status: Status
    text: str
    picture: Picture | None = None

    def __bool__(self) -> bool:
        return self.status == "right"

    def __repr__(self) -> str:
        return f"{_LOOKS[self.status][0]} {self.text}"

    def _repr_html_(self) -> str:
        """A tint over the page's own colours suits any theme."""
        word, colour = _LOOKS[self.status]
        box = f"max-width:56em;padding:.6em .9em;line-height:1.5;border-left:4px solid rgb({colour})"
        image = self.picture.as_image("The areas", "display:block;margin-top:.6em") if self.picture else ""
        return (
            f'<div class="tex2jax_ignore mathjax_ignore" data-check="{self.status}" '
            f'style="{box};background:rgba({colour},.1)"><b>{word}</b> {escape(self.text)}{image}</div>'
        )


def check(source: Run | Model | AnyPath | EllipsisType, **settings: Any) -> Check:
    """Mark an exercise against the engine, as in `check(run).kernels(3)`. `settings` are those of `fuse`.

    `...` in place of a guess, the source, a setting or a pattern is an answer still to be given.
    """
    if source is ... or ... in settings.values() or ... in (settings.get("patterns") or ()):
        return Check(None)
    return Check(as_run(source, settings))


class Check:
    """Questions on one run. A wrong guess gets a hint, and a right one the engine's explanation.

    Ops are named as for `Run.why`. Steps are those of the largest cluster, counted from 1.
    """

    def __init__(self, run: Run | None) -> None:
        self._run = run

    def kernels(self, guess: int | EllipsisType, *, distinct: bool = False) -> Feedback:
        """How many kernels are there? With `distinct`, how many different ones?"""
        if self._run is None or guess is ...:
            return Feedback("blank", _FILL_IN)
        if not _is_number(guess):
            return Feedback("wrong", "Answer with a whole number.")
        kernels = self._run.kernels
        hashes = {name.rpartition("_")[2] for name in kernels["name"]}
        count = len(hashes) if distinct else len(kernels)
        if guess == count:
            among = f", {len(hashes):,} distinct" if distinct else ""
            return Feedback("right", f"{counted(len(kernels), 'kernel')}{among}.")
        if distinct:
            hint = "Two kernels are the same only if their ops, shapes, dtypes and constants all are."
        else:
            hint = _cut_hint(self._run) if guess < count else _merge_hint(self._run)
        return Feedback("wrong", f"There are {'more' if guess < count else 'fewer'}. {hint}")

    def fused(self, a: str, b: str, guess: bool | EllipsisType) -> Feedback:
        """Do these two ops end up in one kernel?"""
        if self._run is None or guess is ...:
            return Feedback("blank", _FILL_IN)
        if not isinstance(guess, bool):
            return Feedback("wrong", "Answer with True or False.")
        answer = self._run.why(a, b)
        return _mark(guess == answer.fused, self._run, answer)

    def reason(self, a: str, b: str, guess: str | EllipsisType) -> Feedback:
        """What is the code of the reason that `why` gives for these two ops?"""
        if self._run is None or guess is ...:
            return Feedback("blank", _FILL_IN)
        if not isinstance(guess, str):
            return Feedback("wrong", "Answer with a reason's code, in quotes.")
        answer = self._run.why(a, b)
        return _mark(guess.strip().lower() == answer.reason.code, self._run, answer)

    def merges(self, step: int, guess: Collection[int] | EllipsisType) -> Feedback:
        """Which areas merge with the one that this step visits? The verdicts are drawn once it is right."""
        if self._run is None:
            return Feedback("blank", _FILL_IN)
        split = self._run._split(None)
        index = split.step_index(step)
        account, visit = next(accounts(split, index, index + 1)), split.steps[index]
        before = _draw_before(split, index)
        if guess is ...:
            question = f"{visit.pattern} visits area {visit.area} ({account.label}). Which areas join it?"
            return Feedback("blank", f"{question} List their numbers, or write [] for none.", before)
        if not _is_numbers(guess):
            return Feedback("wrong", "Answer with a list of area numbers, or [] for none.", before)
        taken = {each.area for each in account.outcomes if each.status == "taken" and visit.changes}
        if extra := set(guess) - taken:
            return Feedback("wrong", _refusal_hint(split, index, account, min(extra)), before)
        if taken - set(guess):
            return Feedback("wrong", f"Your list is too short. {_purpose(split, index)}", before)
        return Feedback("right", "This is the step, with its verdicts.", draw_step(split, index))

    def reaches(
        self, area: int, guess: Collection[int] | EllipsisType, *, step: int | None = None
    ) -> Feedback:
        """Which other areas does this one reach, as the step finds them, or else in the result?"""
        if self._run is None or guess is ...:
            return Feedback("blank", _FILL_IN)
        if not _is_numbers(guess):
            return Feedback("wrong", "Answer with a list of area numbers, or [] for none.")
        split = self._run._split(None)
        snapshot = split.result if step is None else split.before(split.step_index(step))
        if area not in snapshot.areas:
            raise ExplorerError(f"There is no area {area} at that point.")
        reached = {other for other in snapshot.areas if snapshot.reaches(area, other)}
        if extra := set(guess) - reached:
            return Feedback("wrong", f"Can you get from area {area} to {min(extra)} along the arrows?")
        if reached - {area, *guess}:
            return Feedback("wrong", "Your list is too short. Follow the arrows as far as they go.")
        return Feedback("right", f"Area {area} reaches {counted(len(reached) - 1, 'other area')}.")

    def goal(
        self,
        *,
        fused: tuple[str, str] | None = None,
        apart: tuple[str, str] | None = None,
        max_kernels: int | None = None,
        max_ops: int | None = None,
    ) -> Feedback:
        """Does the run meet all of these? For exercises whose answer is a graph, a setting or a pattern.

        `fused` and `apart` each name two ops. `max_ops` bounds the ops of the largest kernel.
        """
        if (fused, apart, max_kernels, max_ops) == (None,) * 4:
            raise ExplorerError("A goal needs at least one of fused, apart, max_kernels and max_ops.")
        if self._run is None:
            return Feedback("blank", _FILL_IN)
        for pair, wanted in (fused, True), (apart, False):
            if pair and (answer := self._run.why(*pair)).fused != wanted:
                return Feedback("wrong", answer.headline)
        sizes = [len(kernel.body.ops) for kernel in self._run._fusion.kernels]
        largest = max(sizes, default=0)
        found = f"That gives {counted(len(sizes), 'kernel')}, the largest with {counted(largest, 'op')}."
        if max_kernels is not None and len(sizes) > max_kernels:
            return Feedback("wrong", f"{found} The goal is at most {counted(max_kernels, 'kernel')}.")
        if max_ops is not None and largest > max_ops:
            return Feedback("wrong", f"{found} The goal is at most {counted(max_ops, 'op')} in each.")
        return Feedback("right", found)


def _is_number(guess: object) -> bool:
    return isinstance(guess, Integral) and not isinstance(guess, bool)


def _is_numbers(guess: object) -> bool:
    return isinstance(guess, Collection) and not isinstance(guess, str) and all(map(_is_number, guess))


def _draw_before(split: Split, index: int) -> Picture:
    """As the result of a split that stopped short of the step, so that no verdict shows."""
    areas = tuple(split.before(index).areas.values())
    return draw_step(replace(split, steps=split.steps[:index], areas=areas), index)


def _hint(code: str) -> str:
    return str(table("api/hints").get(code, _ANY_HINT))


def _purpose(split: Split, index: int) -> str:
    pattern = next(each for each in split.patterns if each.name == split.steps[index].pattern)
    return f"Recall the pattern {pattern.name}. {pattern.summary}"


def _mark(is_right: bool, run: Run, answer: Answer) -> Feedback:
    if is_right:
        return Feedback("right", answer.headline)
    if answer.fused and answer.step is not None:
        split = next(each for each in run._fusion.splits if each.name == answer.cluster)
        return Feedback("wrong", _purpose(split, split.step_index(answer.step)))
    return Feedback("wrong", _hint(answer.reason.code))


def _refusal_hint(split: Split, index: int, account: Account, area: int) -> str:
    if refusal := split.steps[index].refusal:
        return _hint(refusal.code)
    for outcome in account.outcomes:
        if outcome.area == area:
            return f"Look again at area {area} ({outcome.label}). {_hint(outcome.code)}"
    names = [str(each) for each in sorted({outcome.area for outcome in account.outcomes})]
    return f"Area {area} is not a candidate here." + (f" Choose among {listed(names)}." if names else "")


def _cut_hint(run: Run) -> str:
    """The cut with the rarest reason is the likeliest to have been missed."""
    cuts = boundaries(run._fusion)
    if not cuts:
        return "Only ops that feed one another can share a kernel."
    counts = Counter(cut.reason.code for cut in cuts)
    cut = min(cuts, key=lambda each: counts[each.reason.code])
    return f"Look at {cut.producer.short_name} → {cut.consumer.short_name}. {_hint(cut.reason.code)}"


def _merge_hint(run: Run) -> str:
    """The last merge is the least obvious, as the early patterns take the easy ones."""
    for split in sorted(run._fusion.splits, key=lambda each: -len(each.graph.ops)):
        if merging := [index for index, step in enumerate(split.steps) if step.changes]:
            visited = split.before(merging[-1]).areas[split.steps[merging[-1]].area]
            op = split.graph.ops[visited.ops[0]]
            return f"Look at {op.short_name} and its neighbours. {_purpose(split, merging[-1])}"
    return "An op that runs as a plain operator is not counted."
