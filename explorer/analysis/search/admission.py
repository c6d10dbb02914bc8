"""The edits that could bring one op into the clusters."""

from collections.abc import Iterator
from typing import NamedTuple

from explorer.analysis.search.edits import Admit, Edit, SetFlag, SwitchPass, edited
from explorer.fusion.cluster.eligibility import CLUSTER, EXPANDER, Eligibility
from explorer.fusion.cluster.op_lists import OpList
from explorer.fusion.cluster.refusals import ListName
from explorer.fusion.settings import Settings
from explorer.graph import Graph, Op

_IN_RECIPES = frozenset({"Assign", "BroadcastTo", "Div", "Greater", "GreaterEqual"})
"""Ops that the default recipes hand to the code generator though its cluster list may lack them."""


class Admission(NamedTuple):
    """Settings under which the op passes every test of one stage. Only a trial tells if it then fuses."""

    stage: ListName
    settings: Settings
    unusual: tuple[str, ...]
    """The op types that the code generator would get, and that MindSpore never hands it by itself."""


def admissions(op: Op, graph: Graph, settings: Settings) -> list[Admission]:
    """Returns the ways to admit a plain op. Those that hand the generator nothing unusual come first."""
    rules, found = Eligibility(graph, settings), []
    for op_list in (rules.expand_list, rules.cluster_list):
        usual = rules.cluster_list.levels.keys() | (_IN_RECIPES if op_list.name == "expand" else ())
        for listing in _listings(op.type, op_list):
            changed = edited(settings, (*_switching_on(settings), *listing))
            if changed != settings and (
                handed := _handed_over(op, op_list.name, Eligibility(graph, changed))
            ):
                unusual = () if op.type in op_list.levels else tuple(sorted(handed - usual))
                found.append(Admission(op_list.name, changed, unusual))
    return sorted(found, key=lambda each: (bool(each.unusual), len(each.settings.flags.given)))


def _handed_over(op: Op, stage: ListName, rules: Eligibility) -> set[str]:
    """Returns the op types that the code generator would get: none, if the stage still refuses the op."""
    if stage == "cluster":
        return set() if rules.cluster_refusal(op) else {op.type}
    parts = rules.expand(op)
    return {part.type for part in parts} if isinstance(parts, tuple) else set()


def _listings(op_type: str, op_list: OpList) -> Iterator[list[Edit]]:
    """An op gets onto a list by its name, or by a `--fusion_ops_level` that includes it."""
    admit, level = Admit(op_type, op_list.name), op_list.levels.get(op_type, 0)
    yield [admit]
    if level > op_list.level and not op_list.only and op_type not in (*op_list.types, *op_list.opt_in):
        yield [SetFlag("fusion_ops_level", level), admit]


def _switching_on(settings: Settings) -> Iterator[Edit]:
    if settings["opt_level"] == 0:
        yield SetFlag("opt_level", None)
    numbers = settings.release.data["passes"]
    needed = {EXPANDER, CLUSTER, numbers[EXPANDER], numbers[CLUSTER]}
    yield from (SwitchPass(name, on=True) for name in settings["disable_pass"] if name in needed)
