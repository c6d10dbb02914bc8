"""What ends the kernels of a run, grouped by cause."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from explorer.analysis.advise.finding import Finding, sentence
from explorer.analysis.causes.explainer import explainer_of
from explorer.analysis.causes.reasons import Recomputed
from explorer.analysis.cost import Weigh, is_launched
from explorer.analysis.search.edits import Admit
from explorer.analysis.times import times_of
from explorer.analysis.why import Boundary, boundaries
from explorer.fusion.cluster import refusals
from explorer.fusion.cluster.explain import CircleCut
from explorer.fusion.cluster.op_lists import OpList
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import Rank, counted, listed
from explorer.fusion.settings import Settings
from explorer.fusion.split.op_classes import OPAQUE
from explorer.graph import Op
from explorer.graph.graph import PLUMBING
from explorer.graph.message import Help
from explorer.graph.naming import written_type

LIMIT_CODE = "limit-binds"
_NAMED_TYPES = 4
_IN_THE_USERS_HANDS = (
    refusals.PassOff,
    refusals.RecordedOutside,
    refusals.KeptBasic,
    refusals.VariableOperand,
    refusals.WritesThroughView,
    refusals.HostInput,
)
_FOR_ALL_TYPES = {
    refusals.DynamicShape: "Ops of dynamic shape are not fused on this target",
    refusals.PassOff: "The flags switch off the pass that would take these ops",
    refusals.RecordedOutside: "These ops were left out, though this target and these flags would take them",
}


class Causes:
    def __init__(self, fusion: Fusion, moves: Mapping[Op, Admit], weigh: Weigh) -> None:
        self._fusion, self._moves, self._weigh = fusion, moves, weigh
        self._explainer, self._times = explainer_of(fusion), times_of(fusion)
        self._plain = [
            op for graph in fusion.final_graphs for op in graph.ops if not op.body and op.type not in PLUMBING
        ]

    @cached_property
    def _refusals(self) -> dict[Op, refusals.Refusal]:
        """Why each op is outside the clusters, for those that a flag, a dtype or a shape would let in."""
        causes = (self._explainer.outsider(op) for op in self._plain)
        rules = (cause.rule for cause in causes if cause and isinstance(cause.rule, refusals.Refusal))
        return {rule.op: rule for rule in rules if self._can_change(rule)}

    @cached_property
    def _listed_by_default(self) -> frozenset[str]:
        """What fusion can affect goes by these types, so a flag that changes no kernel cannot raise it."""
        settings = self._fusion.settings
        defaults = Settings.of(settings.target.name, settings.release.name)
        return _listed(defaults.with_flag("kernel_generator", settings.generator))

    def _can_change(self, rule: refusals.Refusal) -> bool:
        if rule.op in self._moves:
            return True
        if rule.op.type not in self._listed_by_default:
            return False
        if isinstance(rule, refusals.NotListed | refusals.DynamicShape):
            return True
        if isinstance(rule, refusals.DvmRefuses):
            return "dtype" in rule.test
        return isinstance(rule, _IN_THE_USERS_HANDS)

    @cached_property
    def _open_boundaries(self) -> list[Boundary]:
        """The boundaries at which both ops could be in a kernel, now or after a change by the user."""
        if self._fusion.model.is_outline:
            return []
        areas = self._explainer.placement.areas
        outside = (op for op in self._explainer.placement.places if op not in self._refusals)
        closed = {op for op in outside if all(area.op_class == OPAQUE for area in areas(op))}
        forced = _listed(self._fusion.settings) - self._listed_by_default
        closed.update(op for op in self._plain if op.type in forced)
        cut = (row for row in boundaries(self._fusion) if not isinstance(row.reason.rule, Recomputed))
        return [row for row in cut if closed.isdisjoint((row.producer, row.consumer))]

    @cached_property
    def fixed(self) -> frozenset[Op]:
        """The plain ops that no kernel can take, or that have no neighbour which one can."""
        ends = (op for row in self._open_boundaries for op in (row.producer, row.consumer))
        return frozenset(self._plain).difference(ends)

    def findings(self) -> Iterator[Finding]:
        groups: dict[Hashable, list[Boundary]] = {}
        for row in self._open_boundaries:
            for key in self._keys(row):
                groups.setdefault(key, []).append(row)
        left_out: dict[Hashable, list[Op]] = {}
        for op, rule in self._refusals.items():
            if op not in self.fixed:
                left_out.setdefault(_key_of(rule), []).append(op)
        for key, rows in groups.items():
            rows.sort(key=self._bytes, reverse=True)
            finding = self._of_ops(left_out[key]) if key in left_out else self._of_boundaries(rows)
            yield replace(
                finding, pair=(rows[0].producer, rows[0].consumer), bytes=sum(map(self._bytes, rows))
            )

    def _keys(self, row: Boundary) -> Iterable[Hashable]:
        """An edge between two ops that are both left out counts for each."""
        rule = row.reason.rule
        outside = {
            _key_of(self._refusals[op]): 0 for op in (row.producer, row.consumer) if op in self._refusals
        }
        return outside or [LIMIT_CODE if rule.rank == Rank.SIZE_LIMIT else rule.code]

    def _bytes(self, row: Boundary) -> int:
        return row.bytes or self._weigh(row.producer.output) or 0

    def _of_ops(self, ops: Sequence[Op]) -> Finding:
        rule, move = self._refusals[ops[0]], self._moves.get(ops[0])
        if title := _FOR_ALL_TYPES.get(type(rule)):
            detail = f"They are {types_text(ops)}."
        elif move:
            title, detail = f"{rule.op.type} is not {move.stage}ed on this target", ""
        elif isinstance(rule, refusals.NotListed):
            title, detail = f"Your flags keep {rule.op.type} out of fusion", f"{rule}."
        else:
            title, detail = f"{rule.op.type} is left out of fusion", f"{sentence(rule)}."
        finding = Finding(rule.code, title, detail, "cause", tuple(ops), count=counted(len(ops), "op"))
        finding = replace(finding, help=(Help(f"{move} lets it in."),) if move and not detail else ())
        launches = sum(map(is_launched, ops))
        return replace(finding, launches=launches, time_share=self.time_share(ops), is_of_ops=True)

    def _of_boundaries(self, rows: Sequence[Boundary]) -> Finding:
        first, code = rows[0], rows[0].reason.code
        ends = [written_type(op) for op in (first.producer, first.consumer)]
        title = f"{ends[0]} is not fused with the {ends[1]} that reads its result"
        title = f"{ends[0]} is cut into several kernels" if _is_inner(first) else title
        detail = f"{sentence(first.reason.text)}."
        if first.reason.rule.rank == Rank.SIZE_LIMIT:
            code = LIMIT_CODE
        elif isinstance(first.reason.rule, CircleCut):
            between = types_text([row.reason.blame[0] for row in rows], with_counts=False)
            detail = (
                f"Data also flows from the one to the other by way of {between}, outside their kernel. "
                "So a kernel with both ops would have to wait for its own result."
            )
        if len({(written_type(row.producer), written_type(row.consumer)) for row in rows}) > 1:
            detail += " The count includes other pairs of ops that are apart for the same reason."
        count = "1 boundary" if len(rows) == 1 else f"{len(rows):,} boundaries"
        finding = Finding(code, title, detail, "cause", tuple(row.producer for row in rows), count=count)
        if not self._times:
            return finding
        # A launch with several such boundaries counts once.
        seconds = {self._times.between(row.producer, row.consumer) or 0 for row in rows}
        return replace(finding, time_share=self._times.share(sum(seconds)))

    def time_share(self, ops: Iterable[Op]) -> float | None:
        times = self._times
        return times.share(sum(times.plain_ops.get(op, 0) for op in ops)) if times else None


def _listed(settings: Settings) -> frozenset[str]:
    return OpList.of("expand", settings).types | OpList.of("cluster", settings).types


def _key_of(rule: refusals.Refusal) -> Hashable:
    return (rule.code,) if type(rule) in _FOR_ALL_TYPES else (rule.code, rule.op.type)


def _is_inner(row: Boundary) -> bool:
    origins = {op.node_attrs.get("expand_from") for op in (row.producer, row.consumer)}
    return len(origins) == 1 and None not in origins


def types_text(
    ops: Iterable[Op], weights: Mapping[Op, float] | None = None, *, with_counts: bool = True
) -> str:
    """`Conv2D (20), MaxPool (2) and 3 other types`, the weightiest first."""
    counts, totals = Counter[str](), Counter[str]()
    for op in ops:
        counts[op.type] += 1
        totals.update({op.type: weights.get(op, 0) if weights else 1})
    types = sorted(counts, key=lambda name: (-totals[name], -counts[name], name))
    names = [f"{name} ({counts[name]:,})" if with_counts else name for name in types]
    if len(names) > _NAMED_TYPES + 1:
        names[_NAMED_TYPES:] = [counted(len(names) - _NAMED_TYPES, "other type")]
    return listed(names)
