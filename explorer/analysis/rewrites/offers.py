"""Tries the rewrites on a model, one source line at a time, and keeps those that save something."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Any

from explorer.analysis.cost import Cost, run_cost
from explorer.analysis.rewrites import (
    clamp,
    dense_reshapes,
    division,
    half_scale,
    layer_norm,
    mixed_dtypes,
    slices,
    square,
)
from explorer.analysis.rewrites import layout_in_chain as layout
from explorer.analysis.rewrites.rewrite import Rewrite, Site
from explorer.fusion.cluster.eligibility import Eligibility
from explorer.fusion.editing import needed_ops
from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.settings import Settings
from explorer.graph import CompiledGraph, Frame, Graph, Help, Message, Model, Op
from explorer.graph.collector import collector_paused
from explorer.graph.naming import written_type

REWRITES = (
    division.ON_CPU,
    division.ON_ASCEND,
    half_scale.REWRITE,
    square.REWRITE,
    clamp.REWRITE,
    layout.RESHAPE,
    layout.TRANSPOSE,
    dense_reshapes.REWRITE,
    layer_norm.REWRITE,
    mixed_dtypes.CONSTANT,
    mixed_dtypes.MASK,
    slices.REWRITE,
)

_MOST_TRIALS = 8
_OPS_IN_ALL_TRIALS = 20_000
"""A trial predicts the whole model, so a large model gets fewer of them."""
_TRIFLE = 0.01
"""`best_offers` leaves out a rewrite that saves less than this share of both launches and bytes."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """A rewrite of one source line. A line that runs in every layer has a site for each."""

    rewrite: Rewrite
    line: Frame
    graph: Graph
    """The graph of the first site."""
    sites: list[Site]

    def is_needed(self, settings: Settings) -> bool:
        """False if these settings let the op that the rewrite would replace into fusion."""
        rules, op = Eligibility(self.graph, settings), self.sites[0].ops[0]
        is_left_out = not isinstance(rules.expand(op), tuple) and rules.cluster_refusal(op) is not None
        return is_left_out or not self.rewrite.replaces_plain_op

    @property
    def ops(self) -> list[Op]:
        return [op for site in self.sites for op in site.ops]


@dataclass(frozen=True, eq=False, repr=False)
class Offer:
    """A rewrite of one line, with the predicted launches and bytes of a step before and after it."""

    candidate: Candidate
    before: Cost
    after: Cost

    @property
    def effect(self) -> str:
        return f"We predict {self.after.change_from(self.before)}. Only a timing can tell what that saves."

    @property
    def message(self) -> Message:
        rewrite, line = self.candidate.rewrite, self.candidate.line
        return Message("finding", rewrite.code, rewrite.headline, (line,), (self.effect,), (rewrite.help,))

    @property
    def help(self) -> Help:
        """The offer as one step of help, for a message that has a headline of its own."""
        text, paste = self.candidate.rewrite.help
        figures = self.after.change_from(self.before)
        return Help(f"A change to {self.candidate.line.short} would give {figures}: {text}", paste)

    def to_json(self) -> dict[str, Any]:
        return self.message.to_json() | {"before": vars(self.before), "after": vars(self.after)}

    def __repr__(self) -> str:
        return str(self.message)

    def _repr_html_(self) -> str:
        return self.message._repr_html_()


def best_offers(fusion: Fusion, advised: Settings | None = None) -> list[Offer]:
    """The rewrites that save most. Those that the `advised` settings would make needless are left out."""
    wanted = [each for each in candidates(fusion) if advised is None or each.is_needed(advised)]
    offers = _tried(fusion, wanted)
    return sorted((each for each in offers if _saving(each) >= _TRIFLE), key=_saving, reverse=True)


def offers_for(fusion: Fusion, ops: Iterable[Op]) -> list[Offer]:
    """The rewrites that concern these ops of the run. An op is known by its line and its written type."""
    asked = {(op.source[:2], written_type(op)) for op in ops if op.source}
    wanted = [
        each
        for each in candidates(fusion)
        if any((op.source[:2], op.type) in asked for op in each.ops if op.source)
    ]
    return _tried(fusion, wanted)


def candidates(fusion: Fusion) -> list[Candidate]:
    """All that apply to the model, those at the most bytes first. They need its graphs before expansion."""
    model, target = fusion.model, fusion.settings.target.name
    return model.memo("rewrites", target, lambda: _find_candidates(model, target))


def rewritten(model: Model, sites: Sequence[Site]) -> Model:
    """The model as MindSpore would have it before expansion, once these sites are rewritten."""
    new_ops = [op for site in sites for op in site.new_ops]
    graphs = (
        replace(graph, ops=needed_ops([*graph.ops, *new_ops], graph.outputs)) for graph in _written(model)
    )
    return Model(model.name, tuple(map(CompiledGraph, graphs)), model.target, model.flags, model.release)


def _written(model: Model) -> list[Graph]:
    graphs = [each.unfused for each in model.graphs if each.unfused]
    return graphs if len(graphs) == len(model.graphs) else []


def _find_candidates(model: Model, target: str) -> list[Candidate]:
    graphs = _written(model)
    is_training = any("Gradients/" in op.name for graph in graphs for op in graph.ops)
    found: dict[tuple[Rewrite, Frame], Candidate] = {}
    for rewrite, graph in product(REWRITES, graphs):
        if target in rewrite.dtypes and (rewrite.covers_gradient or not is_training):
            for site in rewrite.sites(graph):
                line = site.ops[0].source
                if line and not (line.distance or line.is_uncertain) and _was_tried(site, rewrite, target):
                    found.setdefault((rewrite, line), Candidate(rewrite, line, graph, [])).sites.append(site)
    return sorted(
        found.values(), key=lambda each: -sum(site.ops[0].inputs[0].nbytes or 0 for site in each.sites)
    )


def _was_tried(site: Site, rewrite: Rewrite, target: str) -> bool:
    """Whether the real compiler has been given this rewrite in such dtypes, and with fixed shapes."""
    results = [op.output for op in site.ops]
    dtypes = {each.dtype for each in results if "int" not in each.dtype} or {results[-1].dtype}
    return dtypes.issubset(rewrite.dtypes[target]) and not any(each.is_dynamic for each in results)


@collector_paused()
def _tried(fusion: Fusion, wanted: Sequence[Candidate]) -> list[Offer]:
    size = sum(len(graph.ops) for graph in _written(fusion.model))
    count = min(_MOST_TRIALS, max(1, _OPS_IN_ALL_TRIALS // max(size, 1)))
    offers = []
    for candidate in islice((each for each in wanted if each.is_needed(fusion.settings)), count):
        # Both costs are predicted, so that an error of the prediction cannot pass for a saving.
        offers.append(Offer(candidate, _cost(fusion, None), _cost(fusion, candidate)))
    return [each for each in offers if each.before.is_worse_than(each.after)]


def _cost(fusion: Fusion, candidate: Candidate | None) -> Cost:
    model, settings, custom = fusion.model, fusion.settings, fusion.custom

    def predict() -> Cost:
        return run_cost(fuse(rewritten(model, candidate.sites if candidate else ()), settings, custom))

    return model.memo("cost of a rewrite", (candidate, settings, custom), predict)


def _saving(offer: Offer) -> float:
    before, after = offer.before, offer.after
    return max(1 - after.launches / before.launches, 1 - after.bytes / before.bytes if before.bytes else 0)
