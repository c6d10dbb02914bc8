"""Holds our passes against all that a real run recorded, and finds where they first differ."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from explorer.analysis.verify.decisions import Divergence, first_decision
from explorer.analysis.verify.dumps import first_kernel, first_pass, other_packs
from explorer.fusion.recorded import recorded_kernels
from explorer.fusion.settings import Settings
from explorer.graph import ExplorerError, Model, Op


@dataclass(frozen=True)
class Verification:
    clusters: int
    matches: int
    """The logged matches, or the recorded areas, that were compared."""
    divergences: tuple[Divergence, ...]
    unrecorded: tuple[str, ...]
    """Clusters of the dump on which the record is silent."""
    likely_cause: str | None
    first_pass: str | None
    """MindSpore's name for the first pass whose result differs."""
    passes: int
    """The dumps before the splitter with which our own passes were compared."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def verify(model: Model, settings: Settings) -> Verification:
    kernels = {} if model.is_outline else recorded_kernels(model)
    if not (model.recorded or kernels or any(each.dumps for each in model.graphs)):
        raise ExplorerError(
            "There is nothing to verify against. Give the run's folder, or the splitter's input with the "
            'dump after it, with the debug log (MS_SUBMODULE_LOG_v="{RUNTIME_FRAMEWORK:0,ME:1}"), or on GPU '
            "with a graph_kernel_split_mode file."
        )
    nodes = {n.name: n for graph in model.graphs if graph.clustered for n in graph.clustered.fused_nodes}
    found = {
        name: first_decision(name, nodes.get(name), each, settings) for name, each in model.recorded.items()
    }
    for name, node in nodes.items():
        if node.body in kernels and not found.get(name):  # a decision tells more than a result
            found[name] = first_kernel(node, model, settings)
    before = (first_pass(each, settings) for each in model.graphs)
    after = None if any(found.values()) else other_packs(model, settings)
    divergences = tuple(filter(None, (*before, *found.values(), after)))
    differing = [nodes[name] for name, divergence in found.items() if divergence and name in nodes]
    return Verification(
        clusters=len(found),
        matches=sum(len(record.matches or record.areas or ()) for record in model.recorded.values()),
        divergences=divergences,
        unrecorded=tuple(name for name in nodes if name not in found),
        likely_cause=_likely_cause(model, settings, differing) if divergences else None,
        first_pass=divergences[0].pass_name if divergences else None,
        passes=sum(len(each.dumps) for each in model.graphs),
    )


def _likely_cause(model: Model, settings: Settings, differing: Sequence[Op]) -> str:
    if settings.assumed:
        options = " and ".join(f"--{name}" for name in settings.assumed)
        return (
            f"The {' and '.join(settings.assumed)} were assumed. Give those of the real run with {options}."
        )
    if model.target not in (None, settings.target.name) or model.flags not in (None, settings.flags.text):
        return "The target or flags differ from those that the input records."
    if any(map(_has_unnamed_dimensions, differing)):
        return "The input does not say which unknown dimensions are equal. A log never does: add the dump."
    if not differing:
        return "The splitter agrees, so its kernels hold; what we predict of the other passes may not."
    release = settings.release.name
    return f"The run may come from a MindSpore whose splitter differs from {release}: try --release."


def _has_unnamed_dimensions(cluster: Op) -> bool:
    ops = cluster.body.ops if cluster.body else ()
    return any(op.output.is_dynamic and not op.output.symbols for op in ops)
