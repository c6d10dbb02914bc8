"""Checks what a learner's graph computes, and which ops a learner's pattern merges."""

from collections.abc import Collection, Iterator, Sequence

from explorer.analysis.cost import is_launched
from explorer.analysis.why import find_op
from explorer.drawing.picture import Picture, draw_step
from explorer.fusion.flags import flag_token
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted, listed
from explorer.fusion.split.trace import Merge, Split
from explorer.graph import ExplorerError, Graph, Op


def other_result(fusion: Fusion, wanted: Graph) -> str | None:
    """Returns a sentence on how the graph fails to compute `wanted` in fused kernels, or None."""
    import numpy as np  # slow to import

    from explorer.graph.evaluate import evaluate, random_inputs

    graph = fusion.model.graphs[0].latest
    shapes = {tensor.name: tensor.shape for tensor in wanted.inputs}
    if stray := next((tensor for tensor in graph.inputs if shapes.get(tensor.name) != tensor.shape), None):
        return f"Use only the inputs that are given: {stray.name} ({stray.type_text}) is not one of them."
    inputs = random_inputs(wanted)
    expected = evaluate(wanted, inputs)
    try:
        results = evaluate(graph, inputs)
    except ExplorerError as error:
        return str(error)
    if len(results) != len(expected):
        return f"Your graph has {counted(len(results), 'output')}, and should have {len(expected)}."
    for ours, theirs in zip(results, expected, strict=True):
        if ours.shape != theirs.shape:
            return f"Your result has the shape {ours.shape}, and should have {theirs.shape}."
        for place in np.argwhere(~np.isclose(ours, theirs, rtol=1e-4, equal_nan=True))[:1].tolist():
            values = f"{ours[*place]:.4g} where {theirs[*place]:.4g} is right"
            return f"Your graph computes something else: on a random input, element {place} is {values}."
    plain = (op for graph in fusion.final_graphs for op in graph.ops if not op.body)
    if op := next((op for op in plain if is_launched(op)), None):
        return f"The result is right, but {op.short_name} now runs outside the kernels, which saves nothing."
    return None


def too_many_changes(fusion: Fusion, most: int | None) -> Iterator[str]:
    """Says so if the reader's flags make more changes than that. A flag that repeats a default makes none."""
    settings, changes = fusion.settings, []
    own = settings.with_flags(fusion.model.flags or "")
    for name, value in settings.flags.given.items():
        if isinstance(value, tuple):
            changes += [f"--{name}={item}" for item in value if item not in own[name]]
        elif value != own[name]:
            changes.append(flag_token(name, value))
    if most is not None and len(changes) > most:
        made = f"That works, but it makes {len(changes)} changes: {listed(changes)}."
        yield f"{made} The goal is at most {counted(most, 'change')}. Try them one at a time."


def other_merges(fusion: Fusion, joins: Sequence[tuple[str, str]]) -> tuple[str, Picture | None] | None:
    """Describes the first wrong merge of the learner's patterns, or else the first that they missed."""
    pending = {pair: [set(find_op(fusion, name).ops) for name in pair] for pair in joins}
    for split, index, visited, taken in own_merges(fusion):
        sides = {*visited}, {*taken}
        fits = (pair for pair, (a, b) in pending.items() for x, y in (sides, sides[::-1]) if a & x and b & y)
        if not (pair := next(fits, None)):
            deed = f"it visits {visited[0].short_name} and takes {taken[0].short_name}"
            text = f"Your pattern goes too far: {deed}."
            return f"{text} Which of your two functions should have said no?", draw_step(split, index)
        del pending[pair]
    for (a, b), ops in pending.items():
        return f"Your pattern does not join {a} and {b}. {_why_idle(fusion, *ops)}", None
    return None


def own_merges(fusion: Fusion) -> Iterator[tuple[Split, int, list[Op], list[Op]]]:
    """Yields each merge of a custom pattern: its split and step, and the ops of the two areas."""
    own = {pattern.name for pattern in fusion.custom}
    for split in fusion.splits:
        for index, step in enumerate(split.steps):
            for change in step.changes if step.pattern in own else ():
                if isinstance(change, Merge):
                    areas = split.before(index).areas
                    other = change.absorbed if change.area == step.area else change.area
                    visited, taken = ([split.graph.ops[n] for n in areas[a].ops] for a in (step.area, other))
                    yield split, index, visited, taken


def _why_idle(fusion: Fusion, a: Collection[Op], b: Collection[Op]) -> str:
    """Tells why the custom patterns did not join two sets of ops that they should have joined."""
    own, said = {pattern.name for pattern in fusion.custom}, []
    for split in fusion.splits:
        for index, step in enumerate(split.steps):
            if step.pattern not in own or step.refusal:
                continue
            ops = {
                n: {split.graph.ops[op] for op in area.ops} for n, area in split.before(index).areas.items()
            }
            for one, other in (a, b), (b, a):
                if not ops[step.area].isdisjoint(one):
                    said.append(next((v for v in step.verdicts if not ops[v.area].isdisjoint(other)), None))
    if not said:
        return "It visits neither of them: look at `visits`."
    if verdict := next(filter(None, said), None):
        return f"It looks at the pair, and refuses: {verdict.refusal or 'they do not fit'}. Look at `takes`."
    return "It visits one of them, but looks the other way: forward is to producers, and backward to users."
