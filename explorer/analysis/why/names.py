"""Finds the ops that a user means."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

from explorer.analysis.causes.explainer import Explainer, explainer_of
from explorer.analysis.causes.placement import cited
from explorer.analysis.why.kernel_names import find_kernels, is_kernel_name, kernel_title
from explorer.fusion.pipeline import Fusion
from explorer.graph import ExplorerError, Frame, Op
from explorer.graph.errors import nearest
from explorer.graph.graph import PLUMBING, TRUE_LINES
from explorer.graph.naming import Rule, ambiguous, choices, labeller, shortest_ending, typed_name

_SOURCE_LINE = re.compile(r"(.+):(\d{1,9})")
_SHOWN = 8
_BACKWARD = "Gradients/"


class Named(NamedTuple):
    name: str
    ops: tuple[Op, ...]
    """Ops of the run. Several for a source line, a Cell, or an op that was expanded."""
    kind: Literal["op", "line", "Cell", "kernel"] = "op"
    written: Op | None = None
    """The op of an earlier dump that was named, if it was one."""

    def follow(self, own: Explainer, run: Explainer) -> set[Op]:
        """Its ops in another run of the model."""
        if self.written and self.written in run.lineage.other_ops:
            return set(run.lineage.heirs(self.written))
        return {part for op in self.ops for part in run.follow(own, op)}


def find_op(fusion: Fusion, name: str) -> Named:
    """The one thing that the name means."""
    explainer, found = explainer_of(fusion), find_ops(fusion, name)
    if not found:
        line = _SOURCE_LINE.fullmatch(name := name.strip())
        raise _no_such_line(explainer, line[1], int(line[2])) if line else _no_such_name(explainer, name)
    if len(found) > 1:  # a part of only one op's name means that op, even if others are of that type too
        spelt = [op for op in explainer.placement.places if name.strip().lower() in op.name.lower()]
        found = [each for each in found if len(spelt) == 1 and spelt[0] in each.ops] or found
    if len(found) > 1:
        raise ambiguous(name, found, lambda each: cited(each.name, *each.ops[:1]), found[0].kind)
    if not found[0].ops:
        raise ExplorerError(f"{found[0].name} is not in this run: the passes before the splitter removed it.")
    return found[0]


def find_ops(fusion: Fusion, name: str) -> list[Named]:
    """All that fits the name equally well: a source line, or ops or Cells of any of the model's dumps."""
    explainer, name = explainer_of(fusion), typed_name(name)
    line = _SOURCE_LINE.fullmatch(name)
    if line and (ops := _on_line(explainer, line[1], int(line[2]))):
        return [Named(name, ops, "line")]
    if (kernels := find_kernels(fusion, name)) and not any(
        op.name == name for op in explainer.placement.places
    ):
        computing = (tuple(op for op in each.body.ops if op.type not in PLUMBING) for each in kernels)
        return [
            Named(kernel_title(fusion, each), ops, "kernel")
            for each, ops in zip(kernels, computing, strict=True)
        ]
    return choices(name, lambda rule: _SEARCHES[rule.kind](explainer, rule))


def _by_name(explainer: Explainer, rule: Rule) -> list[Named]:
    label, lineage = explainer.placement.label, explainer.lineage
    own = [op for op in explainer.placement.places if rule.fits(op)]
    if len(own) == 1:
        return [Named(label(own[0]), (own[0], *lineage.copies(own[0])))]
    others = list({op.name: op for op in lineage.other_ops if rule.fits(op)}.values())
    if len(others) == 1 and set(own) <= set(parts := lineage.heirs(others[0])):
        return [Named(others[0].short_name, parts, written=others[0])]
    return [Named(label(op), (op,)) for op in own] or [Named(op.name, lineage.heirs(op)) for op in others]


def _by_type(explainer: Explainer, rule: Rule) -> list[Named]:
    """The ops as they were written: each that was expanded is one choice."""
    placement, lineage = explainer.placement, explainer.lineage
    written = [op for op in lineage.written_ops if rule.fits(op)]
    own, label = (
        [op for op in placement.places if rule.fits(op)],
        labeller(lineage.written_ops if written else ()),
    )
    if len(written) == 1 and (ops := tuple(dict.fromkeys((*lineage.heirs(written[0]), *own)))):
        return [Named(label(written[0]), ops, written=written[0])]
    found = [
        Named(placement.label(ops[0]) if ops[0].type == op.type and len(ops) == 1 else label(op), ops)
        for op in written
        if (ops := lineage.heirs(op))
    ]
    if written and len(found) == len(written):
        return list({each.ops: each for each in found}.values())
    taken = {op for each in found for op in each.ops}
    rest = [op for op in own if op not in taken]
    return found + [Named(placement.label(ops[-1]), ops) for ops in _expansions(explainer, rest)]


