"""Exercises whose answers are checked against a real run of the explorer."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from html import escape
from numbers import Integral
from os import PathLike
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Literal

from explorer.analysis.narration import accounts
from explorer.api import goals, hints
from explorer.api.functions import as_run, explore, load
from explorer.api.run import Run
from explorer.drawing.picture import Picture, draw_step
from explorer.fusion.flag_check import check_flags
from explorer.fusion.reason import counted, listed
from explorer.fusion.split.trace import Split
from explorer.graph import ExplorerError, Model
from explorer.graph.errors import UnfilledError
from explorer.readers.text import AnyPath

if TYPE_CHECKING:
    from explorer.widgets.explorer import Explorer

Status = Literal["blank", "right", "wrong"]

_LOOKS: dict[Status, tuple[str, str]] = {
    "blank": ("? Your turn.", "128,128,128"),
    "right": ("✓ Right.", "46,160,67"),
    "wrong": ("✕ Not yet.", "219,109,40"),
}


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
        """The box is tinted over the page's own colours, so it suits any theme."""
        word, colour = _LOOKS[self.status]
        box = f"max-width:56em;padding:.6em .9em;line-height:1.5;border-left:4px solid rgb({colour})"
        image = self.picture.as_image("The areas", "display:block;margin-top:.6em") if self.picture else ""
        return (
            f'<div class="tex2jax_ignore mathjax_ignore" data-check="{self.status}" '
            f'style="{box};background:rgba({colour},.1)"><b>{word}</b> {escape(self.text)}{image}</div>'
        )


_BLANK = Feedback("blank", "Put your answer in place of the three dots, and run the cell again.")
_NO_LIST = "Answer with a list of area numbers, or [] for none."


def check(source: Run | Model | AnyPath | EllipsisType, **settings: Any) -> Check:
    """Mark an exercise against the engine, as in `check(run).kernels(3)`. `settings` are those of `fuse`.

    Where the student has left `...` in place of an answer, the result asks for one.
    """
    if _is_blank(source) or any(map(_is_blank, settings.values())):
        return Check(_BLANK)
    source = load(source) if isinstance(source, str | PathLike) else source
    try:
        return Check(as_run(source, settings))  # type: ignore[arg-type]
    except UnfilledError:
        return Check(_BLANK)
    except ExplorerError as error:  # the reader's graph, setting or pattern is at fault
        return Check(Feedback("wrong", str(error)))


