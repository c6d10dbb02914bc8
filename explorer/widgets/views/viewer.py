"""Answers the page's questions about one run."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from explorer.analysis.device.graphs import unfused_graphs
from explorer.drawing.sketch import sketch_model
from explorer.fusion.pipeline import Fusion
from explorer.fusion.split.trace import Split
from explorer.graph import Op
from explorer.graph.errors import look_up
from explorer.graph.progress import Progress, silent
from explorer.widgets.views import build, compare, model, parallel, scopes, select, summary, tune, why
from explorer.widgets.views.blocks import Json, Panel
from explorer.widgets.views.context import Context
from explorer.widgets.views.kernel_json import area_json_blocks
from explorer.widgets.views.op import op_blocks
from explorer.widgets.views.scene import scene_view
from explorer.widgets.views.stepper import cluster_view, steps_page

PANELS: Mapping[str, Callable[[Context], Panel]] = {
    "summary": summary.panel,
    "model": model.panel,
    "why": why.panel,
    "tune": tune.panel,
    "compare": compare.panel,
    "parallel": parallel.panel,
    "scopes": scopes.panel,
    "build": build.panel,
    "select": select.panel,
}


class Viewer:
    def __init__(self, fusion: Fusion, lasting: dict[Hashable, Any] | None = None) -> None:
        self.fusion = fusion
        self.lasting = {} if lasting is None else lasting
        self._kept: dict[Hashable, Any] = {}

    def answer(self, question: str, details: Mapping[str, Any], progress: Progress = silent) -> Any:
        """JSON for the page."""
        splits = self.fusion.splits
        match question, details:
            case "cluster", {"cluster": int(index)}:
                progress("Laying out the graph", None)
                return cluster_view(splits[index], index)
            case "steps", {"cluster": int(index), "page": int(page)}:
                return steps_page(splits[index], page)
            case "json", {"cluster": int(index), "step": int(step), "area": int(area), "form": str(form)}:
                return area_json_blocks(self.fusion, splits[index], step, area, form)
            case "op", {"name": str(name)}:
                return self._op(name)
            case "scene", {"kind": str(kind)}:
                progress("Laying out the graph", None)
                return self._scene(kind)
            case "panel", {"name": str(name), "options": dict(options)} if name in PANELS:
                return PANELS[name](
                    Context(self.fusion, options, progress, self._kept, self.lasting)
                ).to_json()
        raise ValueError(f"The page asked an unknown question: {question} {details}")

    def _op(self, name: str) -> list[Json]:
        return op_blocks(*look_up("op", name, self._ops))

    @cached_property
    def _ops(self) -> Mapping[str, tuple[Op, Split | None, int]]:
        fusion = self.fusion
        ops: dict[str, tuple[Op, Split | None, int]] = {
            op.name: (op, None, 0) for prepared in fusion.prepared for op in prepared.graph.ops
        }
        return ops | {op.name: (op, s, n) for s in fusion.splits for n, op in enumerate(s.graph.ops)}

    def _scene(self, kind: str) -> Json:
        if kind == "kernels":
            return scene_view(sketch_model(self.fusion.final_graphs))
        if kind == "unfused":
            return scene_view(sketch_model(unfused_graphs(self.fusion.model)))
        graphs = [replace(each.graph, ops=tuple(each.graph.leaves())) for each in self.fusion.prepared]
        return scene_view(sketch_model(graphs))
