"""The stages around the splitter: expand, cluster, simplify and afterwards, each step by step."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from explorer.fusion.decisions import Step
from explorer.fusion.passes import PHASES, ScheduledPass, schedule
from explorer.fusion.prepare import Prepared, prepare
from explorer.fusion.reason import counted
from explorer.graph import Op
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json, Panel, Scene
from explorer.widgets.views.context import Context

BEFORE_SPLIT = PHASES[: PHASES.index("split")]
_SCENES: dict[str, Scene] = {"expand": "unfused", "cluster": "replayed", "simplify": "replayed"}


class Event(NamedTuple):
    frame: int
    scheduled: ScheduledPass
    step: Step

    @property
    def pass_name(self) -> str:
        return _short(self.scheduled)

    @property
    def subject(self) -> str:
        return next((op.short_name for op in _leaves(self.step.ops[:1])), "")

    @property
    def sentence(self) -> str:
        text = str(self.step.decision)
        return f"{text[:1].upper()}{text[1:]}."


def panel(phase: str, context: Context) -> Panel:
    events = events_of(context, phase)
    starts = {each.pass_name: each.frame for each in reversed(events)}
    frames = context.frames(len(events), sorted(starts.items(), key=lambda start: start[1]))
    if frames.is_result:
        shown, tags = list(_result_blocks(phase, events, context)), []
    else:
        event = events[frames.current]
        shown, tags = list(_step_blocks(event)), _tags(event.step)
    groups = _groups(events, frames.current)
    return Panel(shown, scene=_SCENES.get(phase, "kernels"), groups=groups, tags=tags, frames=frames)


def replayed(context: Context) -> tuple[Prepared, ...]:
    """Returns the passes before the splitter, with their steps.

    If the run took its clusters from the compiler's dump, it has no such steps, so they are predicted here.
    """
    fusion = context.fusion
    pairs = list(zip(fusion.model.graphs, fusion.prepared, strict=True))
    if not any(graph.unfused and prepared.exact for graph, prepared in pairs):
        return fusion.prepared
    graphs = tuple(replace(graph, clustered=None) if graph.unfused else graph for graph, _ in pairs)
    return context.kept("replayed", lambda: prepare(replace(fusion.model, graphs=graphs), fusion.settings))


def events_of(context: Context, phase: str) -> list[Event]:
    def gather() -> list[Event]:
        context.progress("Running the passes", None)
        graphs = (
            [each.passes for each in replayed(context)] if phase in BEFORE_SPLIT else context.fusion.passes
        )
        runs = (run for graph in graphs for run in graph if run.scheduled.definition.phase == phase)
        steps = ((run.scheduled, step) for run in runs for step in run.record.steps)
        return [Event(frame, *each) for frame, each in enumerate(steps)]

    return context.kept(("events", phase), gather)


def _short(scheduled: ScheduledPass) -> str:
    return scheduled.name.rpartition(".")[2]


def _leaves(nodes: Iterable[Op]) -> list[Op]:
    return [op for node in nodes for op in (node.body.ops if node.body else [node])]


def names_in(nodes: Sequence[Op]) -> list[str]:
    return [op.name for op in _leaves(nodes)]


def _groups(events: Sequence[Event], current: int) -> list[Json]:
    """Links each op in the graph to a step about it, and colours the ops that the steps so far made."""
    plain, coloured = [], []
    for frame, _, step in events:
        nodes, link = names_in((*step.ops, *step.made)), {"frame": frame}
        if step.made and frame <= current:
            coloured.append(blocks.group(nodes, f"step {frame + 1}", frame, link=link))
        else:
            plain.append(blocks.group(nodes, link=link))
    return plain + coloured


def _tags(step: Step) -> list[Json]:
    """Tags the step's first op from before and after it, since the graph shows only one of the two."""
    names = dict.fromkeys(name for nodes in (step.ops, step.made) for name in names_in(nodes)[:1])
    return [blocks.tag(name, "visited", "● this step") for name in names]


def _step_blocks(event: Event) -> Iterator[Json]:
    yield blocks.text(event.sentence, "lead")
    yield blocks.text(f"{event.scheduled.name}: {event.scheduled.definition.summary}", "muted")
    before, after = _leaves(event.step.ops), _leaves(event.step.made)
    is_regrouping = [op.name for op in before] == [op.name for op in after]
    tables = {"Before": before, "After": after} if after and not is_regrouping else {"Ops": before}
    for title, ops in tables.items():
        rows = [
            {
                "op": op.short_name,
                "result": "; ".join(tensor.type_text for tensor in op.outputs),
                "source": op.source and op.source.long,
            }
            for op in ops
        ]
        yield blocks.table(title, rows, [{"op": op.name} for op in ops])


def _result_blocks(phase: str, events: Sequence[Event], context: Context) -> Iterator[Json]:
    fusion = context.fusion
    passes = [each for each in schedule(fusion.settings) if each.definition.phase == phase]
    if phase in BEFORE_SPLIT and not any(each.passes for each in replayed(context)) and fusion.splits:
        yield blocks.text("The input has no graph from before this stage.", "lead")
        if not fusion.model.is_built:
            yield blocks.text("To see its steps, add the dump from before expansion (the last stage0 file).")
        return
    yield blocks.text(f"This stage takes {counted(len(events), 'step')}.", "lead")
    if phase in BEFORE_SPLIT and replayed(context) is not fusion.prepared:
        note = (
            "These steps are predicted, since MindSpore's dumps hold only their result. The split uses that "
            "result, in which some ops have other names than here."
        )
        yield blocks.text(note, "muted")
    counts = Counter(event.scheduled.name for event in events)
    rows = [
        {"pass": _short(each), "steps": counts[each.name], "does": each.definition.summary}
        for each in passes
        if each.is_on
    ]
    yield blocks.table("Passes", rows)
    if off := [each.name for each in passes if not each.is_on]:
        yield blocks.text(f"Off under these settings: {', '.join(off)}.", "muted")
    steps = [{"step": each.frame + 1, "at": each.subject, "decision": each.sentence} for each in events]
    yield blocks.table("Steps", steps, [{"frame": frame} for frame in range(len(events))])
