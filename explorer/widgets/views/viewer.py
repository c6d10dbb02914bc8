"""Answers the page's questions about one run."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from explorer.analysis.summary import headline, op_types, remarks
from explorer.drawing.layout import scene_view
from explorer.drawing.sketch import sketch_model
from explorer.fusion.flags import LIMIT
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted
from explorer.fusion.split.trace import Split
from explorer.fusion.targets import RELEASES, TARGETS
from explorer.graph import Op
from explorer.graph.errors import look_up
from explorer.graph.progress import Progress, silent
from explorer.kernels.unfused import unfused_graphs
from explorer.widgets.views.blocks import Json
from explorer.widgets.views.context import Context
from explorer.widgets.views.kernel_json import area_json_blocks
from explorer.widgets.views.panels import PANELS
from explorer.widgets.views.stepper import cluster_view, op_blocks, steps_page

_TYPES_LENGTH = 44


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
            case "panel", {"name": str(name), "options": dict(options)} if present := PANELS[name].present:
                return present(Context(self.fusion, options, progress, self._kept, self.lasting)).to_json()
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


def run_view(fusion: Fusion, *, is_live: bool = True) -> Json:
    """The frame of the page: the settings, the headline, the panels and the list of clusters."""
    settings, splits, largest = fusion.settings, fusion.splits, fusion.largest_split
    return {
        "name": fusion.model.name,
        "lesson": fusion.model.lesson,
        "headline": headline(fusion),
        "remarks": remarks(fusion),
        **settings.to_json(),
        "targets": list(TARGETS),
        "releases": list(RELEASES),
        "limit": settings[LIMIT],
        "panels": [
            {"name": each.name, "title": each.title, "buildsOn": each.builds_on}
            for each in PANELS.values()
            if (each.is_live if is_live else each.in_report)
        ],
        "clusters": [_cluster(split) for split in splits],
        "largest": splits.index(largest) if largest else 0,
    }


def _cluster(split: Split) -> Json:
    ops = split.graph.ops
    types = op_types(split.graph, range(len(ops)))
    if len(types) > _TYPES_LENGTH:
        types = types[:_TYPES_LENGTH].rpartition(" ")[0] + " …"
    label = f"{counted(len(ops), 'op')} → {counted(len(split.areas), 'area')}: {types}"
    return {"name": split.name, "label": label, "ops": [op.name for op in ops]}
