"""One op's way from its source line, through every pass that touched it, to its kernel."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby

from explorer.analysis.causes.explainer import explainer_of
from explorer.analysis.summary import op_types
from explorer.fusion.parallel.record import PackingDecision
from explorer.fusion.passes import PHASES, schedule
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted
from explorer.fusion.split.trace import Merge, Split
from explorer.graph import Graph, Op
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json
from explorer.widgets.views.context import Context
from explorer.widgets.views.parallel import step_sentence
from explorer.widgets.views.stages import BEFORE_SPLIT, Event, events_of, names_in, replayed

_MOST_PER_PASS = 3
_Row = tuple[str, str, Json | None]
"""A stage, what happens in it, and the link to that step."""


def way_of(op: Op, context: Context) -> Json:
    """Returns the table "Follow this op", for an op of the run or of the model before expansion."""
    fusion, lineage = context.fusion, explainer_of(context.fusion).lineage
    heirs = {heir.name for heir in (lineage.heirs(op) if op in lineage.other_ops else [op])}
    rows: list[_Row] = [("source", f"{op.source.long}  {op.source.text}".strip(), None)] if op.source else []
    rows += _rows_before_split(op, context)
    for split in fusion.splits:
        numbers = [number for number, each in enumerate(split.graph.ops) if each.name in heirs]
        rows += _split_rows(split, numbers[-1], context) if numbers else ()
    for phase in PHASES[len(BEFORE_SPLIT) + 1 :]:
        rows += _rows(events_of(context, phase), heirs, op.name)
    rows += _ending(heirs, fusion)
    table = [{"stage": stage, "what happens": text} for stage, text, _ in rows]
    return blocks.table("Follow this op", table, [link for _, _, link in rows])


def counterparts(name: str, graphs: Sequence[Graph], context: Context) -> list[str]:
    """The ops that stand for the named op in the graphs of another stage, where it has another name.

    The compiler's dump does not say which op of an expansion is which, so there can be several.
    """
    fusion, lineage = context.fusion, explainer_of(context.fusion).lineage
    own = (op for each in fusion.prepared for op in each.graph.leaves())
    op = next((op for op in chain(own, lineage.written_ops) if op.name == name), None)
    if op is None:
        return []
    events = [event for phase in BEFORE_SPLIT for event in events_of(context, phase)]
    heirs = lineage.heirs(op) if op in lineage.other_ops else ()
    names = _relatives(lineage.origins.get(op, op).name, events) | {heir.name for heir in heirs}
    found = [each for graph in graphs for each in graph.leaves() if each.name in names]
    return [each.name for each in [each for each in found if each.type == op.type] or found]


def _rows_before_split(op: Op, context: Context) -> Iterator[_Row]:
    fusion = context.fusion
    order = {each.name: number for number, each in enumerate(schedule(fusion.settings))}
    events = [event for phase in BEFORE_SPLIT for event in events_of(context, phase)]
    events.sort(key=lambda event: order[event.scheduled.name])
    is_replay = replayed(context) is not fusion.prepared
    # The compiler's passes rename ops, so a replay knows this one by the op that it comes from.
    start = explainer_of(fusion).lineage.origins.get(op, op) if is_replay else op
    for stage, text, link in _rows(events, _relatives(start.name, events), op.name):
        yield stage, f"{text} (predicted)" if is_replay else text, link
    if not events and (origin := op.node_attrs.get("expand_from")):
        yield "expand", f"The compiler made it by expanding {origin}.", None


def _relatives(name: str, events: Sequence[Event]) -> set[str]:
    """Returns the names of the op, of the ops that it was made from, and of those made from it."""
    earlier, later = {name}, {name}
    rewrites = [(set(names_in(step.ops)), set(names_in(step.made))) for _, _, step in events if step.made]
    for old, new in reversed(rewrites):
        earlier |= old - new if earlier & (new - old) else set()
    for old, new in rewrites:
        later |= new - old if later & (old - new) else set()
    return earlier | later


def _rows(events: Sequence[Event], names: set[str], selected: str) -> Iterator[_Row]:
    # The parallel panel begins with a frame that is no step, and shows only the steps of packing.
    packing = (each for each in events if isinstance(each.step.decision, PackingDecision))
    frames = {each.frame: frame for frame, each in enumerate(packing, 1)}
    touching = (each for each in events if not names.isdisjoint(names_in((*each.step.ops, *each.step.made))))
    for _, of_one_pass in groupby(touching, key=lambda each: each.scheduled.name):
        for event in list(of_one_pass)[-_MOST_PER_PASS:]:
            phase = event.scheduled.definition.phase
            frame = frames.get(event.frame) if phase == "parallel" else event.frame
            link = None if frame is None else {"panel": phase, "frame": frame, "op": selected}
            decision = event.step.decision
            text = (
                step_sentence(decision.record, decision)
                if isinstance(decision, PackingDecision)
                else f"{decision}."
            )
            yield phase, f"{event.pass_name}: {text}", link


def _split_rows(split: Split, number: int, context: Context) -> Iterator[_Row]:
    """A row for each pattern that merges the op's area."""
    name, area, merges = split.graph.ops[number].name, number, []
    for index, step in enumerate(split.steps):
        for change in step.changes:
            if isinstance(change, Merge) and area in (change.area, change.absorbed):
                verb = (
                    f"takes in area {change.absorbed}" if area == change.area else f"joins area {change.area}"
                )
                merges.append((step.pattern, index, f"area {area} {verb}"))
                area = change.area
    cluster = context.fusion.cluster_numbers[split.name]
    if unexplained := context.fusion.real_run.unexplained(split):
        yield "split", f"Recorded: {unexplained}.", context.step_link(split.name, op=name)
    elif not merges:
        yield "split", f"No pattern merges it in cluster {cluster}.", context.step_link(split.name, op=name)
    for pattern, group in groupby(merges, key=lambda merge: merge[0]):
        (_, index, text), *rest = group
        more = f", and {counted(len(rest), 'more merge')}" if rest else ""
        yield "split", f"{pattern}: {text}{more}.", context.step_link(split.name, index + 1, name)


def _ending(names: set[str], fusion: Fusion) -> Iterator[_Row]:
    has_kernel = False
    for kernel in fusion.kernels:
        if held := [op.name for op in kernel.body.ops if op.name in names]:
            has_kernel, types = True, op_types(kernel.body, range(len(kernel.body.ops)))
            yield "kernel", f"Kernel {kernel.short_name}: {types}.", {"panel": "kernels", "op": held[-1]}
    if not has_kernel:
        yield "kernel", "It is in no kernel.", None
