"""Run the buffer-fusion passes, which group a graph's ops into fusion scopes."""

import re
from collections.abc import Mapping
from os import PathLike
from typing import cast

from explorer.fusion.reason import counted
from explorer.graph import ExplorerError, Model
from explorer.graph.naming import op_named
from explorer.kernels.tbe.circles import CircleFinder
from explorer.kernels.tbe.options import TbeOptions
from explorer.kernels.tbe.passes import PASSES, Chain, Pass, Role
from explorer.kernels.tbe.refusals import UnknownShape
from explorer.kernels.tbe.registry import Layout, Registry
from explorer.kernels.tbe.steps import BufferFusion, Drop, Match, Reassignment, Step, apply_step
from explorer.kernels.tbe.view import TbeGraph
from explorer.kernels.unfused import unfused_graphs

_NODE_NAME = re.compile(r"-op[0-9]+$")


def buffer_fusion(
    model: Model,
    layout: str,
    registrations: str | PathLike[str] | None,
    fusion_types: Mapping[str, str] | None,
    graph: int | None,
) -> BufferFusion:
    """Runs the passes on one graph: the one numbered `graph`, counted from 1, or else the largest."""
    if not isinstance(fusion_types, Mapping | None):
        raise ExplorerError(f"Give fusion_types as {{op name: type}}, not {fusion_types!r}.")
    graphs = unfused_graphs(model)
    if graph is not None and graph not in range(1, len(graphs) + 1):
        raise ExplorerError(f"There is no graph {graph!r}: the model has {counted(len(graphs), 'graph')}.")
    chosen = graphs[graph - 1] if graph else max(graphs, key=lambda each: len(each.ops))
    registry = Registry.built_in() if registrations is None else Registry.built_in().extended(registrations)
    overrides = {op_named(chosen.ops, name).name: kind for name, kind in (fusion_types or {}).items()}
    return form_scopes(TbeGraph(chosen, TbeOptions(cast(Layout, layout), registry, overrides)))


def form_scopes(view: TbeGraph) -> BufferFusion:
    if not view.options.is_legacy and (unknown := _first_unknown_shape(view)):
        return BufferFusion(view, (), {}, frozenset(), skipped_because=unknown)
    matcher = _Matcher(view)
    kernels = list(filter(view.is_kernel, view.order))
    for each in PASSES[view.options.layout]:
        for anchor in reversed(kernels) if each.runs_backward else kernels:
            matcher.try_anchor(each, anchor)
    matcher.drop_circles()
    return BufferFusion(view, tuple(matcher.steps), matcher.scopes, frozenset(matcher.use_counted))


def _first_unknown_shape(view: TbeGraph) -> UnknownShape | None:
    tensors = ((n, tensor) for n, op in enumerate(view.graph.ops) for tensor in (*op.inputs, *op.outputs))
    return next((UnknownShape(view.names([n]), t.shape) for n, t in tensors if t.is_dynamic), None)


class _Matcher:
    def __init__(self, view: TbeGraph) -> None:
        self.view, self.graph = view, view.graph
        self.steps: list[Step] = []
        self.scopes: dict[int, tuple[int, ...]] = {}
        self.use_counted: set[int] = set()
        self._scope_of: dict[int, int] = {}

    def try_anchor(self, fusion_pass: Pass, anchor: int) -> None:
        for chain in fusion_pass.chains:
            if members := self._follow(chain, anchor):
                scope = len(self.steps) + 1
                names = tuple(self.view.node(number).name for number in members)
                reassignments = self._reassignments(members)
                self._record(
                    Match(fusion_pass.name, fusion_pass.summary, scope, members, names, reassignments)
                )
                self._scope_of.update(dict.fromkeys(members, scope))
                return

    def drop_circles(self) -> None:
        finder = CircleFinder(self.view, self.scopes.values())
        for scope, members in list(self.scopes.items()):
            if circle := finder.find(members):
                self._record(Drop(scope, members, circle))

    def _record(self, step: Step) -> None:
        self.steps.append(step)
        apply_step(step, self.scopes)

    def _follow(self, chain: Chain, anchor: int) -> tuple[int, ...]:
        """Returns the ops that fit the chain, from first to last, or nothing if it does not fit."""
        if not self._fits(chain[0], anchor):
            return ()
        members = [anchor]
        for role in chain[1:]:
            before = len(members)
            while len(members) - before < role.most:
                producer = self._producer(members[-1], role.slot, is_tuple=role.is_tuple)
                if producer is None or not self._fits(role, producer):
                    break
                members.append(producer)
                if role.is_use_counted:
                    self.use_counted.add(producer)
            if len(members) - before < role.least:
                return ()
        return tuple(reversed(members))

    def _producer(self, number: int, slot: int, *, is_tuple: bool = False) -> int | None:
        """Returns the op that feeds that input. A chain passes through no plumbing but a tuple item."""
        inputs = self.view.node(number).inputs
        producer = self.graph.producer.get(inputs[slot]) if slot < len(inputs) else None
        if producer is not None and is_tuple and self.graph.ops[producer].type == "TupleGetItem":
            producer = self.graph.producer.get(self.graph.ops[producer].inputs[0])
        if producer is None or not self.view.is_kernel(producer):
            return None
        return producer if (len(self.graph.ops[producer].outputs) > 1) == is_tuple else None

    def _is_from_kernel(self, number: int, slot: int) -> bool:
        """Whether an op feeds that input. A graph input that is named after a node counts as one."""
        inputs = self.view.node(number).inputs
        if slot < len(inputs) and inputs[slot] not in self.graph.producer:
            return _NODE_NAME.search(inputs[slot].name) is not None
        return self._producer(number, slot) is not None

    def _fits(self, role: Role, number: int) -> bool:
        if number in self._scope_of and not role.may_be_reassigned:
            return False
        node = self.view.node(number)
        op = node.registration.op
        return (
            (not role.ops or op in role.ops)
            and op not in role.except_ops
            and role.fusion_type in ("", node.fusion_type)
            and (not role.inputs or node.arity in role.inputs)
            and role.outputs in (0, len(node.op.outputs))
            and (not role.uses or self.view.uses(number) == role.uses)
            and (not role.second_input_is_kernel or self._is_from_kernel(number, 1))
        )

    def _reassignments(self, members: tuple[int, ...]) -> tuple[Reassignment, ...]:
        reassignments = []
        for place, number in enumerate(members, 1):
            if scope := self._scope_of.get(number):
                left = tuple(each for each in self.scopes[scope] if each not in members[:place])
                reassignments.append(Reassignment(number, self.view.node(number).name, scope, left))
        return tuple(reassignments)
