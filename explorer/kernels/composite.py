"""The JSON file that MindSpore writes for a composite kernel, with its name."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from explorer.fusion.assemble import Kernel
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import Reason
from explorer.fusion.settings import Settings
from explorer.graph import Graph, Op
from explorer.graph.graph import PLUMBING
from explorer.kernels.composite_names import STEM_LIMIT, composite_hash, io_bytes, kernel_name
from explorer.kernels.composite_program import Lowered, execution_order, lower
from explorer.kernels.composite_text import Json, describe
from explorer.kernels.composite_values import is_rounded, unrounded
from explorer.kernels.json_text import dumps

_VERSION = 2
_CPU_FEATURES = {"x86_64": ("avx", "sse", "avx512"), "aarch64": ("neon",), "arm": ("neon",)}
"""By architecture. The first of each is the default."""
_CPU_TYPES = ("core-avx2", "skylake-avx512", "core-avx-i", "haswell", "skylake")
_DEFAULT_CPU_TYPES = {"avx": "core-avx2", "avx512": "skylake-avx512"}


@dataclass(frozen=True, slots=True)
class MachineUnknown(Reason):
    code: ClassVar[str] = "machine-unknown"

    def __str__(self) -> str:
        return "the hash covers the machine's description, and the input has none for this target"


@dataclass(frozen=True, slots=True)
class OpsPredicted(Reason):
    code: ClassVar[str] = "ops-predicted"

    def __str__(self) -> str:
        return "the ops come from our own expansion, and MindSpore's may carry other attributes"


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
class SymbolNames(Reason):
    code: ClassVar[str] = "symbol-names"

    def __str__(self) -> str:
        return "MindSpore names unknown dimensions in its own way"


@dataclass(frozen=True, eq=False)
class CompositeJson:
    name: str
    hash: int
    json: Mapping[str, Any] = field(repr=False)
    positions: Mapping[str, int] = field(repr=False)
    """Each op's index in `op_desc`, by name. Repeated ops share one; a TupleGetItem has none."""
    doubts: tuple[Reason, ...] = ()
    """Why MindSpore's name for this kernel may be another."""

    @property
    def is_illustrative(self) -> bool:
        return bool(self.doubts)

    @cached_property
    def text(self) -> str:
        """The content of `<name>.info`."""
        return dumps(self.json) + "\n"

    @property
    def input_bytes(self) -> tuple[int | None, ...]:
        """For each input; None if a dimension is unknown."""
        return io_bytes(self.json)[0]

    @property
    def output_bytes(self) -> tuple[int | None, ...]:
        return io_bytes(self.json)[1]


def composite_json(kernel: Kernel, fusion: Fusion) -> CompositeJson:
    lowered = _lowered(kernel)
    return write(lowered, describe(lowered.program)[0], label_of(kernel), fusion)


def body_json(body: Graph, settings: Settings) -> CompositeJson:
    """The JSON of any graph of plain ops, labelled with the graph's name."""
    lowered = lower(body)
    hashed = _with_target(describe(lowered.program)[0], lowered, settings, None)
    return _finished(hashed, lowered, body.name, settings, (MachineUnknown(),))


def kernel_identity(kernel: Kernel) -> Hashable:
    """Equal for two kernels of one target exactly when their hashes are, and far cheaper than the hash."""
    return _lowered(kernel).program


def distinct_kernels(fusion: Fusion) -> int:
    """How many files MindSpore would write for the composite areas."""
    return len(set(map(kernel_identity, fusion.kernels)))


def label_of(kernel: Kernel) -> str:
    """The splitter labels a kernel before repeated ops are merged, so the label may list more ops."""
    if len(kernel.split.areas) == 1:
        return kernel.body.name
    return "_".join([*(op.type for op in execution_order(kernel.body) if op.type not in PLUMBING), "split"])


def stitch_marks(kernel: Kernel) -> dict[Op, Mapping[str, Any]]:
    return {kernel.split.graph.ops[number]: {"stitch": "common"} for number in kernel.area.stitches}


def write(lowered: Lowered, described: Json, label: str, fusion: Fusion) -> CompositeJson:
    """Complete the description of a program with the run's target, and name it."""
    settings, machine = fusion.settings, _recorded_machine(fusion)
    doubts: list[Reason] = [] if machine else [MachineUnknown()]
    if fusion.fidelity != "exact":
        doubts.append(OpsPredicted())
    if settings.target.device != "CPU":
        doubts.append(LaterPasses(settings.target.device))
    if "symbol_calc_expr" in described:
        doubts.append(SymbolNames())
    rounded = (tensor.value for tensor in lowered.numbers if is_rounded(tensor.value))
    doubts += [RoundedConstant(value) for value in dict.fromkeys(rounded) if unrounded(value) is None]
    return _finished(_with_target(described, lowered, settings, machine), lowered, label, settings, doubts)


def _lowered(kernel: Kernel) -> Lowered:
    return lower(kernel.body, stitch_marks(kernel))


def _recorded_machine(fusion: Fusion) -> Mapping[str, Any] | None:
    """The input's description of its machine, unless the run is for another kind of device."""
    machine = fusion.model.target_info
    if not machine:
        return None
    device = "CPU" if "system" in machine else "GPU" if "compute_capability" in machine else "Ascend"
    return machine if device == fusion.settings.target.device else None


def _with_target(
    described: Json, lowered: Lowered, settings: Settings, machine: Mapping[str, Any] | None
) -> Json:
    for op, position in lowered.positions.items():
        address = op.name.replace('"', "'") + f"_{position}"  # a quote would end it early when it is cut out
        described["op_desc"][position].setdefault("ptr_address", address)
    if settings.target.device == "CPU":
        machine = _cpu_description(settings, machine or {})
    hashed = {**described, "process": settings.target.process, "version": _VERSION}
    return {**hashed, "target_info": dict(machine)} if machine else hashed


def _cpu_description(settings: Settings, recorded: Mapping[str, Any]) -> Mapping[str, Any]:
    """MindSpore takes it from the flags, and only the default architecture from the machine."""
    if recorded and settings.flags.given.keys().isdisjoint(
        {"target_os", "cpu_arch", "cpu_feature", "cpu_type"}
    ):
        return recorded
    arch = next(a for a in (settings["cpu_arch"], str(recorded.get("arch")), "x86_64") if a in _CPU_FEATURES)
    feature = (
        settings["cpu_feature"] if settings["cpu_feature"] in _CPU_FEATURES[arch] else _CPU_FEATURES[arch][0]
    )
    cpu = settings["cpu_type"] if settings["cpu_type"] in _CPU_TYPES else _DEFAULT_CPU_TYPES.get(feature)
    system = "windows" if settings["target_os"] == "windows" else "linux"
    return {"arch": arch, "feature": feature, "system": system} | ({"cpu": cpu} if cpu else {})


def _finished(
    hashed: Json, lowered: Lowered, label: str, settings: Settings, doubts: Sequence[Reason]
) -> CompositeJson:
    number = composite_hash(hashed)
    name = kernel_name(label, number)
    whole = {
        **hashed,
        "composite": True,
        "composite_graph": label[:STEM_LIMIT],
        "id": 0,
        "op": name,
        "platform": settings["kernel_generator"],
    }
    if len(label) > STEM_LIMIT:
        whole["op_full_name"] = f"Fused_{label}"
    positions = {op.name: position for op, position in lowered.positions.items()}
    return CompositeJson(name, number, dict(sorted(whole.items())), positions, tuple(doubts))
