"""Chooses the flags to time, by replaying the captured model under every lever. No MindSpore is needed."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby, islice

from explorer.analysis.advise.moves import admitting_edits, other_edits
from explorer.analysis.advise.plan import repaired
from explorer.analysis.cost import run_cost
from explorer.analysis.search.edits import (
    Admit,
    Edit,
    Exclude,
    SetFlag,
    SetLimit,
    TogglePattern,
    edited,
    edits_between,
    exclusions,
)
from explorer.analysis.search.goals.shortlist import Lever, Pick, Shortlist
from explorer.analysis.search.hazards import risk
from explorer.analysis.search.launch_times import LaunchTimes
from explorer.analysis.search.paste import flags_to_paste
from explorer.fusion.flags import LIMIT
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import listed
from explorer.fusion.split.cpp.catalog import pattern_names
from explorer.graph.progress import Progress
from explorer.readers.stored.tunings import Candidate

MOST_CANDIDATES = 7
_LOWER_LIMITS, _HIGHER_LIMITS = (1 / 2, 1 / 4, 1 / 10), (1.5, 2, 4, 10)


class Candidates:
    """Searches from the run `start`, for at most `seconds`.

    If the run has kernels that are known to be wrong, every other candidate keeps their ops out.
    """

    def __init__(self, start: Fusion, seconds: float, progress: Progress) -> None:
        self._start, self._progress, self._seconds, self._deadline = start, progress, seconds, 0.0
        self._repaired = repaired(start, progress)[0].fusion
        self._shortlist = Shortlist(self._repaired, self._has_time)

    @property
    def searched(self) -> int:
        return self._shortlist.searched

    @property
    def own(self) -> Candidate:
        return self._described(Pick(self._start.settings, run_cost(self._start)))

    def best(self, times: LaunchTimes | None = None) -> list[Candidate]:
        """Returns the flags of the start, and then the others that promise most by `times` or by counts."""
        self._deadline = time.monotonic() + self._seconds
        self._shortlist = Shortlist(self._repaired, self._has_time, times)
        picks = map(self._described, self._shortlist.picks(list(levers(self._repaired))))
        own = [self.own] * (self._repaired.settings != self._start.settings)
        return list(islice(chain(own, picks), MOST_CANDIDATES))

    def combined(self, flag_strings: Iterable[str]) -> Candidate | None:
        """Returns the changes of these candidates made together, unless that gives no new kernels."""
        start = self._start.settings
        pasted = start.with_flags(flags_to_paste(start))
        edits = [edit for flags in flag_strings for edit in edits_between(pasted, start.with_flags(flags))]
        pick = self._shortlist.pick(edited(start, edits))
        return self._described(pick) if pick else None

    def _has_time(self) -> bool:
        self._progress("Searching for flags that are worth timing", None)
        return time.monotonic() < self._deadline

    def _described(self, pick: Pick) -> Candidate:
        words = _words(edits_between(self._start.settings, pick.settings))
        return Candidate(flags_to_paste(pick.settings), words, pick.cost.launches, pick.cost.bytes)


def _words(edits: Iterable[Edit]) -> str:
    """Puts the edits of one op list into one clause, as in "expand Erf and Softmax"."""
    clauses = []
    for _, alike in groupby(edits, lambda edit: (type(edit), getattr(edit, "stage", edit))):
        first, *rest = alike
        if isinstance(first, Admit | Exclude):
            first = replace(first, op_type=listed([first.op_type, *(vars(each)["op_type"] for each in rest)]))
        clauses.append(first.words)
    return "; ".join(clauses)


def levers(fusion: Fusion) -> Iterator[Lever]:
    """Yields each kind of change that can be made to a run. Only ops that are known to build are forced."""
    settings = fusion.settings
    admitting = sorted(set(admitting_edits(fusion).values()), key=str)
    safe = [edit for edit in admitting if not risk(edit, settings)]
    yield [safe, admitting, *_each_alone(admitting)]
    yield _each_alone(_limits(fusion))
    others = list(other_edits(fusion))
    levels = [SetFlag("opt_level", level) for level in (1, 2, 3) if level != settings["opt_level"]]
    yield _each_alone([*(edit for edit in others if not isinstance(edit, Exclude)), *levels])
    kept_out = {exclusions(op)[0] for kernel in fusion.kernels for op in kernel.body.ops}
    for stage in ("expand", "cluster"):
        yield _each_alone(sorted((edit for edit in kept_out if edit.stage == stage), key=str))
    yield _each_alone(TogglePattern(name, on=False) for name in pattern_names(settings))


def _limits(fusion: Fusion) -> Iterator[Edit]:
    settings = fusion.settings
    largest = max((len(kernel.body.ops) for kernel in fusion.kernels), default=1)
    yield from (SetLimit(limit) for share in _LOWER_LIMITS if (limit := int(largest * share)))
    if any(split.next_limit is not None for split in fusion.splits):
        yield from (SetLimit(int(factor * max(settings.limit, 2))) for factor in _HIGHER_LIMITS)
        yield SetFlag(LIMIT, None)


def _each_alone(edits: Iterable[Edit]) -> list[list[Edit]]:
    return [[edit] for edit in edits]
