"""Follows an op from one form of a model to another: from a dump to a run, or from one run to the next."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from explorer.fusion.decisions import ReshapeCopied, Rewritten
from explorer.fusion.pipeline import Fusion
from explorer.fusion.prepare import prepare
from explorer.fusion.settings import Settings
from explorer.graph import CompiledGraph, Graph, Op
from explorer.graph.graph import PLUMBING
from explorer.readers.runs.provenance import ValueNumbering, value_keys


class Form(NamedTuple):
    """One of the model's graphs, at some stage and under some flags."""

    number: int
    graph: Graph
    has_late_names: bool
    """Whether its ops are named as in the splitter's real input, and not as before expansion."""


class Lineage:
    """Finds what an op of any dump became in one run: by name where names last, and else by value."""

    def __init__(self, fusion: Fusion) -> None:
        self._fusion = fusion
        self.forms = [
            Form(number, prepared.graph, prepared.exact or fusion.model.graphs[number].unfused is None)
            for number, prepared in enumerate(fusion.prepared)
        ]
        self._namesakes, self._index = cache(_names_by_value), cache(_NameIndex)
        self._outside = cache(_plain_ops)

    @cached_property
    def other_ops(self) -> Mapping[Op, Form]:
        """The ops of the model's dumps, other than a dump that is itself the run's input to the splitter."""
        dumps = (
            Form(number, graph, graph is compiled.clustered)
            for number, compiled in enumerate(self._fusion.model.graphs)
            for graph in (compiled.clustered, compiled.unfused)
            if graph and graph is not self.forms[number].graph
        )
        return {op: dump for dump in dumps for op in dump.graph.leaves()}

    @cached_property
    def written_ops(self) -> list[Op]:
        """The ops as the user wrote them, from the dumps before expansion."""
        return [op for op, form in self.other_ops.items() if not form.has_late_names]

    @cached_property
    def origins(self) -> Mapping[Op, Op]:
        """For each op of the run that can be traced, the written op that it comes from."""
        pairs = [(heir, op) for op in self.written_ops for heir in self.heirs(op)]
        return dict(sorted(pairs, key=lambda pair: pair[0].type == pair[1].type))

    def heirs(self, op: Op) -> tuple[Op, ...]:
        """What one of `other_ops` has become."""
        return self.follow(op, self.other_ops[op])

    def follow(self, op: Op, source: Form) -> tuple[Op, ...]:
        """What the op has become: itself, its parts, its copies, or the op that absorbed it. Or nothing."""
        index = self._index(self.forms[source.number].graph)
        heirs = (map(self._heir, names) for names in self._guesses(op, source))
        return next(filter(None, map(index.named, chain(self._guesses(op, source), heirs))), ())

    def copies(self, op: Op) -> list[Op]:
        """Returns the copies of a Reshape that our own passes gave to each of its readers."""
        for prepared in self._fusion.prepared:
            for each in prepared.decisions:
                if isinstance(each, ReshapeCopied) and each.op.name == op.name:
                    return [copy for copy in prepared.graph.leaves() if copy.name in each.copies]
        return []

    def merger(self, op: Op) -> Rewritten | None:
        """The rewrite that made this op out of several."""
        return self._mergers.get(op.name) or self._mergers.get(op.name.rpartition("/")[0])

    @cached_property
    def _mergers(self) -> Mapping[str, Rewritten]:
        decisions = (each for prepared in self._fusion.prepared for each in prepared.decisions)
        return {each.op.name: each for each in decisions if isinstance(each, Rewritten) and each.absorbed}

    @cached_property
    def _heirs(self) -> Mapping[str, str]:
        return {op.name: name for name, rewrite in self._mergers.items() for op in rewrite.absorbed}

    def _heir(self, name: str) -> str:
        return self._heirs.get(name, name)

    def _guesses(self, op: Op, source: Form) -> Iterator[Iterable[str]]:
        """Names that the op may now go by, the surest first."""
        target = self.forms[source.number]
        if (
            source.has_late_names == target.has_late_names
            or op.type in PLUMBING
            or self._keeps_its_name(op, source)
        ):
            yield [op.name]
        elif target.has_late_names:
            bridge = self._bridges[source.number]
            namesakes = self._namesakes(bridge, target.graph)
            yield [name for part in self._index(bridge).named([op.name]) for name in namesakes.get(part, ())]
        yield self._namesakes(source.graph, target.graph).get(op, ())
        if source.has_late_names and not target.has_late_names:  # a rewrite upstream has changed all values
            yield self._namesakes(source.graph, self._bridges[source.number]).get(op, ())

    def _keeps_its_name(self, op: Op, source: Form) -> bool:
        """Whether the op is outside the clusters in both dumps. MindSpore does not rename such an op."""
        compiled = self._fusion.model.graphs[source.number]
        dumps = (compiled.unfused, compiled.clustered)
        return all(dump and (op.name, op.type) in self._outside(dump) for dump in dumps)

    @cached_property
    def _bridges(self) -> list[Graph]:
        """Our prediction of each recorded splitter input. It computes the same, but keeps early names."""
        model, settings = self._fusion.model, self._fusion.settings
        early = tuple(CompiledGraph(each.unfused) if each.unfused else each for each in model.graphs)
        recorded = Settings.for_model(model, model.target or settings.target.name, settings.release.name)
        return [prepared.graph for prepared in prepare(replace(model, graphs=early), recorded)]


