"""The findings about plain ops that no flag brings into a kernel."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from explorer.analysis.advise.causes import Causes, types_text
from explorer.analysis.advise.finding import Finding, sentence
from explorer.analysis.advise.shares import Share
from explorer.analysis.causes.explainer import explainer_of
from explorer.analysis.cost import Weigh, bytes_moved, is_launched
from explorer.analysis.times import times_of
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted
from explorer.graph import Op

_LARGE = 0.1
"""An op type with this share of the step's time, or else of its bytes, gets a finding of its own."""
_MOST_NAMED = 2
_MODELS_OWN_WORK = re.compile("MatMul|Conv|Attention|Dense|LSTM|GRU|RNN")
"""It is no news that these are large, and library kernels do them best."""
_KNOWN_CAUSES = {
    "TensorMove": "MindSpore copies a parameter where the step both reads it and assigns to it, so that the "
    "reader keeps the value that it saw."
}


def plain_op_findings(
    fusion: Fusion, causes: Causes, shares: Mapping[str, Share], weigh: Weigh
) -> Iterator[Finding]:
    """Yields a finding for each of the few costliest op types, and one for all the rest."""
    times = times_of(fusion)
    rest = [op for graph in fusion.final_graphs for op in graph.ops if op in causes.fixed and is_launched(op)]
    weights = {op: times.plain_ops.get(op, 0) if times else bytes_moved(op, weigh) for op in rest}
    by_type: dict[str, list[Op]] = {}
    for op in rest:
        by_type.setdefault(op.type, []).append(op)
    whole = sum(shares.get("time" if times else "bytes", ()))
    totals = {name: sum(map(weights.__getitem__, ops)) for name, ops in by_type.items()}
    large = [name for name, total in totals.items() if total >= _LARGE * whole > 0]
    large = [] if fusion.model.is_outline else [name for name in large if not _MODELS_OWN_WORK.search(name)]
    large = sorted(large, key=totals.__getitem__, reverse=True)[:_MOST_NAMED]
    for name in large:
        ops = by_type[name]
        cause = explainer_of(fusion).outsider(ops[0])
        facts = f"{sentence(cause.text)}." if cause else "No neighbour can share a kernel with it."
        finding = Finding("costly-op", f"{name} is costly, and no safe flag fuses it", kind="cause")
        finding = replace(finding, facts=_KNOWN_CAUSES.get(name, facts), ops=tuple(ops))
        yield _counting(replace(finding, bytes=sum(bytes_moved(op, weigh) for op in ops)), ops, causes)
    if rest := [op for op in rest if op.type not in large]:
        title = "These stay plain ops" if fusion.model.is_outline else "No safe flag fuses the rest"
        yield _counting(Finding("library-ops", title, f"They are {types_text(rest, weights)}."), rest, causes)


def _counting(finding: Finding, ops: list[Op], causes: Causes) -> Finding:
    return replace(
        finding, launches=len(ops), count=counted(len(ops), "op"), time_share=causes.time_share(ops)
    )
