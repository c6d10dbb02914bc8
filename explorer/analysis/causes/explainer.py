"""The causes behind one run: of a cut edge, of any two ops, or of one op."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import pairwise

from explorer.analysis.causes.in_cluster import ClusterCauses
from explorer.analysis.causes.lineage import Lineage
from explorer.analysis.causes.placement import Edge, Placement
from explorer.analysis.causes.reasons import Cause, InTheWay, NoPath, SeparateGraphs
from explorer.analysis.causes.recorded import RecordedCauses, unknown_between_clusters
from explorer.analysis.causes.split_index import Resplits
from explorer.fusion.cluster.detours import DetourFinder
from explorer.fusion.cluster.eligibility import Eligibility
from explorer.fusion.cluster.explain import CircleCut, explain_op, ops_between, why_apart
from explorer.fusion.cluster.refusals import LoneAssign, NotListed, Plumbing, Refusal
from explorer.fusion.pipeline import Fusion
from explorer.fusion.split.trace import Split
from explorer.graph import Op


class Explainer:
    """Answers why ops of one run are apart. It keeps what it works out, so later questions are cheap."""

    def __init__(self, fusion: Fusion) -> None:
        self.fusion = fusion
        self.placement = Placement(fusion)
        self.resplits = Resplits(fusion)
        self.unknown = unknown_between_clusters(fusion)
        self._rules = [Eligibility(graph, fusion.settings) for graph in self.placement.graphs]
        self._refusal, self._why_apart = cache(self._find_refusal), cache(why_apart)
        self._detours = cache(DetourFinder)
        self._clusters: dict[Split, ClusterCauses] = {}

    @cached_property
    def lineage(self) -> Lineage:
        return Lineage(self.fusion)

    def follow(self, other: Explainer, op: Op) -> tuple[Op, ...]:
        """Returns the ops of this run that correspond to an op of another run of the same model."""
        if op in self.placement.places:
            return (op,)
        return self.lineage.follow(op, other.lineage.forms[other.placement.places[op].graph])

    def within(self, split: Split) -> ClusterCauses:
        if split not in self._clusters:
            if reason := self.fusion.real_run.unexplained(split):
                self._clusters[split] = RecordedCauses(split, self.placement, reason)
            else:
                self._clusters[split] = ClusterCauses(split, self.placement, self.resplits)
        return self._clusters[split]

    def merged(self, ops: Sequence[Op]) -> Cause | None:
        """Returns the cause if `ops` is one op in a kernel, which simplification made out of several."""
        if len(ops) != 1 or not self.placement.kernel(ops[0], ops[0]):
            return None
        if (rewrite := self.lineage.merger(ops[0])) is None:
            return None
        return Cause(rewrite, f"simplification has made one op of them, by {rewrite.rule}", (ops[0],))

    def edge(self, edge: Edge) -> Cause:
        """Why an edge is cut."""
        if split := self.placement.cluster(edge.producer, edge.consumer):
            return self.within(split).edge(edge.producer, edge.consumer)
        return (self.outsider(*edge[:2]) or self.unknown) if self.unknown else self._edge_outside(edge)

    def pair(self, first: Op, second: Op) -> Cause:
        placement = self.placement
        graphs = [placement.graphs[placement.places[op].graph] for op in (first, second)]
        if graphs[0] is not graphs[1]:
            rule = SeparateGraphs((graphs[0].name, graphs[1].name))
            return Cause(rule, str(rule), (first, second))
        split = placement.cluster(first, second)
        if split and placement.kernel(first, second):
            return self.within(split).fused(first, second)
        if self.unknown and not split:
            return self.outsider(first, second) or self.unknown
        route = placement.route(first, second)
        cuts = [edge for edge in route if placement.is_cut(edge)]
        if len(cuts) == len(route) == 1:
            return self.edge(cuts[0])
        cause = self.outsider(first, second) or self._across(first, second, route, cuts)
        if split and not cause.rule.is_flag:
            return self.within(split).flag_behind(first, second, cause) or cause
        return cause

    def outsider(self, *ops: Op) -> Cause | None:
        """Returns why the first of these ops that is in no cluster was left out, if there is such an op."""
        for op in ops:
            if self.placement.places[op].split is None:
                rule = self._refusal(op)
                if self.unknown and (self.fusion.model.is_loose or not isinstance(rule, NotListed)):
                    return self.unknown
                because = f"MindSpore neither expands nor clusters {op.type} on this target"
                because = because if self._is_on_no_list(rule) else self.placement.after(op, str(rule))
                return Cause(rule, f"{self.placement.label(op)} is left out of fusion, as {because}", (op,))
        return None

    def blockers(self, first: Op, second: Op) -> list[Op]:
        """The ops that would have to enter a cluster before the two can meet in one."""
        placement = self.placement
        graph = placement.graphs[placement.places[first].graph]
        on_route = (first, second, *(op for edge in placement.route(first, second) for op in edge[:2]))
        between = ops_between(graph, placement.node(first), placement.node(second))
        outside = (op for op in dict.fromkeys((*on_route, *between)) if placement.places[op].split is None)
        return [op for op in outside if not isinstance(self._refusal(op), LoneAssign)]

    def _edge_outside(self, edge: Edge) -> Cause:
        """Returns why an edge is cut whose ends are not in one cluster."""
        placement = self.placement
        outsiders = filter(None, map(self.outsider, edge[:2]))
        if cause := next((each for each in outsiders if not isinstance(each.rule, LoneAssign)), None):
            return cause
        if edge.via:
            text = f"the value passes through {placement.label(edge.via)}, and {Plumbing(edge.via)}"
            return Cause(Plumbing(edge.via), text, (edge.via,))
        graph = placement.graphs[placement.places[edge.producer].graph]
        nodes = placement.node(edge.producer), placement.node(edge.consumer)
        rule = self._why_apart(graph, *nodes, self.fusion.settings, self._detours(graph))
        if not isinstance(rule, CircleCut):
            return Cause(rule, f"they are not in one cluster: {rule}", edge[:2])
        third = rule.in_the_way.body.ops[-1] if rule.in_the_way.body else rule.in_the_way
        text = (
            f"they are in different clusters: data also flows from the one to the other "
            f"by way of {placement.cite(third)}, so one cluster would have to "
            "wait for its own result"
        )
        outside = self.outsider(third)
        return Cause(rule, f"{text}; and {outside.text}" if outside else text, (third,))

    def _is_on_no_list(self, rule: Refusal) -> bool:
        rules = self._rules[self.placement.places[rule.op].graph]
        is_absent = isinstance(rule, NotListed) and rule.cause == "absent"
        return is_absent and all(
            rule.op.type not in each.levels for each in (rules.expand_list, rules.cluster_list)
        )

    def _find_refusal(self, op: Op) -> Refusal:
        return explain_op(op, self._rules[self.placement.places[op].graph])

    def _across(self, first: Op, second: Op, route: Sequence[Edge], cuts: Sequence[Edge]) -> Cause:
        """The cause for two ops that are not neighbours."""
        placement = self.placement
        if len(cuts) == 1:
            cause = self.edge(cuts[0])
            ends = " feeds ".join(map(placement.cite, cuts[0][:2]))
            return replace(cause, text=f"their kernels meet where {ends}, and {cause.text}")
        if not cuts or any(edge.consumer is not after.producer for edge, after in pairwise(route)):
            return Cause(NoPath(), str(NoPath()), (first, second))
        causes = [(edge, self.edge(edge)) for edge in cuts]
        edge, cause = min(causes, key=lambda each: self._is_mendable(*each))
        split = placement.cluster(first, second)
        if cause.rule.is_flag and split and self.within(split).flag_behind(first, second, cause):
            text = f"the way between them is cut {len(cuts)} times; at the first, {cause.text}"
            return replace(cause, text=text)
        between = [edge.producer] * (edge is not cuts[0]) + [edge.consumer] * (edge is not cuts[-1])
        third = min(between, key=lambda op: op not in cause.blame)
        text = f"{placement.cite(third)} lies between them, and {placement.after(third, cause.text)}"
        blame = tuple(dict.fromkeys((third, *cause.blame)))
        return replace(cause, rule=InTheWay(third.name, cause.rule), text=text, blame=blame)

    def _is_mendable(self, edge: Edge, cause: Cause) -> tuple[bool, bool]:
        """A sort key for the cuts on a path. Cuts that a flag of the splitter would mend come last."""
        return cause.rule.is_flag, self.placement.cluster(edge.producer, edge.consumer) is not None


def explainer_of(fusion: Fusion) -> Explainer:
    return fusion.model.memo("explainer", fusion, lambda: Explainer(fusion), keep=2)