class _NameIndex:
    def __init__(self, graph: Graph) -> None:
        self._ops = sorted(graph.leaves(), key=attrgetter("name"))
        self._names = [op.name for op in self._ops]

    def named(self, names: Iterable[str]) -> tuple[Op, ...]:
        """Returns the ops with these names, with their parts (`name/part`) and copies (`name#2`)."""
        found = (
            op
            for name in names  # "#" and "/" sort before "0"
            for op in self._ops[bisect_left(self._names, name) : bisect_left(self._names, f"{name}0")]
            if op.name[len(name) :][:1] in ("", "/", "#")
        )
        return tuple(dict.fromkeys(found))


def counterparts(ops: Collection[Op], source: Graph, target: Graph) -> tuple[Op, ...]:
    """Finds the ops in a graph from another compile: by what they compute, and else by their names."""
    for by_name in (False, True):
        namesakes = _names_by_value(source, target, by_name)
        if names := {name for op in ops for name in namesakes.get(op, ())}:
            return tuple(op for op in target.leaves() if op.name in names)
    return ()


def _plain_ops(graph: Graph) -> set[tuple[str, str]]:
    return {(op.name, op.type) for op in graph.ops if op.body is None and op.type not in PLUMBING}


def _names_by_value(source: Graph, target: Graph, anchored: bool = True) -> Mapping[Op, list[str]]:
    """For each op, the ops of the target that compute its value or that of its parts."""
    outside = _plain_ops(target) if anchored else set()
    anchors = {op.name for op in source.ops if op.body is None and (op.name, op.type) in outside}
    names: dict[tuple[object, ...], list[str]] = {}
    for op, pieces in _numbered(target, anchors).items():
        for piece in pieces:
            for key in value_keys(*piece)[:2]:
                names.setdefault(key, []).append(op.name)

    def alike(op: Op, number: int) -> list[str]:
        exact, same_value, negated = value_keys(op, number)
        return names.get(exact) or names.get(negated) or names.get(same_value, [])[:1]

    numbered = _numbered(source, anchors)
    return {op: [name for piece in pieces for name in alike(*piece)] for op, pieces in numbered.items()}


def _numbered(graph: Graph, anchors: set[str]) -> dict[Op, list[tuple[Op, int]]]:
    """For each computing op, gives a value number to each part of its expansion and to the op itself."""
    leaves, numbered, pieces = set(graph.leaves()), {}, []
    for op, number in ValueNumbering(anchors).run(graph.ops):
        pieces.append((op, number))
        if op in leaves:
            numbered[op], pieces = pieces, []
    return {op: pieces for op, pieces in numbered.items() if op.type not in PLUMBING}
