"""Replays what the real compiler recorded against our engine, and finds the first decision that differs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from explorer.analysis.narration import narrate
from explorer.fusion.graph_kernel_splitter import split_cluster
from explorer.fusion.settings import Settings
from explorer.fusion.split.cpp.engine import CppSplitter
from explorer.fusion.split.trace import Replay, Split
from explorer.graph import ExplorerError, Op, RecordedArea, RecordedMatch, RecordedSplit

_Area = tuple[int, tuple[int, ...]]


@dataclass(frozen=True)
class Divergence:
    """The first difference in one cluster. Everything after it would only be its consequence."""

    cluster: str
    kind: str
    """patterns, match, areas, kernels or missing; or, of a whole graph, pass or packs."""
    compiler: str
    explorer: str
    file: str
    line: int | None = None
    step: int | None = None
    """Our step, counted from 1."""
    explanation: str | None = None
    pass_name: str = "graph_kernel_splitter"


class _Match(NamedTuple):
    pattern: str
    area: _Area
    direction: str
    candidates: tuple[_Area, ...]


def first_decision(
    name: str, node: Op | None, record: RecordedSplit, settings: Settings
) -> Divergence | None:
    if node is None or node.body is None:
        return Divergence(name, "missing", "split this cluster", "no such cluster in the dump", record.file)
    if record.matches is None:
        return _compare_areas(split_cluster(node, settings), record)
    if settings.target.name == "gpu":
        raise ExplorerError(
            "This log is from the C++ splitter, which target gpu does not use. Try gpu-dynamic."
        )
    split = CppSplitter(node.body, settings).record(name, record.matches)
    ours = tuple(pattern.name for pattern in split.patterns if not pattern.disabled)
    if record.patterns and record.patterns != ours:
        theirs, mine = next(pair for pair in zip_longest(record.patterns, ours) if pair[0] != pair[1])
        differs = Divergence(name, "patterns", _describe_next(theirs), _describe_next(mine), record.file)
        return _compare_matches(split, record) or differs
    return _compare_matches(split, record)


def _compare_matches(split: Split, record: RecordedSplit) -> Divergence | None:
    for logged, found in zip_longest(record.matches or (), _matches(split)):
        step, ours = found or (None, None)
        theirs = _Match(logged.pattern, logged.area, logged.direction, logged.candidates) if logged else None
        if theirs == ours:
            continue
        step = _first_to_differ(split, logged, step)
        return Divergence(
            split.name,
            "match",
            _describe(theirs),
            _describe(ours),
            record.file,
            logged.line if logged else None,
            None if step is None else step + 1,
            None if step is None else narrate(split, step),
        )
    return None


def _first_to_differ(split: Split, logged: RecordedMatch | None, our_match: int | None) -> int | None:
    """Our visit at which the compiler matched and we did not, if that comes before our own next match."""
    for number in reversed(range(len(split.steps) if our_match is None else our_match)):
        step = split.steps[number]
        if step.size is not None:
            break
        if logged and (step.pattern, step.area) == (logged.pattern, logged.area[0]):
            return number
    return our_match


def _matches(split: Split) -> Iterator[tuple[int, _Match]]:
    replay = Replay(split.start)
    for number, step in enumerate(split.steps):
        if step.size is not None:
            proposed = step.proposed
            direction = "backward" if proposed and proposed[0].side == "user" else "forward"
            candidates = tuple((verdict.area, tuple(replay.ops[verdict.area])) for verdict in proposed)
            yield (
                number,
                _Match(step.pattern, (step.area, tuple(replay.ops[step.area])), direction, candidates),
            )
        replay.apply(step.changes)


def _describe(match: _Match | None) -> str:
    if match is None:
        return "no further match"
    candidates = ", ".join(map(_describe_area, match.candidates)) or "nothing"
    return f"{match.pattern}: {_describe_area(match.area)} matches {candidates}, {match.direction}"


def _describe_area(area: _Area) -> str:
    return f"area {area[0]} ({_describe_ops(area[1])})"


def _describe_ops(ops: Sequence[int]) -> str:
    return "ops " + " ".join(map(str, ops[:12])) + (f" and {len(ops) - 12} more" if len(ops) > 12 else "")


def _compare_areas(split: Split, record: RecordedSplit) -> Divergence | None:
    ours = (RecordedArea(tuple(sorted(set(area.ops))), area.mode) for area in split.areas)
    for theirs, mine in zip_longest(record.areas or (), ours):
        same_ops = theirs and mine and tuple(sorted(set(theirs.ops))) == mine.ops
        if not same_ops or theirs.mode not in (None, mine.mode):
            return Divergence(
                split.name, "areas", _describe_final(theirs), _describe_final(mine), record.file
            )
    return None


def _describe_final(area: RecordedArea | None) -> str:
    return f"{area.mode or 'one'} area of {_describe_ops(area.ops)}" if area else "no further area"


def _describe_next(pattern: str | None) -> str:
    return f"runs {pattern} next" if pattern else "runs no more patterns"
