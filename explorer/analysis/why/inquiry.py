"""The causes behind one run: of a cut edge, of any two ops, or of one op."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise

from explorer.analysis.why.before_split import FrontCauses
from explorer.analysis.why.in_cluster import ClusterCauses
from explorer.analysis.why.layout import Edge, Layout
from explorer.analysis.why.lineage import Lineage
from explorer.analysis.why.reasons import Finding, InTheWay, NoPath, SeparateGraphs
from explorer.analysis.why.trials import Trials
from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.settings import Settings
from explorer.fusion.split.trace import Split
from explorer.graph import Op

_FLAG_CODES = ("size-limit", "pattern-disabled")
_KEPT_RERUNS = 8


class Inquiry:
    """Everything here is worked out on first use and kept, so that later questions are cheap."""

    def __init__(self, fusion: Fusion) -> None:
        self.fusion = fusion
        self.layout = Layout(fusion)
        self.trials = Trials(fusion)
        self.front = FrontCauses(self.layout, fusion.settings)
        self._clusters: dict[Split, ClusterCauses] = {}
        self._rerun = lru_cache(_KEPT_RERUNS)(lambda other: Inquiry(fuse(fusion.model, other, fusion.custom)))

    @cached_property
    def lineage(self) -> Lineage:
        return Lineage(self.fusion)

    def rerun(self, settings: Settings) -> Inquiry:
        """The same model under other flags for the stages before the splitter."""
        return self if settings == self.fusion.settings else self._rerun(settings)

    def within(self, split: Split) -> ClusterCauses:
        if split not in self._clusters:
            self._clusters[split] = ClusterCauses(split, self.layout, self.trials)
        return self._clusters[split]

    def is_cut(self, edge: Edge) -> bool:
        return self.layout.kernel(edge.producer, edge.consumer) is None

    def merged(self, ops: Sequence[Op]) -> Finding | None:
        """If these are a single op in a kernel, which simplification made out of several."""
        if len(ops) != 1 or not self.layout.kernel(ops[0], ops[0]):
            return None
        if (rewrite := self.lineage.merger(ops[0])) is None:
            return None
        return Finding(rewrite, f"simplification has made one op of them, by {rewrite.rule}", (ops[0],))

    def edge(self, edge: Edge) -> Finding:
        """Why an edge is cut."""
        if split := self.layout.cluster(edge.producer, edge.consumer):
            return self.within(split).edge(edge.producer, edge.consumer)
        return self.front.edge(edge)

    def links(self, firsts: Sequence[Op], seconds: Sequence[Op]) -> list[tuple[Op, Op, Edge]]:
        """The edges between two sets of ops, either way, each with its end in the first and the second."""
        others = set(seconds)
        return [
            (op, other, edge)
            for op in firsts
            for edge in self.layout.around(op)
            if (other := edge.consumer if edge.producer is op else edge.producer) in others
        ]

    def closest_pair(self, firsts: Sequence[Op], seconds: Sequence[Op]) -> tuple[Op, Op]:
        """The two ops that stand for a question about two sets of them.

        That is the costliest edge between the sets, of those whose ends have not been fused with the other
        set at all. Failing that it is a fused pair, or else the ends of the shortest way.
        """
        links = self.links(firsts, seconds)
        settled = {op for link in links if not self.is_cut(link[2]) for op in link[:2]}
        if apart := [link for link in links if settled.isdisjoint(link[:2])]:
            return max(apart, key=lambda link: link[2].tensor.nbytes or 0)[:2]
        if links:
            return next(link[:2] for link in links if not self.is_cut(link[2]))
        if len(firsts) + len(seconds) > 2 and (route := self.layout.route(firsts, seconds, directed=False)):
            return _end(route[0], firsts), _end(route[-1], seconds)
        return firsts[0], next((op for op in seconds if op is not firsts[0]), seconds[0])

    def route(self, first: Op, second: Op) -> list[Edge]:
        """The edges that would have to be fused: a single cut if there is one, else the flow of data."""
        layout = self.layout
        if direct := [edge for edge in layout.around(first) if second in (edge.producer, edge.consumer)]:
            return direct[:1]
        any_way = layout.route([first], [second], directed=False)
        if sum(map(self.is_cut, any_way)) <= 1:
            return any_way
        return layout.route([first], [second]) or layout.route([second], [first]) or any_way

    def pair(self, first: Op, second: Op, route: Sequence[Edge]) -> Finding:
        layout = self.layout
        graphs = [layout.graphs[layout.places[op].graph] for op in (first, second)]
        if graphs[0] is not graphs[1]:
            rule = SeparateGraphs((graphs[0].name, graphs[1].name))
            return Finding(rule, str(rule), (first, second))
        split = layout.cluster(first, second)
        if split and layout.kernel(first, second):
            return self.within(split).fused(first, second)
        cuts = [edge for edge in route if self.is_cut(edge)]
        if len(cuts) == len(route) == 1:
            return self.edge(cuts[0])
        finding = self.front.outsider(first, second) or self._across(first, second, route, cuts)
        if split and finding.rule.code not in _FLAG_CODES:
            return self.within(split).flag_behind(first, second, finding) or finding
        return finding

    def _across(self, first: Op, second: Op, route: Sequence[Edge], cuts: Sequence[Edge]) -> Finding:
        """The cause for two ops that are not neighbours."""
        layout = self.layout
        if len(cuts) == 1:
            finding = self.edge(cuts[0])
            ends = " feeds ".join(map(layout.cite, cuts[0][:2]))
            return finding._replace(text=f"their kernels meet where {ends}, and {finding.text}")
        if not cuts or any(edge.consumer is not after.producer for edge, after in pairwise(route)):
            return Finding(NoPath(), str(NoPath()), (first, second))
        findings = [(edge, self.edge(edge)) for edge in cuts]
        edge, finding = min(findings, key=lambda each: self._yields(*each))
        split = layout.cluster(first, second)
        is_flag = finding.rule.code in _FLAG_CODES
        if is_flag and split and self.within(split).flag_behind(first, second, finding):
            text = f"the way between them is cut {len(cuts)} times; at the first, {finding.text}"
            return finding._replace(text=text)
        between = [edge.producer] * (edge is not cuts[0]) + [edge.consumer] * (edge is not cuts[-1])
        third = min(between, key=lambda op: op not in finding.blame)
        text = f"{layout.cite(third)} lies between them, and {layout.after(third, finding.text)}"
        blame = tuple(dict.fromkeys((third, *finding.blame)))
        return finding._replace(rule=InTheWay(third.name, finding.rule), text=text, blame=blame)

    def _yields(self, edge: Edge, finding: Finding) -> tuple[bool, bool]:
        """Orders the cuts on a path: one that a splitter's flag would mend is not what is in the way."""
        return finding.rule.code in _FLAG_CODES, self.layout.cluster(edge.producer, edge.consumer) is not None


@lru_cache(maxsize=2)
def inquiry_into(fusion: Fusion) -> Inquiry:
    return Inquiry(fusion)


def _end(edge: Edge, among: Collection[Op]) -> Op:
    return edge.producer if edge.producer in among else edge.consumer
