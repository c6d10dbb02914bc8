"""Why ops never met in the splitter: one is in no cluster, or they are in different ones."""

from functools import cache

from explorer.analysis.why.layout import Edge, Layout
from explorer.analysis.why.reasons import Finding
from explorer.fusion.cluster.eligibility import Eligibility
from explorer.fusion.cluster.explain import CircleCut, explain_op, ops_between, why_apart
from explorer.fusion.cluster.refusals import LoneAssign, NotListed, Plumbing, Refusal
from explorer.fusion.settings import Settings
from explorer.graph import Op


class FrontCauses:
    def __init__(self, layout: Layout, settings: Settings) -> None:
        self._layout, self._settings = layout, settings
        self._rules = [Eligibility(graph, settings) for graph in layout.graphs]
        self._refusal = cache(self._find_refusal)
        self._why_apart = cache(why_apart)

    def outsider(self, *ops: Op) -> Finding | None:
        """Why the first of the ops that is in no cluster is not. None if all are in clusters."""
        for op in ops:
            if self._layout.places[op].split is None:
                rule = self._refusal(op)
                because = f"MindSpore neither expands nor clusters {op.type} on this target"
                because = because if self._is_on_no_list(rule) else self._layout.after(op, str(rule))
                return Finding(rule, f"{self._layout.label(op)} is left out of fusion, as {because}", (op,))
        return None

    def edge(self, edge: Edge) -> Finding:
        """For an edge that is not inside a cluster."""
        layout = self._layout
        outsiders = filter(None, map(self.outsider, edge[:2]))
        if finding := next((each for each in outsiders if not isinstance(each.rule, LoneAssign)), None):
            return finding
        if edge.via:
            text = f"the value passes through {layout.label(edge.via)}, and {Plumbing(edge.via)}"
            return Finding(Plumbing(edge.via), text, (edge.via,))
        graph = layout.graphs[layout.places[edge.producer].graph]
        rule = self._why_apart(graph, layout.node(edge.producer), layout.node(edge.consumer), self._settings)
        if not isinstance(rule, CircleCut):
            return Finding(rule, f"they are not in one cluster: {rule}", edge[:2])
        third = rule.in_the_way.body.ops[-1] if rule.in_the_way.body else rule.in_the_way
        text = (
            f"they are in different clusters: data also flows from the one to the other "
            f"by way of {layout.cite(third)}, so one cluster would have to "
            "wait for its own result"
        )
        outside = self.outsider(third)
        return Finding(rule, f"{text}; and {outside.text}" if outside else text, (third,))

    def blockers(self, first: Op, second: Op, route: list[Edge]) -> list[Op]:
        """The ops that would have to enter a cluster before the two can meet in one."""
        layout = self._layout
        graph = layout.graphs[layout.places[first].graph]
        on_route = (first, second, *(op for edge in route for op in edge[:2]))
        between = ops_between(graph, layout.node(first), layout.node(second))
        outside = (op for op in dict.fromkeys((*on_route, *between)) if layout.places[op].split is None)
        return [op for op in outside if not isinstance(self._refusal(op), LoneAssign)]

    def _is_on_no_list(self, rule: Refusal) -> bool:
        rules = self._rules[self._layout.places[rule.op].graph]
        is_absent = isinstance(rule, NotListed) and rule.cause == "absent"
        return is_absent and all(
            rule.op.type not in each.levels for each in (rules.expand_list, rules.cluster_list)
        )

    def _find_refusal(self, op: Op) -> Refusal:
        return explain_op(op, self._rules[self._layout.places[op].graph])