class Check:
    """Questions on one run. A wrong guess gets a hint, and a right one the engine's explanation.

    Ops are named as for `Run.why`. Steps are those of the largest cluster, counted from 1.
    """

    def __init__(self, run: Run | Feedback) -> None:
        self._run = run

    def kernels(self, guess: int | EllipsisType, *, distinct: bool = False) -> Feedback:
        """How many kernels are there? With `distinct`, how many different ones?"""
        if isinstance(run := self._asked(guess, _is_number, "Answer with a whole number."), Feedback):
            return run
        assert guess is not ...
        kernels = run.kernels
        hashes = {name.rpartition("_")[2] for name in kernels["name"]}
        count = len(hashes) if distinct else len(kernels)
        if guess == count:
            among = f", {len(hashes):,} distinct" if distinct else ""
            return Feedback("right", f"{counted(len(kernels), 'kernel')}{among}.")
        fusion = run.fusion
        hint = hints.for_distinct_count(fusion, guess, count) if distinct else hints.for_count(fusion, guess)
        return Feedback("wrong", f"There are {'more' if guess < count else 'fewer'}. {hint}")

    def fused(self, a: str, b: str, guess: bool | EllipsisType) -> Feedback:
        """Do these two ops end up in one kernel?"""
        run = self._asked(
            guess, lambda each: isinstance(each, bool), "Answer with True or False, without quotes."
        )
        if isinstance(run, Feedback):
            return run
        answer = run.why(a, b)
        if guess == answer.fused:
            return Feedback("right", answer.headline)
        return Feedback("wrong", hints.for_pair(run.fusion, answer, a, b))

    def reason(self, a: str, b: str, guess: str | EllipsisType) -> Feedback:
        """What is the code of the reason that `why` gives for these two ops?"""
        run = self._asked(
            guess, lambda each: isinstance(each, str), "Answer with a reason's code, in quotes."
        )
        if isinstance(run, Feedback):
            return run
        answer, code = run.why(a, b), str(guess).strip().lower()
        if code == answer.reason.code:
            return Feedback("right", answer.headline)
        parts = hints.for_code(run.fusion, code), hints.for_pair(run.fusion, answer, a, b)
        return Feedback("wrong", " ".join(filter(None, parts)))

    def merges(self, step: int, guess: Collection[int] | EllipsisType) -> Feedback:
        """Which areas merge with the one that this step visits? A right answer also gets a picture."""
        if isinstance(self._run, Feedback):
            return self._run
        split = self._run._split(None)
        index = split.step_index(step)
        account, visit = next(accounts(split, index, index + 1)), split.steps[index]
        before = _draw_before(split, index)
        if guess is ... or _is_blank(guess):
            question = f"{visit.pattern} visits area {visit.area} ({account.label}). Which areas join it?"
            return Feedback("blank", f"{question} List their numbers, or write [] for none.", before)
        if not _is_numbers(guess):
            return Feedback("wrong", _NO_LIST, before)
        taken = {each.area for each in account.outcomes if each.status == "taken" and visit.changes}
        if extra := set(guess) - taken:
            return Feedback("wrong", hints.for_extra_area(split, index, account, guess, min(extra)), before)
        if taken - set(guess):
            hint = hints.for_missing_area(self._run.fusion, split, index)
            return Feedback("wrong", f"Your list is too short. {hint}", before)
        return Feedback("right", "This is the step, with its verdicts.", draw_step(split, index))

    def reaches(
        self, area: int, guess: Collection[int] | EllipsisType, *, step: int | None = None
    ) -> Feedback:
        """Which other areas does this one reach? Asked before `step`, or without one, of the result."""
        if isinstance(run := self._asked(guess, _is_numbers, _NO_LIST), Feedback):
            return run
        assert guess is not ...
        split = run._split(None)
        snapshot = split.result if step is None else split.before(split.step_index(step))
        if area not in snapshot.areas:
            raise ExplorerError(f"There is no area {area} at that point.")
        reached = {other for other in snapshot.areas if snapshot.reaches(area, other)}
        if extra := set(guess) - reached:
            return Feedback("wrong", f"Can you get from area {area} to {min(extra)}, never against an arrow?")
        if missing := reached - {area, *guess}:
            if missing.isdisjoint(snapshot.users[area]):
                return Feedback("wrong", "You have those that it feeds directly. And what do they feed?")
            return Feedback("wrong", f"Your list is too short. Follow every arrow that leaves area {area}.")
        return Feedback("right", f"Area {area} reaches {counted(len(reached) - 1, 'other area')}.")

    def goal(
        self,
        *,
        fused: tuple[str, str] | None = None,
        apart: tuple[str, str] | None = None,
        max_kernels: int | None = None,
        max_ops: int | None = None,
        max_changes: int | None = None,
        computes: Model | None = None,
        joins: Sequence[tuple[str, str]] | None = None,
    ) -> Feedback:
        """Does the run meet all of these? For exercises whose answer is a graph, a setting or a pattern.

        `fused` and `apart` each name two ops. `max_ops` bounds the ops of the largest kernel.
        `max_changes` bounds the changes to the model's own flags; each op in a flag's list is one change.
        `computes` is a model whose results the graph must give, from inputs of the same names.
        `joins` lists the pairs of ops that the reader's patterns must merge; they may merge nothing else.
        """
        if (fused, apart, max_kernels, max_ops, max_changes, computes, joins) == (None,) * 7:
            raise ExplorerError(
                "A goal needs at least one of fused, apart, max_kernels, max_ops, max_changes, computes "
                "and joins."
            )
        if isinstance(run := self._run, Feedback):
            return run
        fusion = run.fusion
        sizes = [len(kernel.body.ops) for kernel in fusion.kernels]
        largest = max(sizes, default=0)
        found = f"That gives {counted(len(sizes), 'kernel')}, the largest with {counted(largest, 'op')}."

        def faults() -> Iterator[Feedback]:
            if computes and (fault := goals.other_result(fusion, computes.graphs[0].latest)):
                yield Feedback("wrong", fault)
            if joins is not None and (stray := goals.other_merges(fusion, joins)):
                yield Feedback("wrong", *stray)
            for pair, wanted in (fused, True), (apart, False):
                if pair and (answer := run.why(*pair)).fused != wanted:
                    yield Feedback("wrong", answer.headline)
            if max_kernels is not None and len(sizes) > max_kernels:
                hint = hints.for_too_many_kernels(fusion)
                yield Feedback(
                    "wrong", f"{found} The goal is at most {counted(max_kernels, 'kernel')}. {hint}"
                )
            if max_ops is not None and largest > max_ops:
                goal = f"The goal is at most {counted(max_ops, 'op')} in each."
                yield Feedback("wrong", f"{found} {goal} It is the size limit that bounds them.")
            yield from (Feedback("wrong", fault) for fault in goals.too_many_changes(fusion, max_changes))

        if (first := next(faults(), None)) is None:
            return Feedback("right", found)
        if problems := check_flags(fusion.settings, fusion.model):
            told = f"Look at the flags: {listed([str(problem) for problem in problems])}."
            return Feedback("wrong", told.replace("?.", "?"))
        return first

    def watch(self) -> Explorer | Feedback:
        """Opens the widget at the first step at which one of the learner's patterns merges something."""
        if isinstance(self._run, Feedback):
            return self._run
        for split, index, *_ in goals.own_merges(self._run.fusion):
            cluster = self._run.fusion.cluster_numbers[split.name]
            return explore(self._run, cluster=cluster, step=index + 1, tab="steps")
        return Feedback("wrong", "No pattern of yours merges anything in this model.")

    def _asked(self, guess: object, is_fit: Callable[[object], bool], form: str) -> Run | Feedback:
        """Returns the run, or feedback instead if the run or the guess is missing or malformed."""
        if isinstance(self._run, Feedback):
            return self._run
        return _BLANK if _is_blank(guess) else self._run if is_fit(guess) else Feedback("wrong", form)


def _is_blank(answer: object) -> bool:
    items = answer if isinstance(answer, list | tuple | set) else [answer]
    return any(each is ... or (isinstance(each, str) and each.strip() == "...") for each in items)


def _is_number(guess: object) -> bool:
    return isinstance(guess, Integral) and not isinstance(guess, bool)


def _is_numbers(guess: object) -> bool:
    return isinstance(guess, Collection) and not isinstance(guess, str) and all(map(_is_number, guess))


def _draw_before(split: Split, index: int) -> Picture:
    """Draws the areas as they are before the step, without the verdicts that would give it away."""
    areas = tuple(split.before(index).areas.values())
    return draw_step(replace(split, steps=split.steps[:index], areas=areas), index)
