"""Finds the ops that a user means."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from explorer.analysis.why.explainer import Explainer, explainer_of
from explorer.fusion.pipeline import Fusion
from explorer.graph import ExplorerError, Frame, Op
from explorer.graph.errors import nearest

_SOURCE_LINE = re.compile(r"(.+):(\d{1,9})")
_SHOWN = 8


class Named(NamedTuple):
    name: str
    ops: tuple[Op, ...]
    """Ops of the run. Several for a source line, or for an op that was expanded."""


def find_op(fusion: Fusion, name: str) -> Named:
    """By full name, by a unique part of it, or by source line. The model's other dumps are searched too."""
    if not isinstance(name, str) or not name.strip():
        raise ExplorerError(
            f"Name an op by its name, a part of it, or a line like model.py:52, not {name!r}."
        )
    explainer, name = explainer_of(fusion), name.strip()
    line = _SOURCE_LINE.fullmatch(name)
    if line and (ops := _on_line(explainer, line[1], int(line[2]))):
        return Named(name, ops)
    tests: tuple[Callable[[str], bool], ...] = (
        name.__eq__,
        lambda full: full.endswith(f"/{name}"),
        lambda full: name in full,
        lambda full: name.lower() in full.lower(),
    )
    for test in tests:
        if found := _by_name(explainer, name, test):
            return found
    raise _no_such_line(explainer, line[1], int(line[2])) if line else _no_such_name(explainer, name)


def _by_name(explainer: Explainer, name: str, test: Callable[[str], bool]) -> Named | None:
    own = [op for op in explainer.placement.places if test(op.name)]
    if len(own) == 1:
        return Named(explainer.placement.label(own[0]), (own[0], *explainer.lineage.copies(own[0])))
    others = list({op.name: op for op in explainer.lineage.other_ops if test(op.name)}.values())
    if len(others) == 1:
        parts = explainer.lineage.follow(others[0], explainer.lineage.other_ops[others[0]])
        if not parts and not own:
            raise ExplorerError(
                f"{others[0].name} is not in this run: the passes before the splitter removed it."
            )
        if set(own) <= set(parts):
            return Named(others[0].short_name, parts)
    if matches := [explainer.placement.cite(op) for op in own[:_SHOWN]] or [
        op.name for op in others[:_SHOWN]
    ]:
        count = len(own or others)
        more = f" and {count - _SHOWN:,} more" if count > _SHOWN else ""
        raise ExplorerError(f"{name!r} fits {count:,} ops: {', '.join(matches)}{more}. Name one of them.")
    return None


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
    return ExplorerError(f"No op comes from {file}:{line}. {hint}")


def _no_such_name(explainer: Explainer, name: str) -> ExplorerError:
    placement = explainer.placement
    labels: dict[str, str] = {op.short_name: op.name for op in explainer.lineage.other_ops}
    labels |= {op.short_name: placement.label(op) for op in placement.inputs}
    close = [labels[each] for each in nearest(name.rpartition("/")[2], labels, 5)]
    examples = [placement.label(op) for op in list(placement.inputs)[:3]]
    hint = f"Nearest: {', '.join(close)}" if close else f"Names look like: {', '.join(examples)}"
    return ExplorerError(f"No op is named {name!r}. {hint}.")