def _expansions(explainer: Explainer, ops: Sequence[Op]) -> list[tuple[Op, ...]]:
    """A part tells only the type that it came from, so those of one line that touch count as one op."""
    groups = {op: [op] for op in ops}
    for op in ops:
        for edge in explainer.placement.inputs.get(op, ()) if "expand_from" in op.node_attrs else ():
            ours, theirs = groups[op], groups.get(edge.producer)
            if theirs and theirs is not ours and (op.stack_is_approximate or edge.producer.stack == op.stack):
                theirs += ours
                groups.update(dict.fromkeys(ours, theirs))
    return [tuple(group) for group in {id(group): group for group in groups.values()}.values()]


def _by_cell(explainer: Explainer, rule: Rule) -> list[Named]:
    """The forward ops, if there are any. Expansion loses scopes, so the earlier dump is asked too."""
    placement, lineage = explainer.placement, explainer.lineage
    cells: dict[str, list[Op]] = {}
    for op in (*placement.inputs, *lineage.written_ops):
        if scope := rule.fits(op):
            ops = [op] if op in placement.places else lineage.heirs(op)
            cells.setdefault(str(scope), []).extend(each for each in ops if each in placement.inputs)
    scopes = [scope for scope, ops in cells.items() if ops]
    scopes = [scope for scope in scopes if not scope.startswith(_BACKWARD)] or scopes
    ending = shortest_ending(scopes)
    return [Named(ending(scope), tuple(dict.fromkeys(cells[scope])), "Cell") for scope in scopes]


_SEARCHES = {"name": _by_name, "type": _by_type, "cell": _by_cell}


def _in_file(frame: Frame, file: str) -> bool:
    return f"/{frame.file}".replace("\\", "/").endswith("/" + file.replace("\\", "/").lstrip("/"))


def _on_line(explainer: Explainer, file: str, line: int) -> tuple[Op, ...]:
    """The ops written on the line; else those that it makes through calls; else those thought to be near."""

    def having(ops: Iterable[Op], frames: Callable[[Op], Sequence[Frame | None]]) -> tuple[Op, ...]:
        return tuple(op for op in ops if any(f and f.line == line and _in_file(f, file) for f in frames(op)))

    sure = [op for op in explainer.placement.inputs if not op.stack_is_approximate]
    return (
        having(sure, lambda op: (op.source,))
        or having(sure, lambda op: op.stack)
        or having(explainer.placement.inputs, lambda op: op.stack)
    )


def _no_such_line(explainer: Explainer, file: str, line: int) -> ExplorerError:
    sources = {source for op in explainer.placement.inputs if (source := op.source)}
    lines = sorted({each.line for each in sources if _in_file(each, file)}, key=lambda n: (abs(n - line), n))
    if lines:
        hint = f"Nearest: {', '.join(f'{file}:{each}' for each in sorted(lines[:4]))}."
    elif sources:
        hint = f"The ops come from: {', '.join(sorted({each.file for each in sources})[:_SHOWN])}."
    else:
        hint = "This input has no source lines, so name the op."
    if any(each.is_uncertain and _in_file(each, file) for each in sources):
        return ExplorerError(
            f"No op is known to come from {file}:{line}, but some lines of that file are uncertain. {hint}",
            notes=[TRUE_LINES],
        )
    return ExplorerError(f"No op comes from {file}:{line}. {hint}")


def _no_such_name(explainer: Explainer, name: str) -> ExplorerError:
    placement, fusion = explainer.placement, explainer.fusion
    if is_kernel_name(name):
        known = {f"GraphKernel_{kernel.label}": kernel for kernel in fusion.kernels}
        close = [kernel_title(fusion, known[each]) for each in nearest(name.rpartition("/")[2], known)]
        hint = f" Nearest: {', '.join(close)}." if close else ""
        return ExplorerError(f"No kernel is named {name!r} under these settings.{hint}")
    labels: dict[str, str] = {op.short_name: op.name for op in explainer.lineage.other_ops}
    labels |= {op.short_name: placement.label(op) for op in placement.inputs}
    close = [labels[each] for each in nearest(name.rpartition("/")[2], labels, 5)]
    examples = [placement.label(op) for op in list(placement.inputs)[:3]]
    hint = f"Nearest: {', '.join(close)}" if close else f"Names look like: {', '.join(examples)}"
    return ExplorerError(f"No op is named {name!r}. {hint}.")
