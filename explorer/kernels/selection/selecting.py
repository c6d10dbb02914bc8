"""Kernel selection over a model, and the device info that it gives to parameters."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from explorer.fusion.reason import Reason, counted
from explorer.graph import DEFAULT_FORMAT, MONAD, ExplorerError, Model, Op, Tensor
from explorer.graph.graph import PLUMBING
from explorer.graph.naming import labeller
from explorer.kernels.selection.casts import CastFix, suggest_casts
from explorer.kernels.selection.matching import Attempt, Request, data_inputs, match
from explorer.kernels.selection.reasons import FULL_HALF_CAPABILITY, Failure
from explorer.kernels.selection.registries import Row, tables_version
from explorer.kernels.unfused import unfused_graphs, unfused_notes

_OVERWRITES_WEIGHTS = "ApplyMomentum"


@dataclass(frozen=True, slots=True)
class OpSelection:
    op: Op
    request: Request
    attempts: tuple[Attempt, ...]
    """The rows that were tried, in order."""
    failure: Failure | None
    warning: Reason | None
    fix: CastFix | None
    name: str
    """The shortest ending of the op's name that is unique in the model."""

    @property
    def row(self) -> Row | None:
        return None if self.failure else self.attempts[-1].row

    @property
    def kind(self) -> Literal["native", "AKG", "none"]:
        return self.row.registry if self.row else "none"

    @property
    def dtypes(self) -> str:
        return str(Row("native", self.request.inputs, self.request.outputs))

    def __str__(self) -> str:
        renamed = "" if self.request.op == self.op.type else f" (registered as {self.request.op})"
        name = self.name + renamed
        if self.failure:
            return f"{name} gets no kernel: {self.failure}." + (
                f" To mend it, {self.fix}." if self.fix else ""
            )
        text = f"{name} gets the {self.kind} kernel for {self.row}"
        if self.kind == "AKG":
            is_second_choice = self.attempts[0].row.registry == "native"
            text += ", since no native row matches" if is_second_choice else ", since it has no native one"
        return f"{text}; {self.warning}." if self.warning else f"{text}."


class DeviceInfo(NamedTuple):
    """How a parameter is laid out on the device."""

    dtype: str | None
    """The dtype on the device, or None for a weight that no selected kernel reads."""
    format: str
    decided_by: Op | None
    rule: Literal["unread", "last reader", "first reader", "ApplyMomentum"]
    """Which reader decided: the last for an input; for a weight the first, or an ApplyMomentum."""


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    ops: tuple[OpSelection, ...]
    """In execution order. MindSpore stops at the first failure; we go on, to show them all."""
    parameters: Mapping[Tensor, DeviceInfo]
    notes: list[str]

    @property
    def failures(self) -> list[OpSelection]:
        return [each for each in self.ops if each.failure]

    def __str__(self) -> str:
        if not self.ops:
            return "The model has no op that needs a kernel."
        kinds = Counter(each.kind for each in self.ops)
        return (
            f"Of {counted(len(self.ops), 'op')}, a native kernel is found for {kinds['native']:,}, "
            f"an AKG kernel for {kinds['AKG']:,}, and no kernel for {kinds['none']:,}."
        )


def select_kernels(model: Model, compute_capability: int = FULL_HALF_CAPABILITY) -> Selection:
    """Select for every op of the unfused model. The capability is the GPU's major number."""
    if type(compute_capability) is not int or compute_capability < 1:
        raise ExplorerError(
            f"The compute capability is a major number such as 7, not {compute_capability!r}."
        )
    graphs = unfused_graphs(model)
    ops = [op for graph in graphs for op in graph.ops]
    label = labeller(ops)
    selections = tuple(_select(op, label(op), compute_capability) for op in ops if op.type not in PLUMBING)
    loaded = {op.output: op.inputs[0] for op in ops if op.type == "Load" and op.inputs}
    parameters = _device_info((tensor for graph in graphs for tensor in graph.inputs), selections, loaded)
    age = f"The tables are those of MindSpore {tables_version()}. Later releases have far more kernels."
    return Selection(selections, parameters, [age, *unfused_notes(model)])


def _select(op: Op, name: str, capability: int) -> OpSelection:
    request = Request.of(op)
    attempts, failure, warning = match(request, capability)
    fix = suggest_casts(request, capability) if failure else None
    return OpSelection(op, request, attempts, failure, warning, fix, name)


def _device_info(
    parameters: Iterable[Tensor], selections: Iterable[OpSelection], loaded: Mapping[Tensor, Tensor]
) -> dict[Tensor, DeviceInfo]:
    """Works out each parameter's dtype and format. Reading a Load counts as reading its weight."""
    known = {
        tensor: DeviceInfo(None if tensor.is_weight else tensor.dtype, DEFAULT_FORMAT, None, "unread")
        for tensor in parameters
        if tensor.dtype != MONAD
    }
    for selection in (each for each in selections if not each.failure):
        for operand in data_inputs(selection.op):
            if (parameter := loaded.get(operand, operand)) not in known:
                continue
            if not parameter.is_weight:
                known[parameter] = DeviceInfo(parameter.dtype, DEFAULT_FORMAT, selection.op, "last reader")
            elif known[parameter].dtype is None:
                known[parameter] = DeviceInfo(operand.dtype, DEFAULT_FORMAT, selection.op, "first reader")
            elif selection.request.op == _OVERWRITES_WEIGHTS:
                known[parameter] = DeviceInfo(operand.dtype, DEFAULT_FORMAT, selection.op, "ApplyMomentum")
    return known
