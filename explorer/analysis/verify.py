"""Replays what the real compiler recorded against our engine, and finds the first decision that differs."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import zip_longest
from typing import Any, NamedTuple

from explorer.analysis.checks import described
from explorer.analysis.narration import narrate
from explorer.analysis.verify_passes import PassDifference, first_difference
from explorer.fusion.graph_kernel_splitter import split_cluster
from explorer.fusion.recorded import kernel_ops, recorded_kernels
from explorer.fusion.settings import Settings
from explorer.fusion.split.cpp.engine import split_on_cpp_model
from explorer.fusion.split.trace import Replay, Split
from explorer.graph import ExplorerError, Graph, Model, Op, RecordedArea, RecordedMatch, RecordedSplit

_SPLITTER = "graph_kernel_splitter"
_Area = tuple[int, tuple[int, ...]]


@dataclass(frozen=True)
class Divergence:
    """The first difference in one cluster. Everything after it would only be its consequence."""

    cluster: str
    kind: str
    """patterns, match, areas, kernels or missing; or pass, for a whole graph before the splitter."""
    compiler: str
    explorer: str
    file: str
    line: int | None = None
    step: int | None = None
    """Our step, counted from 1."""
    explanation: str | None = None


@dataclass(frozen=True)
class Verification:
    clusters: int
    matches: int
    """The logged matches, or the recorded areas, that were compared."""
    divergences: tuple[Divergence, ...]
    unrecorded: tuple[str, ...]
    """Clusters of the dump on which the record is silent."""
    likely_cause: str | None
    first_pass: str | None
    """MindSpore's name for the first pass whose result differs."""
    passes: int
    """The dumps before the splitter with which our own passes were compared."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


class _Match(NamedTuple):
    pattern: str
    area: _Area
    direction: str
    candidates: tuple[_Area, ...]


def verify(model: Model, settings: Settings) -> Verification:
    kernels = {} if model.is_outline else recorded_kernels(model)
    if not (model.recorded or kernels or any(each.dumps for each in model.graphs)):
        raise ExplorerError(
            "There is nothing to verify against. Give the run's folder, or the splitter's input with the "
            'dump after it, with the debug log (MS_SUBMODULE_LOG_v="{RUNTIME_FRAMEWORK:0,ME:1}"), or on GPU '
            "with a graph_kernel_split_mode file."
        )
    nodes = {n.name: n for graph in model.graphs if graph.clustered for n in graph.clustered.fused_nodes}
    names = dict.fromkeys([*model.recorded, *(name for name, node in nodes.items() if node.body in kernels)])
    in_splitter = list(
        filter(None, (_compare_cluster(name, nodes.get(name), model, settings) for name in names))
    )
    before = [
        (each.latest.name, found) for each in model.graphs if (found := first_difference(each, settings))
    ]
    divergences = (*(_pass_divergence(*each) for each in before), *in_splitter)
    differing = [nodes[each.cluster] for each in in_splitter if each.cluster in nodes]
    return Verification(
        clusters=len(names),
        matches=sum(len(record.matches or record.areas or ()) for record in model.recorded.values()),
        divergences=divergences,
        unrecorded=tuple(name for name in nodes if name not in names),
        likely_cause=_likely_cause(model, settings, differing) if divergences else None,
        first_pass=before[0][1].dump.name if before else _SPLITTER if divergences else None,
        passes=sum(len(each.dumps) for each in model.graphs),
    )


def _pass_divergence(graph: str, found: PassDifference) -> Divergence:
    where = (
        None
        if found.is_first
        else "The passes before it left no dump here; `capture --all-passes` keeps them."
    )
    return Divergence(graph, "pass", found.compiler, found.explorer, found.dump.file, explanation=where)


def _compare_cluster(name: str, node: Op | None, model: Model, settings: Settings) -> Divergence | None:
    """A decision tells more than a result, so it comes first."""
    if name in model.recorded and (found := _compare(name, node, model.recorded[name], settings)):
        return found
    if node is None or node.body is None or node.body not in recorded_kernels(model):
        return None
    theirs = {frozenset(kernel.ops) for kernel in recorded_kernels(model)[node.body]}
    ours = kernel_ops(split_cluster(node, settings))
    if ours == theirs:
        return None
    file = next(each.result.file for each in model.graphs if each.result and node in each.latest.ops)
    return Divergence(
        name,
        "kernels",
        _describe_kernel(node.body, theirs - ours),
        _describe_kernel(node.body, ours - theirs),
        file,
    )


def _describe_kernel(cluster: Graph, kernels: Collection[frozenset[Op]]) -> str:
    """The one that starts first."""
    numbers = {op: number for number, op in enumerate(cluster.ops)}
    first = min((sorted(map(numbers.__getitem__, ops)) for ops in kernels), default=None)
    return f"a kernel of {described(cluster.subgraph(first, ''))}" if first else "no kernel in its place"


def _likely_cause(model: Model, settings: Settings, differing: Sequence[Op]) -> str:
    if settings.assumed:
        options = " and ".join(f"--{name}" for name in settings.assumed)
        return (
            f"The {' and '.join(settings.assumed)} were assumed. Give those of the real run with {options}."
        )
    if model.target not in (None, settings.target.name) or model.flags not in (None, settings.flags.text):
        return "The target or flags differ from those that the input records."
    if any(map(_has_unnamed_dimensions, differing)):
        return "The input does not say which unknown dimensions are equal. A log never does: add the dump."
    if not differing:
        return "The splitter agrees, so only answers that change the op lists are in doubt."
    release = settings.release.name
    return f"The run may come from a MindSpore whose splitter differs from {release}: try --release."


def _has_unnamed_dimensions(cluster: Op) -> bool:
    ops = cluster.body.ops if cluster.body else ()
    return any(op.output.is_dynamic and not op.output.symbols for op in ops)


def _compare(name: str, node: Op | None, record: RecordedSplit, settings: Settings) -> Divergence | None:
    if node is None or node.body is None:
        return Divergence(name, "missing", "split this cluster", "no such cluster in the dump", record.file)
    if record.matches is None:
        return _compare_areas(split_cluster(node, settings), record)
    if settings.target.name == "gpu":
        raise ExplorerError(
            "This log is from the C++ splitter, which target gpu does not use. Try gpu-dynamic."
        )
    split = split_on_cpp_model(name, node.body, settings, logged=record.matches)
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
