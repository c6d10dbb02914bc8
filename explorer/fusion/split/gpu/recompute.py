"""Recompute: a cheap chain of ops is copied into a user, which then need not read its result from memory."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from explorer.fusion.reason import Reason
from explorer.fusion.split.area import link
from explorer.fusion.split.gpu import copy_reasons, defects
from explorer.fusion.split.gpu.area import GpuArea, area_of, holds
from explorer.fusion.split.gpu.area_graph import GpuAreaGraph
from explorer.fusion.split.gpu.nodes import Node, Source
from explorer.fusion.split.op_classes import LIGHT, RESHAPE
from explorer.fusion.split.pattern import Pattern
from explorer.fusion.split.reasons import Outranked
from explorer.fusion.split.size_limit import Offer
from explorer.fusion.split.trace import Copy, PatternInfo, Step, Verdict

MAX_CHAIN = 11

RECOMPUTE = PatternInfo(
    "recompute",
    "A cheap chain of ops is copied into a user, which then need not read its result from memory.",
    "a short chain that reads no more bytes than it writes, and that a pattern would fuse",
)


def recompute(areas: GpuAreaGraph, judges: Sequence[Pattern]) -> bool:
    """Visits each area once, and copies at most one chain out of it. Returns whether any was copied."""
    return sum(_copy_out_of(area, areas, judges) for area in areas.living() if area.users) > 0


def _copy_out_of(area: GpuArea, areas: GpuAreaGraph, judges: Sequence[Pattern]) -> bool:
    shared = _shared_results(area, areas)
    if not shared:
        areas.record(Step(RECOMPUTE.name, area.id, copy_reasons.NothingShared()))
        return False
    refused: list[Verdict] = []
    trial_steps: list[Step] = []
    for user, borders in shared.items():
        chain = _chain(area, borders[0])
        refusal = _refuse_user(user, borders) or _refuse_chain(chain)
        if refusal is None:
            trial = _Trial(area, chain, user, areas)
            trial_steps += trial.run(judges)
            if trial.succeeded:
                break
            refusal = None if trial.is_explained else copy_reasons.CopyNotWanted(tuple(n.name for n in chain))
        if refusal:
            refused.append(Verdict(user.id, "user", refusal))
    for step in [Step(RECOMPUTE.name, area.id, None, tuple(refused))] * bool(refused) + trial_steps:
        areas.record(step)
    if not trial_steps or not trial_steps[-1].changes:
        return False
    areas.by_id[trial_steps[-1].changes[0].area].changed_at = len(areas.steps) - 1
    return True


def _shared_results(area: GpuArea, areas: GpuAreaGraph) -> dict[GpuArea, list[Node]]:
    """For each area that reads this one, lists its uses of results that are also needed elsewhere."""
    shared: dict[GpuArea, list[Node]] = {}
    for node in area.nodes:
        if len(node.readers) > 1 or (node.number in areas.graph.output_ops and not node.is_copy):
            for user in map(area_of, node.readers):
                if user is not area:
                    shared.setdefault(user, []).append(node)
    return shared


def _chain(area: GpuArea, border: Node) -> list[Node]:
    """Returns the chain of ops that ends in `border`. If an op forbids the copy, the chain starts there."""
    chain = [border]
    while len(chain) <= MAX_CHAIN and chain[-1].op_class <= LIGHT and len(chain[-1].inputs) == 1:
        source = chain[-1].inputs[0]
        if not isinstance(source, Node) or not holds(area, source):
            break
        chain.append(source)
    return chain[::-1]


def _refuse_user(user: GpuArea, borders: Sequence[Node]) -> Reason | None:
    if user.op_class <= RESHAPE:
        return copy_reasons.NothingToCompute(user.op_class)
    return copy_reasons.SeveralUses(len(borders)) if len(borders) > 1 else None


def _refuse_chain(chain: Sequence[Node]) -> Reason | None:
    first, border = chain[0], chain[-1]
    if first.op_class > LIGHT:
        return copy_reasons.HeavyChain(first.name, first.op_class)
    if len(first.inputs) > 1:
        return copy_reasons.ForkedChain(first.name, len(first.inputs))
    if len(chain) > MAX_CHAIN:
        return copy_reasons.LongChain(border.name, MAX_CHAIN)
    read, written = sum(map(_bytes, first.inputs)), _bytes(border)
    return copy_reasons.CostlyChain(border.name, read, written) if read > written else None


def _bytes(source: Source) -> int:
    return source.elements * _element_bytes(source.dtype)


@cache
def _element_bytes(dtype: str) -> int:
    """Returns a dtype's size as MindSpore does, from the digits in its name. So a bool has 0."""
    bits = re.search(r"\d{1,4}$", dtype)
    return int(bits[0]) // 8 if bits else 0


