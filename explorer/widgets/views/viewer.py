"""Answers the page's questions about one run."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from explorer.analysis.summary import headline, messages, op_types
from explorer.drawing.layout import scene_view
from explorer.drawing.sketch import sketch_model
from explorer.fusion.flags import LIMIT
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted
from explorer.fusion.split.trace import Split
from explorer.fusion.targets import RELEASES, TARGETS
from explorer.graph import Graph, Message
from explorer.graph.progress import Progress, silent
from explorer.kernels.unfused import unfused_graphs
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json
from explorer.widgets.views.changed import change_view
from explorer.widgets.views.context import Context, Opened
from explorer.widgets.views.follow import counterparts
from explorer.widgets.views.kernels import area_blocks
from explorer.widgets.views.ops import op_blocks, ops_named, search_list
from explorer.widgets.views.panels import PANELS, TABS, Entry
from explorer.widgets.views.stages import replayed
from explorer.widgets.views.stepper import StepPages, cluster_view

_TYPES_LENGTH = 44


class Viewer:
    def __init__(self, fusion: Fusion, opened: Opened | None = None, *, is_live: bool = True) -> None:
        """With `is_live=False`, the answers are for a report, and offer nothing that needs a kernel."""
        self.fusion = fusion
        self.opened = opened or Opened(fusion.model, fusion.settings, fusion.custom)
        self._is_live = is_live
        self._kept: dict[Hashable, Any] = {}
        self._steps = StepPages()

    def context(self, options: Mapping[str, Any], progress: Progress = silent) -> Context:
        return Context(self.fusion, options, progress, self._kept, self.opened, self._is_live)

    def answer(self, question: str, details: Mapping[str, Any], progress: Progress = silent) -> Any:
        """Returns the JSON that the page has asked for. Each case below is one kind of question."""
        splits, context = self.fusion.splits, self.context(details.get("options", {}), progress)
        match question, details:
            case "cluster", {"cluster": int(index)}:
                progress("Laying out the graph", None)
                return cluster_view(self.fusion, index)
            case "steps", {"cluster": int(index), "page": int(page)}:
                return self._steps.page(splits[index], page)
            case "json", {"cluster": int(index), "step": int(step), "area": int(area), "form": str(form)}:
                return area_blocks(context, splits[index], step, area, form)
            case "op", {"name": str(name)}:
                return op_blocks(name, context)
            case "counterparts", {"name": str(name), "scene": str(kind)}:
                return counterparts(name, _graphs(kind, context), context)
            case "ops", _:
                return search_list(context)
            case "find", {"name": str(name)}:
                return ops_named(name, context)
            case "scene", {"kind": str(kind)}:
                progress("Laying out the graph", None)
                return scene_view(sketch_model(_graphs(kind, context)))
            case "panel", {"name": str(name)} if present := PANELS[name].present:
                return present(context).to_json()
        raise ValueError(f"The page asked an unknown question: {question} {details}")

    def run_view(self) -> Json:
        """Returns what stands around the panels: the settings, the headline, the tabs and the clusters."""
        fusion = self.fusion
        settings, splits, largest = fusion.settings, fusion.splits, fusion.largest_split
        panels = [each for each in PANELS.values() if self._is_live or each.in_report]
        return {
            "name": fusion.model.name,
            "lesson": fusion.model.lesson,
            "headline": headline(fusion),
            "remarks": self._remarks(),
            "change": change_view(self.context({})),
            **settings.to_json(),
            "targets": list(TARGETS),
            "releases": list(RELEASES),
            "limit": settings[LIMIT],
            "tabs": [(tab, title) for tab, title in TABS.items() if any(each.tab == tab for each in panels)],
            "panels": [_panel(each) for each in panels],
            "clusters": [_cluster(split) for split in splits],
            "largest": splits.index(largest) if largest else 0,
        }

    def _remarks(self) -> list[Json]:
        """The run's warnings, and then its notes. A note is a plain fact, and is not styled as a warning."""
        found = [
            Message(
                "warning",
                "pattern-runs-last",
                f"Your pattern {each.name} runs last: this splitter has no {each.before} to put it before.",
            )
            for each in self.opened.misplaced(self.fusion.settings)
        ]
        found = sorted([*found, *messages(self.fusion)], key=lambda each: each.kind != "warning")
        return [blocks.message(each, "warning" if each.kind == "warning" else "muted") for each in found]


def _graphs(scene: str, context: Context) -> Sequence[Graph]:
    if scene == "kernels":
        return context.fusion.final_graphs
    if scene == "unfused":
        return unfused_graphs(context.fusion.model)
    prepared = replayed(context) if scene == "replayed" else context.fusion.prepared
    return [replace(each.graph, ops=tuple(each.graph.leaves())) for each in prepared]


def _panel(entry: Entry) -> Json:
    keys = ("tab", "name", "title", "note", "reads")
    return {key: getattr(entry, key) for key in keys} | {"buildsOn": entry.builds_on}


def _cluster(split: Split) -> Json:
    ops = split.graph.ops
    types = op_types(split.graph, range(len(ops)))
    if len(types) > _TYPES_LENGTH:
        types = types[:_TYPES_LENGTH].rpartition(" ")[0] + " …"
    label = f"{counted(len(ops), 'op')} → {counted(len(split.areas), 'area')}: {types}"
    return {"name": split.name, "label": label, "ops": [op.name for op in ops]}
