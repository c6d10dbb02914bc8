"""The Parallel panel: which kernels share a launch, from the analysis graph to the packed JSON."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from explorer.analysis.summary import op_types
from explorer.fusion.parallel.parallel_fusion import PIPELINE_MAX_NUM_FOR_FUSE, why_off
from explorer.fusion.parallel.record import PackingDecision, ParallelFusion
from explorer.fusion.parallel.search import Window
from explorer.fusion.reason import counted
from explorer.fusion.settings import Settings
from explorer.graph import ExplorerError, Op
from explorer.graph.graph import PLUMBING
from explorer.kernels.composite import parallel_json
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json, Panel
from explorer.widgets.views.context import Context
from explorer.widgets.views.kernel_json import written_blocks

_MOST_TAGS = 40
_MOST_CHIPS = 12
_EXAMPLE, _OFFER = "parallel-heads", "To see kernels packed, try an example with independent branches."


def panel(context: Context) -> Panel:
    most = context.option("max_num_for_fuse", PIPELINE_MAX_NUM_FOR_FUSE)
    control = blocks.control(
        "max_num_for_fuse", "max_num_for_fuse", most, hint="The most kernels in one launch"
    )
    try:
        record = context.kept(("parallel", most), lambda: context.fusion.parallel(most))
    except ExplorerError as error:
        return Panel([blocks.error(error)], [control], scene="kernels")
    if record.off:
        return _off(context, record)
    view = _View(context, record, {node: kernel.short_name for node, kernel in record.kernels.items()})
    frames = context.frames(len(record.decisions), view.phases(), has_start=True)
    if frames.is_result:
        shown = view.result()
    else:
        shown = view.step(frames.current - 1) if frames.current else view.analysis()
    return replace(shown, controls=[control], scene="kernels", frames=frames, picks=("op",))


def _off(context: Context, record: ParallelFusion) -> Panel:
    settings = switched_on(context.fusion.settings)
    about = "Parallel fusion packs kernels that do not depend on each other into one launch."
    return Panel(
        [
            blocks.text(headline(record), "lead"),
            blocks.text(f"{about} It runs on the target {settings['target']} with these flags:", "muted"),
            blocks.code(settings["flags"], {"settings": settings}, "Switch it on"),
        ],
        scene="kernels",
    )


def headline(parallel: ParallelFusion) -> str:
    if parallel.off:
        return f"Nothing is packed: {parallel.off}."
    if not parallel.kernels:
        return "Nothing is packed: the model has no composite kernel."
    if not parallel.packed:
        return f"Nothing is packed: no partner is found among {counted(len(parallel.kernels), 'kernel')}."
    packed = len(parallel.kernels) - len(parallel.left_out)
    launches = "one launch" if len(parallel.packed) == 1 else f"{len(parallel.packed):,} launches"
    return f"{packed:,} of {counted(len(parallel.kernels), 'kernel')} are packed into {launches}."


def faults(parallel: ParallelFusion) -> list[str]:
    numbers = launch_numbers(parallel)
    return [f"Launch {numbers[each.members[0]]} is faulty: {why}." for each, why in parallel.defects.items()]


def switched_on(settings: Settings) -> dict[str, str]:
    """Returns the target and flags that switch parallel fusion on with the least change to these."""
    if settings.target.device == "CPU":
        settings = settings.changed(target="gpu")
    if settings["opt_level"] == 0:
        settings = settings.with_flag("opt_level", None)
    if not settings["enable_parallel_fusion"]:
        settings = settings.with_flag("enable_parallel_fusion", True)
    harmless = [n for n in settings["disable_pass"] if not why_off(settings.with_flag("disable_pass", (n,)))]
    settings = settings.with_flag("disable_pass", tuple(harmless))
    return {"target": settings.target.name, "flags": settings.flags.text}


def launch_numbers(parallel: ParallelFusion) -> dict[Op, int]:
    return {node: number for number, window in enumerate(parallel.packed, 1) for node in window.members}


def step_sentence(parallel: ParallelFusion, step: PackingDecision) -> str:
    text = parallel.sentence(step, partial(_name, parallel))
    return text[0].upper() + text[1:]


def _name(parallel: ParallelFusion, node: Op) -> str:
    return f"kernel {parallel.kernels[node].short_name}" if node in parallel.kernels else node.short_name


@dataclass(frozen=True)
class _View:
    """Draws the frames of the panel. Frame 0 is the analysis graph, and frame N is step N."""

    context: Context
    record: ParallelFusion
    labels: dict[Op, str]

    def phases(self) -> list[tuple[str, int]]:
        starts = (
            (frame, step) for frame, step in enumerate(self.record.decisions, 1) if step.kind == "group"
        )
        groups = [(f"Group {step.group + 1}", frame) for frame, step in starts]
        return [("Analysis graph", 0), *(groups if len(groups) <= _MOST_CHIPS else [("Groups", 1)])]

    def analysis(self) -> Panel:
        graphs = self.record.graphs
        tags = [blocks.tag(op.name, "visited", "looked through") for graph in graphs for op in graph.bridged]
        cuts = [(tail, head) for graph in graphs for tail, head in graph.cuts if tail.type not in PLUMBING]
        tags += [blocks.tag(tail.name, "trimmed", "✂") for tail, _ in cuts]
        nodes = counted(sum(len(graph.users) for graph in graphs), "node")
        bridged = counted(sum(len(graph.bridged) for graph in graphs), "shape-only op")
        feeds = counted(sum(len(graph.cuts) for graph in graphs), "side feed")
        changes = f"it looks through {bridged} and cuts off {feeds}"
        about = (
            "A side feed is a chain of ops without branches that starts from nothing, such as the load of a "
            "weight. Its last edge (✂) is ignored while the search looks for branches that run side by side."
        )
        rows = [{"from": _name(self.record, tail), "to": _name(self.record, head)} for tail, head in cuts]
        shown = [
            blocks.text(f"The search works on a simpler graph of {nodes}: {changes}.", "lead"),
            blocks.text(about, "muted"),
            blocks.table(
                "Edges cut, other than those from Load and the like",
                rows,
                [{"op": tail.name} for tail, _ in cuts],
            ),
        ]
        return Panel(shown, groups=self._groups(()), tags=tags)

    def step(self, index: int) -> Panel:
        record, step = self.record, self.record.decisions[index]
        group = record.groups[step.group]
        branch_of = {node: number for number, branch in enumerate(group.branches) for node in branch}
        earlier = [
            each.window for each in record.decisions[: index + 1] if each.kind == "pack" and each.window
        ]
        branches = [
            blocks.group([node.name], f"{self.labels[node]} · branch {number + 1}", number)
            for node, number in branch_of.items()
        ]
        shown = [blocks.text(step_sentence(record, step), "lead")]
        if step.round is None:
            rows = [
                {"branch": number, "kernels": ", ".join(self.labels[node] for node in branch)}
                for number, branch in enumerate(group.branches, 1)
            ]
            shown.append(blocks.table("Branches", rows, [{"op": each[0].name} for each in group.branches]))
        else:
            front = step.kernels if step.window is None else self._beside(step, step.window)
            rows = [self._candidate_row(node, branch_of[node], step.window) for node in front]
            shown.append(blocks.table("Candidates, heaviest first", rows, [{"op": n.name} for n in front]))
            shown.append(
                blocks.text(f"The weights and blocks come from the {record.cost_model} cost model.", "muted")
            )
        if step.kind == "pack" and step.window:
            shown += self._launch_blocks(step.window)
        groups = [*self._groups(()), *branches, *self._launch_groups(earlier)]
        return Panel(shown, groups=groups, tags=self._tags(step)[:_MOST_TAGS])

    def result(self) -> Panel:
        record = self.record
        launches = [
            {
                "launch": number,
                "kernels": ", ".join(self.labels[node] for node in window.members),
                "blocks": " + ".join(map(str, window.estimate.blocks)),
                "gain": window.estimate.gain,
            }
            for number, window in enumerate(record.packed, 1)
        ]
        left_out = [
            {"kernel": each.short_name, "ops": op_types(each.split.graph, each.area.ops), "why": str(why)}
            for node, each in record.kernels.items()
            if (why := record.left_out.get(node))
        ]
        picks = [_pick(node) for node in record.kernels if node in record.left_out]
        links = [_pick(window.members[0]) for window in record.packed]
        picked = self._picked()
        current = launch_numbers(record).get(picked, 1) - 1 if picked else 0
        shown = [
            blocks.text(headline(record), "lead"),
            *(blocks.text(fault, "bad") for fault in faults(record)),
            *(
                []
                if record.packed
                else [blocks.text(_OFFER, "plain", {"example": _EXAMPLE}, f"Open {_EXAMPLE}")]
            ),
            self._verdict(picked),
            blocks.folded_if_long(blocks.table("Launches", launches, links, current)),
            blocks.folded_if_long(blocks.table("Left out", left_out, picks)),
            *(self._launch_blocks(record.packed[current]) if record.packed else ()),
        ]
        first = record.packed[current].members if record.packed and not picked else ()
        tags = [blocks.tag(node.name, "taken", "✓") for node in first]
        return Panel(shown, groups=self._groups(record.packed), tags=tags)

    def _picked(self) -> Op | None:
        name = self.context.option("op", "")
        ops = (op for graph in self.context.fusion.launched_graphs for op in graph.ops)
        return next((op for op in ops if op.name == name), None)

    def _verdict(self, node: Op | None) -> Json:
        if node is None:
            return blocks.text("Click a kernel to see why it is packed or left out.", "muted")
        reason = self.record.why_left_out(node)
        frames = [
            frame
            for frame, step in enumerate(self.record.decisions, 1)
            if (window := step.window) and node in (*window.members, window.refused)
            if reason in (None, window.stop)
        ]
        link = {"frame": frames[-1]} if frames else None
        name = f"Kernel {self.labels[node]}" if node in self.labels else node.short_name
        if reason:
            return blocks.text(f"{name} is left out: {reason}.", "warning", link, "Go to that step")
        launch = launch_numbers(self.record)[node]
        return blocks.text(f"{name} is in launch {launch}.", "good", link, "Go to that step")

    def _beside(self, step: PackingDecision, window: Window) -> tuple[Op, ...]:
        """Returns the candidates of this step's round. For a drop, only the kernels tried are recorded."""
        assert step.round is not None
        if step.kind == "drop":
            return (*window.members, *filter(None, [window.refused]))
        return self.record.groups[step.group].rounds[step.round].front

    def _candidate_row(self, node: Op, branch: int, window: Window | None) -> Json:
        load = self.record.loads[node]
        row = {
            "kernel": self.labels[node],
            "branch": branch + 1,
            "weight": load.weight,
            "blocks": load.blocks,
        }
        if window is None:
            return row
        inside = "taken" if window.is_packed else "alone"
        return row | {"window": inside if node in window.members else "refused" * (node is window.refused)}

    def _launch_blocks(self, window: Window) -> Iterator[Json]:
        written = parallel_json(window, self.record, self.context.fusion)
        packing = written.json["parallel_fusion"]
        yield blocks.heading(f"JSON of launch {self.record.packed.index(window) + 1}")
        yield blocks.facts({f"parallel_fusion.{key}": str(value) for key, value in packing.items() if value})
        yield from written_blocks(written)

    def _groups(self, packed: Iterable[Window]) -> list[Json]:
        plain = [blocks.group([node.name], label) for node, label in self.labels.items()]
        return plain + self._launch_groups(packed)

    def _launch_groups(self, packed: Iterable[Window]) -> list[Json]:
        return [
            blocks.group([node.name], f"{self.labels[node]} · launch {number + 1}", number, "taken")
            for number, window in enumerate(packed)
            for node in window.members
        ]

    def _tags(self, step: PackingDecision) -> list[Json]:
        if step.kind == "group":
            group = self.record.groups[step.group]
            heads = [blocks.tag(branch[0].name, "visited", "●") for branch in group.branches]
            return [
                *([blocks.tag(group.anchor.name, "visited", group.origin)] if group.anchor else []),
                *heads,
            ]
        if step.window is None:
            return [blocks.tag(node.name, "visited", f"#{n}") for n, node in enumerate(step.kernels, 1)]
        if step.kind == "pack":
            tags = [blocks.tag(node.name, "taken", "✓") for node in step.kernels]
        else:
            tags = [
                blocks.tag(step.kernels[0].name, "trimmed", "given up" if step.kind == "drop" else "alone")
            ]
        refused = step.window.refused
        return tags + ([blocks.tag(refused.name, "refused", "✕")] if refused else [])


def _pick(node: Op) -> Json:
    return {"op": node.name, "options": {"op": node.name}}