class _Trial:
    """The chain as an area of its own, put between its producer and the user for the patterns to judge.

    In the record it goes by the id of the area that it comes from.
    """

    def __init__(self, home: GpuArea, chain: list[Node], user: GpuArea, areas: GpuAreaGraph) -> None:
        self._home, self._chain, self._user, self._areas = home, chain, user, areas
        self._lead = max(chain, key=lambda node: node.op_class)
        self._area = GpuArea(len(areas.areas), self._lead, is_output=False)
        self._area.hold([self._lead] * len(chain))
        self._area.guards = []
        self._producer = next((area_of(s) for s in chain[0].inputs if isinstance(s, Node)), None)
        self.succeeded = False
        self.is_explained = False
        """Whether one of its steps says why it failed."""

    def run(self, judges: Sequence[Pattern]) -> list[Step]:
        """Lets the patterns judge the copy. Returns a step for each trim that hit it, and one for itself."""
        home, user, trial = self._home, self._user, self._area
        is_cut = home not in user.producers or (self._producer and self._producer not in home.producers)
        steps = [Step(RECOMPUTE.name, home.id, defect=defects.MissingEdge(user.id))] if is_cut else []
        relation = user.producers.pop(home, None)
        home.users.pop(user, None)
        link(trial, user, LIGHT if relation is None else relation)
        if self._producer:
            link(self._producer, trial, home.producers.get(self._producer, LIGHT))
        self._areas.areas.append(trial)
        steps += self._ask(judges)
        self._areas.areas.pop()
        if not self.succeeded:
            del user.producers[trial]
            if self._producer:
                del self._producer.users[trial]
            if relation is not None:
                link(home, user, relation)  # now the last edge of both, which can decide later ties
        return steps

    def _ask(self, judges: Sequence[Pattern]) -> list[Step]:
        steps: list[Step] = []
        for pattern in judges:
            for area, partner in ((self._area, self._user), (self._user, self._area)):
                if pattern.refuse_area(area, self._areas):
                    continue
                proposed = [
                    verdict for verdict in pattern.judge(area, self._areas) if verdict.refusal is None
                ]
                if all(verdict.area != partner.id for verdict in proposed):
                    continue
                step = self._step(area, proposed)
                assert step.size is not None
                kept = [offer.area for offer in step.size.kept]
                if kept[:1] == [self._shown(partner.id)]:
                    return [*steps, self._conclude(step)]
                if step.is_trim:
                    steps.append(step)
                    self.is_explained |= self._shown(partner.id) not in kept
        return steps

    def _step(self, area: GpuArea, proposed: Sequence[Verdict]) -> Step:
        def shown(offers: Sequence[Offer]) -> tuple[Offer, ...]:
            return tuple([Offer(self._shown(offer.area), offer.size) for offer in offers])

        size = self._areas.check_size(area, proposed)
        size = replace(size, kept=shown(size.kept), dropped=shown(size.dropped))
        verdicts = tuple([verdict._replace(area=self._shown(verdict.area)) for verdict in proposed])
        return Step(RECOMPUTE.name, self._shown(area.id), None, verdicts, size)

    def _shown(self, number: int) -> int:
        return self._home.id if number == self._area.id else number

    def _conclude(self, step: Step) -> Step:
        """Completes the step in which a pattern chose the copy. Only its first proposal counts."""
        assert step.size is not None
        winner = next(verdict for verdict in step.verdicts if verdict.area == step.size.kept[0].area)
        kept = {offer.area for offer in step.size.kept[1:]}
        outranked = Outranked(winner.area)
        verdicts = [v._replace(refusal=outranked) if v.area in kept else v for v in step.verdicts]
        step = step._replace(verdicts=tuple(verdicts))
        if veto := self._user.ask_guards(self._area):
            self.is_explained = True
            return step._replace(vetoes=(winner._replace(refusal=veto),))
        self.succeeded = True
        lost = tuple([node.name for node in self._chain if node.is_copy])
        return step._replace(changes=(self._copy(),), defect=defects.LostCopy(lost) if lost else None)

    def _copy(self) -> Copy:
        user, trial, border = self._user, self._area, self._chain[-1]
        copies = _copied(self._chain, user)
        reader = next(reader for reader in border.readers if holds(user, reader))
        reader.inputs = [*(source for source in reader.inputs if source is not border), copies[-1]]
        border.readers = [other for other in border.readers if other is not reader]
        copies[-1].readers = [reader]
        copies.insert(0, copies.pop(self._chain.index(self._lead)))
        trial.hold(copies)
        trial.blockers = []
        in_front = user.take(trial)
        self._areas.touched.append(user)
        self._areas.rewired.append(self._home)
        if self._producer:
            self._areas.table.add_edge(self._producer, user)
            self._areas.rewired.append(self._producer)
        reported = tuple([node.number for node in copies if node.is_reported])
        return Copy(user.id, reported, in_front, user.op_class, user.mode)


def _copied(chain: Sequence[Node], holder: GpuArea) -> list[Node]:
    copies: list[Node] = []
    inputs = chain[0].inputs
    for node in chain:
        copy = Node(node.number, node.op, inputs, node.generation + 1)
        copy.holder = holder
        for source in inputs:
            source.readers = [*source.readers, copy]
        copies.append(copy)
        inputs = [copy]
    return copies
