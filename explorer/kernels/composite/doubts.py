"""Why MindSpore's name for a kernel may differ from ours."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import Reason
from explorer.graph import Model, Op
from explorer.kernels.composite.digits import by_print, from_recipe, is_rounded
from explorer.kernels.composite.values import is_lone_item


@dataclass(frozen=True, slots=True)
class MachineUnknown(Reason):
    code: ClassVar[str] = "machine-unknown"

    def __str__(self) -> str:
        return "the hash covers the machine's description, and the input has none for this target"


@dataclass(frozen=True, slots=True)
class OpsPredicted(Reason):
    code: ClassVar[str] = "ops-predicted"

    def __str__(self) -> str:
        return "the ops are not from the splitter's real input, so MindSpore's may carry other attributes"


@dataclass(frozen=True, slots=True)
class LaterPasses(Reason):
    code: ClassVar[str] = "later-passes"
    device: str

    def __str__(self) -> str:
        return f"on {self.device}, passes after the splitter may still rewrite the kernel"


@dataclass(frozen=True, slots=True)
class RoundedConstant(Reason):
    code: ClassVar[str] = "rounded-constant"
    value: float

    def __str__(self) -> str:
        return f"the constant {self.value} may have lost digits, since a dump prints only six"


@dataclass(frozen=True, slots=True)
class LoneItem(Reason):
    code: ClassVar[str] = "lone-item"
    item: int

    def __str__(self) -> str:
        return f"MindSpore may write an axis or a shape as {self.item} or as [{self.item}]"


@dataclass(frozen=True, slots=True)
class SymbolNames(Reason):
    code: ClassVar[str] = "symbol-names"

    def __str__(self) -> str:
        return "MindSpore names unknown dimensions in its own way"


def doubts_on_run(fusion: Fusion, *, knows_machine: bool) -> Iterator[Reason]:
    if not knows_machine:
        yield MachineUnknown()
    if fusion.fidelity != "exact":
        yield OpsPredicted()
    if (device := fusion.settings.target.device) != "CPU":
        yield LaterPasses(device)


def doubts_on_op(op: Op, model: Model) -> Iterator[Reason]:
    """Yields what about this op may change the kernel's hash, such as a constant that a dump rounded."""
    for tensor in op.inputs:
        if tensor.is_dynamic:
            yield SymbolNames()
        elif tensor.is_sequence is None and tensor.dtype == "int64" and is_lone_item(tensor):
            yield LoneItem(tensor.value[0])
        elif tensor.is_constant and not model.is_built:
            values = tensor.value if isinstance(tensor.value, tuple) else (tensor.value,)
            lost = (each for each in values if is_rounded(each, tensor.dtype) and not from_recipe(each, op))
            yield from (RoundedConstant(each) for each in lost if each not in by_print(model.constants))
    for value in () if model.is_built else op.attrs.values():
        if is_rounded(value, "float32") and value not in by_print(model.constants):
            yield RoundedConstant(value)
