"""What real back ends did with ops that flags forced on them: which built, and which failed."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from explorer.analysis.search.edits import STAGES, Admit, Edit, SetFlag, edited
from explorer.fusion.cluster.op_lists import OpList
from explorer.fusion.kernel import Kernel
from explorer.fusion.pipeline import Fusion
from explorer.fusion.settings import Settings
from explorer.graph import Graph, Op
from explorer.graph.data import table

_DEFAULT_LISTS: list[Edit] = [
    SetFlag("fusion_ops_level", None),
    *(SetFlag(f"enable_{stage}_ops{only}", None) for stage in STAGES for only in ("", "_only")),
]


def forced_ops(fusion: Fusion) -> dict[Admit, list[Op]]:
    """Returns the ops that are in kernels only because of the flags, under the edit that admits each."""
    settings, default = fusion.settings, edited(fusion.settings, _DEFAULT_LISTS)
    extra = {stage: OpList.of(stage, settings).types - OpList.of(stage, default).types for stage in STAGES}
    forced: dict[Admit, list[Op]] = {}
    for op in (op for kernel in fusion.kernels for op in kernel.body.ops) if any(extra.values()) else ():
        for edit in (Admit(op.node_attrs.get("expand_from", ""), "expand"), Admit(op.type, "cluster")):
            if edit.op_type in extra[edit.stage]:
                forced.setdefault(edit, []).append(op)
    return forced


def hazards_met(fusion: Fusion) -> dict[Admit, str]:
    """Returns each forced op of a run that is known to fail, with how it failed."""
    return {edit: text for edit in forced_ops(fusion) if (text := hazard(edit, fusion.settings))}


def hazard(edit: Admit, settings: Settings) -> str | None:
    """Says how forcing this op has hung or crashed the back end, or changed results. None if it has not."""
    if entry := _entry(table("analysis/search/hazards")["hazard"], edit, settings):
        return f"{edit} has {entry['outcome']} in a real trial ({entry['trial']})"
    if edit.stage == "cluster" and lacks_code(edit.op_type, settings):
        outcome = table("analysis/search/hazards")["generator"][settings.generator]["outcome"]
        return f"{settings.generator} has no code for {edit.op_type}, and ends with {outcome}"
    return None


def lacks_code(op_type: str, settings: Settings) -> bool:
    """Whether the code generator has no code for this op type. An op with a hazard entry is left to that."""
    data = table("analysis/search/hazards")
    generator = data["generator"].get(settings.generator)
    if not generator or settings.target.name not in generator["targets"]:
        return False
    has_code = op_type in generator["ops"] or op_type in OpList.of("cluster", settings).levels
    return not has_code and not _entry(data["hazard"], Admit(op_type, "cluster"), settings)


class Miscompiled(NamedTuple):
    op: Op
    kernel: Kernel
    kind: str
    """Words for ops like it, such as "Transpose of float16"."""


def miscompiled(fusion: Fusion) -> list[Miscompiled]:
    """Returns the fused ops of a kind that the code generator has computed wrongly in real trials."""
    settings = fusion.settings
    entries = [
        entry
        for entry in table("analysis/search/hazards")["miscompiled"]
        if (entry["target"], entry["generator"]) == (settings.target.name, settings.generator)
    ]
    return [
        Miscompiled(op, kernel, entry["kind"].format(dtype=op.output.dtype))
        for entry in (() if fusion.model.is_outline else entries)
        for kernel in fusion.kernels
        for op in kernel.body.ops
        if op.type == entry["op"]
        and op.output.dtype in entry.get("dtypes", [op.output.dtype])
        and all(_TESTS[name](op, kernel.body) for name in entry["when"])
    ]


def _moves_last_axis(op: Op, body: Graph) -> bool:
    order = op.operands[1].value if op.operands[1:] else op.attrs.get("perm")
    return not order or order[-1] not in (-1, len(order) - 1)


def _is_output_and_operand(op: Op, body: Graph) -> bool:
    return op.output in body.outputs and op.output in body.readers


_TESTS = {"moves_last_axis": _moves_last_axis, "is_output_and_operand": _is_output_and_operand}


class Forceable(NamedTuple):
    """The conditions under which the back end has built a forced op."""

    release: str
    dtypes: frozenset[str]

    def covers(self, ops: Iterable[Op]) -> bool:
        tensors = (each for op in ops for each in (*op.operands, *op.outputs) if not each.is_constant)
        return all(tensor.dtype in self.dtypes and not tensor.is_dynamic for tensor in tensors)


def forceable(settings: Settings) -> dict[Admit, Forceable]:
    """Returns the ops that this target's back end has built when they were forced on it."""
    is_usual = settings.generator == settings.target.generator
    return {
        Admit(op_type, entry["stage"]): Forceable(
            entry["release"], frozenset({"bool", *entry["dtypes"].split()})
        )
        for entry in table("analysis/search/forceable")["built"]
        if is_usual and entry["target"] == settings.target.name
        for op_type in entry["ops"].split()
    }


def unproven(fusion: Fusion) -> list[Admit]:
    """Returns the forced ops of a run that the back end is not known to build."""
    built = forceable(fusion.settings)
    return [
        edit for edit, ops in forced_ops(fusion).items() if edit not in built or not built[edit].covers(ops)
    ]


def risk(edit: Edit, settings: Settings) -> str | None:
    """Says why an op that builds and saves launches may still slow the step. None if no reason is known."""
    entries = table("analysis/search/forceable")["risky"]
    entry = _entry(entries, edit, settings) if isinstance(edit, Admit) else None
    return entry["risk"] if entry else None


def _entry(entries: Iterable[Mapping[str, Any]], edit: Admit, settings: Settings) -> Mapping[str, Any] | None:
    fitting = (
        each for each in entries if (each["target"], each["stage"]) == (settings.target.name, edit.stage)
    )
    return next((each for each in fitting if edit.op_type in each["ops"]), None)
