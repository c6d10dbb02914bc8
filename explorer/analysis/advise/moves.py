"""The edits that a plan may be made of, and the repairs that come before them."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Sequence
from functools import cache

from explorer.analysis.build import cached_build
from explorer.analysis.search.edits import STAGES, Admit, Edit, Exclude, SetFlag, exclusions
from explorer.analysis.search.hazards import (
    Miscompiled,
    forceable,
    forced_ops,
    hazards_met,
    miscompiled,
    unproven,
)
from explorer.fusion.cluster.eligibility import Eligibility
from explorer.fusion.cluster.op_lists import OpList
from explorer.fusion.pipeline import Fusion
from explorer.fusion.settings import Settings
from explorer.graph import Graph, Op

_SWITCHES = {
    "gpu": ("enable_parallel_fusion", "enable_stitch_fusion"),
    "ascend-dvm": ("enable_parallel_fusion",),
}


def admitting_edits(fusion: Fusion) -> dict[Op, Admit]:
    """Returns the ops outside the clusters that an edit lets in, where all that it lets in would build."""
    settings, plain = fusion.settings, dict[str, list[tuple[Graph, Op]]]()
    for prepared in fusion.prepared:
        for op in prepared.graph.ops:
            plain.setdefault(op.type, []).append((prepared.graph, op))
    edits: dict[Op, Admit] = {}
    for edit, built in forceable(settings).items():
        if edit.op_type in plain and _is_left_to_us(edit, settings):
            taken = list(_taken(edit, plain[edit.op_type], settings))
            edits |= dict.fromkeys(taken if built.covers(taken) else (), edit)
    return edits


def _is_left_to_us(edit: Admit | Exclude, settings: Settings) -> bool:
    """A plan does not overrule what the user's flags say of an op type."""
    named = (settings[f"{verb}_{stage}_ops"] for verb in ("enable", "disable") for stage in STAGES)
    return not settings[f"enable_{edit.stage}_ops_only"] and all(edit.op_type not in each for each in named)


def _taken(edit: Admit, ops: Sequence[tuple[Graph, Op]], settings: Settings) -> Iterator[Op]:
    forced = edit.applied_to(settings)
    rules = cache(lambda graph: (Eligibility(graph, settings), Eligibility(graph, forced)))
    verdicts: dict[Hashable, bool] = {}
    for graph, op in ops:
        # Recipes are slow, and go by the op alone. The cluster pass also looks at its neighbours.
        key = tuple((t.dtype, t.shape) for t in (*op.inputs, *op.outputs)) if edit.stage == "expand" else op
        if key not in verdicts:
            verdicts[key] = _takes(rules(graph)[1], op) and not _takes(rules(graph)[0], op)
        if verdicts[key]:
            yield op


def _takes(rules: Eligibility, op: Op) -> bool:
    return isinstance(rules.expand(op), tuple) or rules.cluster_refusal(op) is None


def other_edits(fusion: Fusion) -> Iterator[Edit]:
    """Yields MindSpore's own switches, and edits that keep an op whole whose parts end in several kernels."""
    settings = fusion.settings
    switches = _SWITCHES.get(settings.target.name, ())
    yield from (
        SetFlag(name, True) for name in switches if not settings[name] and name not in settings.flags.given
    )
    if all(each.unfused for each in fusion.model.graphs):
        edits = (Exclude(op_type, "expand") for op_type in sorted(set(_scattered(fusion))))
        yield from (edit for edit in edits if _is_left_to_us(edit, settings))


def _scattered(fusion: Fusion) -> Iterator[str]:
    for kernel in fusion.kernels:
        cluster, body = kernel.split.graph, kernel.body
        for tensor in body.inputs:
            if tensor in cluster.producer:
                origin = cluster.ops[cluster.producer[tensor]].node_attrs.get("expand_from")
                if origin and any(
                    body.ops[n].node_attrs.get("expand_from") == origin for n in body.readers[tensor]
                ):
                    yield origin


def compile_failure(fusion: Fusion) -> str | None:
    """Returns MindSpore's message, if the real compile failed under this run's settings."""
    return fusion.model.compile_failure if fusion.has_own_settings else None


def failure_suspects(fusion: Fusion) -> list[Admit]:
    """Returns the forced ops that a failed compile names, or else those not known to build, or else all."""
    if not (failure := compile_failure(fusion)):
        return []
    forced, words = forced_ops(fusion), set(re.findall(r"\w+", failure))
    return [edit for edit in forced if edit.op_type in words] or unproven(fusion) or list(forced)


def maybe_wrong(fusion: Fusion) -> list[Miscompiled]:
    """Returns the fused ops that may be computed wrongly, except those that `build` has found right."""
    suspects = miscompiled(fusion)
    known = build.kernels if suspects and (build := cached_build(fusion)) else ()
    right = {use for each in known if each.built and each.built.value_error == 0 for use in each.uses}
    return [each for each in suspects if each.kernel not in right]


def withdrawals(fusion: Fusion) -> Iterator[Edit]:
    """Yields the edits that keep out the ops that have failed or been wrong, in this run or in trials."""
    settings = fusion.settings
    yield from (exclusions(each.op)[0] for each in maybe_wrong(fusion))
    for edit in dict.fromkeys((*failure_suspects(fusion), *hazards_met(fusion))):
        op_list = OpList.of(edit.stage, settings)
        if op_list.levels.get(edit.op_type, op_list.level + 1) <= op_list.level:
            yield SetFlag("fusion_ops_level", None)
        if edit.op_type in (*op_list.enabled, *op_list.only):
            yield Exclude(edit.op_type, edit.stage)
