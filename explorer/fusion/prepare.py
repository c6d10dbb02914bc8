"""Gives the splitter its input: the real one where it is known and still applies, else a prediction."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from explorer.fusion.cluster.eligibility import CLUSTER
from explorer.fusion.cluster.op_lists import OpList
from explorer.fusion.cluster.refusals import RecipeNotModelled
from explorer.fusion.compilation import Compilation, Namer
from explorer.fusion.decisions import Clustered, Expanded
from explorer.fusion.passes import PassRun, passes_to_run, run_passes
from explorer.fusion.reason import Reason, counted, listed
from explorer.fusion.recorded import own_settings
from explorer.fusion.settings import Settings
from explorer.fusion.simplify.arithmetic_simplify import identity_names
from explorer.graph import Graph, Model

_ADMITTING_FLAGS = ("enable_expand_ops", "enable_cluster_ops")
_FLAGS = (
    *_ADMITTING_FLAGS,
    *("disable_expand_ops", "disable_cluster_ops", "enable_expand_ops_only", "enable_cluster_ops_only"),
    *("fusion_ops_level", "opt_level", "kernel_generator", "enable_dynamic_shape_fusion"),
    *("enable_pass", "disable_pass", "exact_precision_mode", "disable_matmul_post_fusion"),
    *("enable_simplify_exprs_only", "disable_simplify_exprs"),
)


@dataclass(frozen=True)
class Prepared:
    graph: Graph
    """The graph as it enters the splitter: each fused node is a cluster."""
    exact: bool
    passes: tuple[PassRun, ...] = ()
    """The passes that we ran to predict the graph, in order. An exact graph has none."""
    notes: tuple[str, ...] = ()

    @cached_property
    def decisions(self) -> tuple[Reason, ...]:
        return tuple(step.decision for run in self.passes for step in run.record.steps)


def prepare(model: Model, settings: Settings) -> tuple[Prepared, ...]:
    """The splitter's input for each compiled graph."""
    recorded = own_settings(model, settings)
    unchanged = model.is_outline or front_key(recorded) == front_key(settings)
    if unchanged and all(each.clustered for each in model.graphs):
        return tuple(Prepared(each.latest, exact=True) for each in model.graphs)
    namer = Namer(_names_kept(model, unchanged))
    prepared = []
    for each in model.graphs:
        if each.clustered and unchanged:
            prepared.append(Prepared(each.clustered, exact=True))
        elif each.unfused:
            prepared.append(_predict(each.unfused, settings, namer))
        elif model.is_built and (kept := _still_listed(each.latest, recorded, settings)) is not None:
            prepared.append(_form_anew(each.latest, kept, settings, namer))
        else:
            prepared.append(_amend(each.latest, model, recorded, settings, namer))
    return tuple(prepared)


def front_key(settings: Settings) -> Hashable:
    """Returns a key that is equal for two settings if the passes before the splitter act alike on them."""
    lists = OpList.of("expand", settings).types, OpList.of("cluster", settings).types
    # Only a MatMul in a cluster can take up a bias, so elsewhere that flag is the splitter's alone.
    has_matmul = not lists[1].isdisjoint(("MatMul", "BatchMatMul"))
    simplifying = settings if has_matmul else settings.with_flag("disable_matmul_post_fusion", None)
    passes = tuple(each.name for each in passes_to_run(settings).before)
    rules = settings.release.name, identity_names(simplifying)
    return (
        settings.target.device,
        settings.generator,
        settings["enable_dynamic_shape_fusion"],
        lists,
        passes,
        rules,
    )


def _names_kept(model: Model, unchanged: bool) -> Iterator[str]:
    for each in model.graphs:
        graph = each.latest if unchanged else each.unfused or each.latest
        yield from (op.name for op in (*graph.fused_nodes, *graph.leaves()))


def _predict(graph: Graph, settings: Settings, namer: Namer, only: Collection[str] | None = None) -> Prepared:
    """Runs the passes before the splitter. With `only`, they treat just those op types as new."""
    compilation = Compilation(graph, settings, namer, only)
    compilation.rebuild(graph.ops)
    passes = run_passes(passes_to_run(settings).before, compilation)
    predicted = Prepared(compilation.graph, exact=False, passes=passes)
    return replace(predicted, notes=tuple(_missing_recipes(predicted.decisions)))


def _still_listed(graph: Graph, recorded: Settings, settings: Settings) -> list[str] | None:
    """The op types of a built cluster that the flags leave in it; None if they take none out."""
    types = dict.fromkeys(op.type for node in graph.fused_nodes if node.body for op in node.body.ops)
    was, now = (OpList.of("cluster", each) for each in (settings.with_flags(recorded.flags.text), settings))
    removed = (was.types - now.types).union(now.disabled)
    kept = [name for name in types if name not in removed and (not now.only or name in now.only)]
    is_off = all(each.name != CLUSTER for each in passes_to_run(settings).before)
    return kept if is_off or len(kept) < len(types) else None


def _form_anew(graph: Graph, kept: Sequence[str], settings: Settings, namer: Namer) -> Prepared:
    """Clusters a built model again. The op types in `kept` stay clustered, whether listed or not."""
    ops = tuple(op for node in graph.ops for op in (node.body.ops if node.body else (node,)))
    for flag in ("enable_cluster_ops", "disable_expand_ops"):
        settings = settings.with_flag(flag, tuple(dict.fromkeys((*settings[flag], *kept))))
    return _predict(replace(graph, ops=ops), settings, namer)


def _amend(graph: Graph, model: Model, recorded: Settings, settings: Settings, namer: Namer) -> Prepared:
    """Adds newly listed ops to the dump's clusters. Without an earlier dump, none can be taken apart."""
    named = {name for flag in _ADMITTING_FLAGS for name in settings[flag] if name not in recorded[flag]}
    notes = () if model.is_built else tuple(_unhonoured(model, recorded, settings))
    if any(op.type in named for op in graph.ops):
        amended = _predict(graph, settings, namer, only=named)
        if any(isinstance(decision, Expanded | Clustered) for decision in amended.decisions):
            return Prepared(amended.graph, False, amended.passes, notes + amended.notes)
        notes += amended.notes
    return Prepared(graph, exact=True, notes=notes)


def _unhonoured(model: Model, recorded: Settings, settings: Settings) -> Iterator[str]:
    as_recorded = settings
    for flag in _ADMITTING_FLAGS:
        as_recorded = as_recorded.with_flag(
            flag, tuple(name for name in recorded[flag] if name in settings[flag])
        )
    if front_key(as_recorded) == front_key(recorded):
        return
    changes = [f"the target {settings.target.name}"] if settings.target != recorded.target else []
    changes += [f"release {settings.release.name}"] if settings.release != recorded.release else []
    given = as_recorded.flags.given.keys() | recorded.flags.given.keys()
    changes += [f"--{flag}" for flag in _FLAGS if flag in given and as_recorded[flag] != recorded[flag]]
    unless = ", unless it was recorded that way" if model.flags is None else ""
    yield (
        f"The clusters are those of the dump, and do not reflect {listed(changes)}{unless}. "
        "To have them formed anew, add the dump from before expansion (the last stage0 file)."
    )


def _missing_recipes(log: Iterable[Reason]) -> Iterator[str]:
    missing = Counter(each.op.type for each in log if isinstance(each, RecipeNotModelled))
    for op_type, count in missing.items():
        yield (
            f"MindSpore would try to expand {op_type} ({counted(count, 'op')}), but the explorer lacks that "
            "recipe and leaves it whole, so the real clusters around it may be larger."
        )
