"""The buffer-fusion passes on a model."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from os import PathLike
from typing import cast

from explorer.analysis.device.graphs import op_named, unfused_graphs
from explorer.analysis.tables import Row
from explorer.fusion.reason import counted, listed
from explorer.graph import ExplorerError, Graph, Model
from explorer.kernels.json_diff import ABSENT
from explorer.kernels.json_text import dumps
from explorer.kernels.tbe import (
    BufferFusion,
    Drop,
    Match,
    Registry,
    TbeGraph,
    TbeKernel,
    TbeOptions,
    form_scopes,
    name_differences,
)
from explorer.kernels.tbe.registry import Layout

SCOPE_COLUMNS = ("scope", "pass", "ops", "kernel", "input_bytes", "output_bytes", "code", "reason")
STEP_COLUMNS = ("step", "pass", "kind", "scope", "text")
DIFFERENCE_COLUMNS = ("field", "first", "second")
_TYPES_SHOWN = 6


def buffer_fusion(
    model: Model,
    layout: str = "v1.3",
    registrations: str | PathLike[str] | None = None,
    fusion_types: Mapping[str, str] | None = None,
    graph: int | None = None,
) -> BufferFusion:
    """MindSpore runs the passes on one graph at a time: that of this number, from 1, or else the largest."""
    if not isinstance(fusion_types, Mapping | None):
        raise ExplorerError(f"Give fusion_types as {{op name: type}}, not {fusion_types!r}.")
    chosen = _graph(unfused_graphs(model), graph)
    registry = Registry.built_in() if registrations is None else Registry.built_in().extended(registrations)
    overrides = {op_named(chosen.ops, name).name: kind for name, kind in (fusion_types or {}).items()}
    return form_scopes(TbeGraph(chosen, TbeOptions(cast(Layout, layout), registry, overrides)))


def _graph(graphs: list[Graph], number: int | None) -> Graph:
    if number is None:
        return max(graphs, key=lambda graph: len(graph.ops))
    if number not in range(1, len(graphs) + 1):
        raise ExplorerError(f"There is no graph {number!r}: the model has {counted(len(graphs), 'graph')}.")
    return graphs[number - 1]


def for_device(fusion: BufferFusion, tune_mode: str, device_id: int) -> BufferFusion:
    """These two change the requests and their names, but not the scopes."""
    options = replace(fusion.view.options, tune_mode=tune_mode, device_id=device_id)
    if options == fusion.view.options:
        return fusion
    return replace(fusion, view=TbeGraph(fusion.view.graph, options))


def headline(fusion: BufferFusion) -> str:
    if fusion.skipped_because:
        return f"No pass runs, because {fusion.skipped_because}."
    if not fusion.steps:
        return f"None of the {len(fusion.passes)} passes finds its pattern, so every op is built singly."
    members = counted(sum(map(len, fusion.scopes.values())), "op")
    thefts = sum(len(step.thefts) for step in fusion.steps if isinstance(step, Match))
    drops = sum(isinstance(step, Drop) for step in fusion.steps)
    events = [
        *([f"a later pass steals {counted(thefts, 'op')}"] if thefts else []),
        *([f"the circle check drops {counted(drops, 'scope')}"] if drops else []),
    ]
    text = f"The passes leave {counted(len(fusion.scopes), 'scope')} with {members}."
    return f"{text} On the way, {listed(events)}." if events else text


def generic_note(op_types: Iterable[str]) -> list[str]:
    """One sentence, or none if there are no such types."""
    names = [name for name, _ in Counter(op_types).most_common()]
    if len(names) > _TYPES_SHOWN:
        names[_TYPES_SHOWN - 1 :] = [f"{len(names) - _TYPES_SHOWN + 1} more types"]
    return [f"Nothing is registered for {listed(names)}, so a generic registration stands in."] * bool(names)


def unregistered_note(view: TbeGraph) -> list[str]:
    nodes = (view.node(number) for number in range(len(view.graph.ops)) if view.is_kernel(number))
    return generic_note(node.op.type for node in nodes if node.registration.is_generic)


def scope_rows(fusion: BufferFusion) -> Iterator[Row]:
    passes = {step.scope: step.pass_name for step in fusion.steps if isinstance(step, Match)}
    for scope, members in fusion.scopes.items():
        row: Row = {"scope": scope, "pass": passes[scope], "ops": member_names(fusion.view, members)}
        kernel = fusion.kernel(scope)
        if isinstance(kernel, TbeKernel):
            sizes = {"input_bytes": sum(kernel.input_bytes), "output_bytes": sum(kernel.output_bytes)}
            yield row | {"kernel": kernel.name} | sizes
        else:
            yield row | {"code": kernel.code, "reason": str(kernel)}


def member_names(view: TbeGraph, members: Iterable[int]) -> str:
    return ", ".join(view.graph.ops[number].short_name for number in members)


def step_rows(fusion: BufferFusion) -> Iterator[Row]:
    for number, step in enumerate(fusion.steps, 1):
        yield dict(zip(STEP_COLUMNS, (number, step.pass_name, step.code, step.scope, str(step)), strict=True))


def difference_rows(first: TbeKernel, second: TbeKernel) -> Iterator[Row]:
    for each in name_differences(first.request, second.request):
        left, right = (ABSENT.value if side is ABSENT else dumps(side) for side in (each.left, each.right))
        yield {"field": each.field, "first": left, "second": right}
