"""The flag changes that could bring an op into the clusters."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar

from explorer.fusion.cluster.eligibility import CLUSTER, EXPANDER, Eligibility
from explorer.fusion.cluster.op_lists import OpList
from explorer.fusion.cluster.refusals import ListName
from explorer.fusion.flags import DEFAULTS, FlagValue
from explorer.fusion.reason import Reason, listed
from explorer.fusion.settings import Settings
from explorer.graph import Graph, Op

_IN_RECIPES = frozenset({"Assign", "BroadcastTo", "Div", "Greater", "GreaterEqual"})
"""Ops that the default recipes hand to the code generator though its cluster list may lack them."""

Changes = Mapping[str, FlagValue | None]
"""The new value of each flag; None or an empty list removes it."""


@dataclass(frozen=True, slots=True)
class ForcedOp(Reason):
    code: ClassVar[str] = "forced-op"
    op_types: tuple[str, ...]
    generator: str
    device: str

    def __str__(self) -> str:
        return (
            f"MindSpore does not hand {listed(list(self.op_types))} to {self.generator} on {self.device} "
            "by itself, so code generation may fail"
        )


@dataclass(frozen=True)
class Admission:
    """A change after which the op passes every test of one stage. Only a run tells whether it then fuses."""

    list: ListName
    changes: Changes
    settings: Settings
    """The run's settings with the changes applied."""
    warning: ForcedOp | None


def admissions(op: Op, graph: Graph, settings: Settings) -> tuple[Admission, ...]:
    """Lists the flag changes that admit a plain op: the safest first, then those with the fewest flags."""
    rules = Eligibility(graph, settings)
    supported = rules.cluster_list.levels.keys()
    found = []
    for op_list in (rules.expand_list, rules.cluster_list):
        for listing in _listings(op, op_list):
            changes = {**_switching_on(settings), **listing}
            changed = settings
            for flag, value in changes.items():
                changed = changed.with_flag(flag, value)
            handed = _handed_over(op, op_list.name, Eligibility(graph, changed)) if changes else None
            if handed is not None:
                usual = _IN_RECIPES if op_list.name == "expand" else frozenset()
                risky = () if op.type in op_list.levels else tuple(sorted(handed - supported - usual))
                warning = ForcedOp(risky, settings.generator, settings.target.device) if risky else None
                found.append(Admission(op_list.name, changes, changed, warning))
    return tuple(sorted(found, key=lambda each: (each.warning is not None, len(each.changes))))


def _handed_over(op: Op, stage: ListName, rules: Eligibility) -> set[str] | None:
    """The op types that the code generator would get, or None if the stage still refuses."""
    if stage == "cluster":
        return None if rules.cluster_refusal(op) else {op.type}
    parts = rules.expand(op)
    return {part.type for part in parts} if isinstance(parts, tuple) else None


def _listings(op: Op, op_list: OpList) -> Iterator[Changes]:
    kind = op_list.name
    if op.type in op_list.types:
        yield {}
    elif op_list.only:
        yield {f"enable_{kind}_ops_only": (*op_list.only, op.type)}
    else:
        undo: Changes = {}
        if op.type in op_list.disabled:
            undo = {f"disable_{kind}_ops": tuple(name for name in op_list.disabled if name != op.type)}
        level = None if op.type in op_list.opt_in else op_list.levels.get(op.type)
        if op.type in op_list.enabled or (level is not None and level <= op_list.level):
            yield undo
        else:
            yield {**undo, f"enable_{kind}_ops": (*op_list.enabled, op.type)}
            if level is not None:
                yield {**undo, "fusion_ops_level": level}


def _switching_on(settings: Settings) -> Changes:
    changes: dict[str, FlagValue | None] = (
        {"opt_level": DEFAULTS["opt_level"]} if settings["opt_level"] == 0 else {}
    )
    numbers = settings.release.data["passes"]
    needed = {EXPANDER, CLUSTER, numbers[EXPANDER], numbers[CLUSTER]}
    if not needed.isdisjoint(settings["disable_pass"]):
        changes["disable_pass"] = tuple(name for name in settings["disable_pass"] if name not in needed)
    return changes
