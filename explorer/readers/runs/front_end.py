"""Takes each op's source line from the front end's last dump, `*_validate_*.ir`.

In the back end's dumps, all ops that one function of MindSpore's made have the call stack of one of its
calls, so every `a + b` seems to come from the same line. The front end's dump still tells the calls apart.
Most ops have the same full name in both dumps. The others took the place of a front-end op, and are traced
to it by what they read and by what reads them.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from explorer.graph import Frame, Graph, InputError, Op, Tensor
from explorer.graph.graph import PLUMBING, own_name
from explorer.graph.progress import Progress
from explorer.readers.ir.listing import Subgraph, read_listing
from explorer.readers.runs.borrowed_lines import with_borrowed_lines
from explorer.readers.runs.provenance import Stack, recover_sources, with_stacks
from explorer.readers.runs.survey import Found

_CALL = re.compile(r"%\d+\(.*?\) = (?:PrimFunc_)?(?P<type>[^(]*)\((?P<rest>.*)")
_OPERAND = re.compile(r"%\d+|%para\d+_([^\s,)]+)")
_REPLACED_TYPE = re.compile(r"Expand/_(\w+)/")
_OPERATORS = {"Add": " + ", "Sub": " - ", "Mul": " * ", "Div": " / "}
"""A line that holds an op's operator is the op's own line, and not just the call of its Cell."""
_AGREEMENT = 0.9
"""A dump is of the same compile if this share of the ops that it names read and quote the same."""


@dataclass(frozen=True)
class _FrontOp:
    type: str
    reads: frozenset[str]
    """The names of the ops and parameters whose values it reads."""
    stack: Stack
    is_doubtful: bool


class FrontEnd:
    """The front end's dumps among a run's files. Each compile wrote one, and each is read at most once."""

    def __init__(self, dumps: Sequence[Found], notes: list[str], progress: Progress) -> None:
        self._files = [each.path for each in dumps if _is_front_end(each)]
        self._notes, self._progress = notes, progress

    def with_true_lines(self, graph: Graph) -> Graph:
        """Returns the graph with the front end's call stacks, or as it is if no dump is of this graph."""
        if not self._dumps:
            return graph
        reads = _operand_sources(graph)
        scores = {dump: dump.agreement(reads) for dump in self._dumps}
        best = max(scores, key=scores.__getitem__)
        return recover_sources(with_stacks(graph, best.stacks(reads)), None) if scores[best] else graph

    @cached_property
    def _dumps(self) -> list[_FrontDump]:
        """The newest comes first, so that it wins if a folder was used for two runs."""
        dumps = []
        for file in sorted(self._files, key=lambda file: -file.stat().st_mtime_ns):
            try:
                dumps.append(_FrontDump(file, self._progress))
            except InputError as error:
                self._notes.append(f"Skipped {error}")
        return dumps


def _is_front_end(dump: Found) -> bool:
    """A folder can hold a dump of every front-end pass, and only the name says which is the last."""
    return not dump.entry.startswith("kernel_graph") and (dump.is_named or "validate" in dump.path.name)


_Reads = Mapping[Op, Sequence[Op | str]]
"""For each op that computes, the ops and the names of the parameters whose values it reads."""


class _FrontDump:
    def __init__(self, file: Path, progress: Progress) -> None:
        subgraphs = read_listing(file, progress).subgraphs.values()
        self._ops = dict(op for subgraph in subgraphs for op in _front_ops(subgraph))
        self._frames = {frame for stack in {op.stack for op in self._ops.values()} for frame in stack}

    def agreement(self, reads: _Reads) -> int:
        """Counts the ops that are the same here, or returns 0 if this dump is of another compile."""
        namesakes = [op for op in reads if own_name(op.name) in self._ops]
        count = sum(self._is_same(op, reads[op]) for op in namesakes)
        return count if count >= _AGREEMENT * len(namesakes) else 0

    def _is_same(self, op: Op, sources: Iterable[Op | str]) -> bool:
        known = {own_name(each.name) for each in sources if isinstance(each, Op)} & self._ops.keys()
        is_quoted_here = not op.stack or Frame.nearest_to_user(op.stack) in self._frames
        return is_quoted_here and (not known or not known.isdisjoint(self._ops[own_name(op.name)].reads))

    def stacks(self, reads: _Reads) -> dict[Op, tuple[Stack, bool]]:
        """Returns a call stack for each op that this dump knows better, and whether it is uncertain."""
        found = {}
        for op, names in self._origins(reads).items():
            stacks = [self._ops[name].stack for name in names]
            lines = {Frame.nearest_to_user(stack) for stack in stacks}
            if stacks and not _lacks_the_line(stacks[0], op):
                found[op] = stacks[0], len(lines) > 1 or self._ops[names[0]].is_doubtful
        return found

    def _origins(self, reads: _Reads) -> dict[Op, list[str]]:
        """Returns the front-end ops that each op may stem from. An op that the back end added has none."""
        replaced = self._ops.keys() - {own_name(op.name) for op in reads}
        replaced_readers: dict[str, list[str]] = {}
        for name in sorted(replaced):
            for operand in self._ops[name].reads:
                replaced_readers.setdefault(operand, []).append(name)
        origins: dict[Op, list[str]] = {}
        stands_for: dict[Op, list[str]] = {}
        for op, sources in reads.items():
            if (name := own_name(op.name)) in self._ops:
                origins[op] = stands_for[op] = [name]
                continue
            read = [n for each in sources for n in (stands_for[each] if isinstance(each, Op) else [each])]
            readers = [reader for name in read for reader in replaced_readers.get(name, ())]
            # One front-end op can become several, which then read each other.
            origins[op] = self._likeliest(op, [*readers, *filter(replaced.__contains__, read)])
            stands_for[op] = origins[op] or list(dict.fromkeys(read))
        for op in reversed(list(reads)):
            possible = {*origins[op], *(source for name in origins[op] for source in self._ops[name].reads)}
            for source in reads[op]:
                if isinstance(source, Op) and len(origins[source]) > 1:
                    origins[source] = [n for n in origins[source] if n in possible] or origins[source]
        return origins

    def _likeliest(self, op: Op, candidates: Sequence[str]) -> list[str]:
        """Keeps the candidates of the op's type, or of the type that its name says it replaces.

        Failing that, keeps those in the op's scope.
        """
        names = dict.fromkeys(candidates)
        wanted = match[1] if (match := _REPLACED_TYPE.search(op.name)) else op.type
        scope = op.name.rpartition("/")[0]
        of_type = [name for name in names if self._ops[name].type == wanted]
        return of_type or [name for name in names if name.rpartition("/")[0] == scope]


def _lacks_the_line(stack: Stack, op: Op) -> bool:
    """Tells whether the front end's stack has lost the innermost user line, which the op's own stack has.

    Such a stack stays inside MindSpore, or it gets no further than the call of the Cell that made the op.
    """
    front, back = Frame.nearest_to_user(stack), op.source
    if front is None or back is None:
        return front is None
    if front.distance == 0 and _OPERATORS.get(op.type, "\n") in front.text:
        return False
    cell = op.name.rpartition("/")[0].rpartition("/")[2].rpartition("-")[0]
    call = f"self.{cell}("
    front_calls, back_calls = (any(call in frame.text for frame in each) for each in (stack, op.stack))
    stops_early = (call in front.text and call not in back.text) or (back_calls and not front_calls)
    return front.distance > back.distance or stops_early


def _front_ops(subgraph: Subgraph) -> Iterator[tuple[str, _FrontOp]]:
    sources: dict[str, frozenset[str]] = {}
    doubtful = with_borrowed_lines(subgraph.nodes)
    for position, node in enumerate(subgraph.nodes):
        call = _CALL.match(node.text[0])
        if not call or not node.name or call["type"] == "UpdateState":
            continue
        operands = [
            frozenset([each[1]]) if each[1] else sources.get(each[0], frozenset())
            for each in _OPERAND.finditer(call["rest"])
        ]
        reads = frozenset[str]().union(*(operands[:1] if call["type"] == "Depend" else operands))
        sources[f"%{position}"] = reads if call["type"] in PLUMBING else frozenset([node.name])
        if call["type"] not in PLUMBING:
            yield node.name, _FrontOp(call["type"], reads, tuple(node.stack), position in doubtful)


def _operand_sources(graph: Graph) -> _Reads:
    sources: dict[Tensor, Op | str] = {tensor: tensor.name for tensor in graph.inputs}
    reads = {}
    for op in graph.leaves():
        if op.type in PLUMBING:
            routed = zip(op.outputs, op.operands, strict=False) if op.type != "UpdateState" else ()
            sources.update((result, sources[operand]) for result, operand in routed if operand in sources)
        else:
            reads[op] = [sources[operand] for operand in op.operands if operand in sources]
            sources.update(dict.fromkeys(op.outputs, op))
    return reads
