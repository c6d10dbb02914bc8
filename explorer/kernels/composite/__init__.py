"""The JSON file that MindSpore writes for a composite kernel or a pack of them, with its name."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from explorer.fusion.kernel import Kernel
from explorer.fusion.parallel.record import ParallelFusion
from explorer.fusion.parallel.search import Window
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import Reason
from explorer.graph import Graph
from explorer.kernels.composite.digits import by_print
from explorer.kernels.composite.doubts import doubts_on_op, doubts_on_run
from explorer.kernels.composite.machine import recorded_machine, target_info
from explorer.kernels.composite.names import STEM_LIMIT, composite_hash, hash_in, io_bytes, kernel_name
from explorer.kernels.composite.program import Lowered, ProgramBuilder, lower
from explorer.kernels.composite.text import Json, describe
from explorer.kernels.json_text import dumps

_VERSION = 2
_OLDER_DIALECTS = ((2, False), (1, True), (1, False))
"""The `version`, and whether ops have a `ptr_address`, of earlier releases that hash as today's do."""


@dataclass(frozen=True, eq=False)
class CompositeJson:
    name: str
    hash: int
    json: Mapping[str, Any] = field(repr=False)
    positions: Mapping[str, int] = field(repr=False)
    """Each op's index in `op_desc`, by name. Repeated ops share one; a TupleGetItem has none."""
    doubts: tuple[Reason, ...] = ()
    """Why MindSpore's name for this kernel may be another."""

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
    def written(body: Graph) -> CompositeJson:
        lowered = lower(body, kernel.annotations)
        return _write(lowered, describe(lowered.program)[0], kernel.label, fusion)

    own_hash = hash_in(kernel.split.name) if kernel.is_whole_cluster else None
    as_read = own_hash and _as_read(written(kernel.body), own_hash, kernel.label)
    return as_read or written(fusion.final_body(kernel))


def kernel_identity(kernel: Kernel) -> Hashable:
    """Equal for two kernels of one target exactly when their hashes are, and far cheaper than the hash."""
    if kernel.body.is_outline:  # all that is known of it
        return kernel.label, tuple(tensor.type_text for tensor in (*kernel.body.inputs, *kernel.body.outputs))
    return lower(kernel.body, kernel.annotations).program


def distinct_kernels(fusion: Fusion) -> int:
    """How many files MindSpore would write for the composite areas."""
    return len(set(map(kernel_identity, fusion.kernels)))


def parallel_json(window: Window, parallel: ParallelFusion, fusion: Fusion) -> CompositeJson:
    """One of `parallel.packed` as a single kernel."""
    members = [parallel.kernels[node] for node in window.members]
    *others, last = bodies = [fusion.final_body(member) for member in members]
    fusion_type = window.estimate.fusion_type
    carriers = [op for op in last.ops if not set(op.outputs).isdisjoint(last.outputs[:1])]
    builder = ProgramBuilder()
    outputs = [builder.add(body) for body in others]
    outputs.append(builder.add(last, {op.name: {"parallel_fusion_type": fusion_type} for op in carriers}))
    inputs = [tensor for body in bodies for tensor in body.inputs]
    lowered = builder.finish(inputs, [number for part in outputs for number in part])
    described, names = describe(lowered.program)
    described["parallel_fusion"] = {
        "core_num": list(window.estimate.blocks),
        "fusion_type": fusion_type,
        "sub_graph": [[names[number] for number in part] for part in outputs],
        "type_info": [],
    }
    return _write(lowered, described, "_".join([*(member.label for member in members), "parallel"]), fusion)


def composite_files(fusion: Fusion, parallel: ParallelFusion) -> list[CompositeJson]:
    """One for each distinct kernel. Those that were packed appear only in their pack."""
    alone: dict[Hashable, Kernel] = {}
    for node, kernel in parallel.kernels.items():
        if node in parallel.left_out:
            alone.setdefault(lower(fusion.final_body(kernel), kernel.annotations).program, kernel)
    packs: dict[int, CompositeJson] = {}
    for window in parallel.packed:
        written = parallel_json(window, parallel, fusion)
        packs.setdefault(written.hash, written)
    return [*(composite_json(kernel, fusion) for kernel in alone.values()), *packs.values()]


def _write(lowered: Lowered, described: Json, label: str, fusion: Fusion) -> CompositeJson:
    """Complete the description of a program with the run's target, and name it."""
    settings, recorded = fusion.settings, recorded_machine(fusion)
    if settings["kernel_generator"] != "DVM" and not settings["enable_dynamic_shape_fusion"]:
        _shrink_fake_outputs(described)
    if fusion.model.constants:
        _restore_digits(described, by_print(fusion.model.constants))
    positions = {op.name: position for position, op in enumerate(lowered.ops)}
    positions |= {repeat.name: positions[first.name] for repeat, first in lowered.repeats.items()}
    # A quote would end an address early when it is cut out of the hashed text.
    addresses = (op.name.replace('"', "'") + f"_{position}" for position, op in enumerate(lowered.ops))
    ops = zip(described["op_desc"], addresses, strict=True)
    whole = described | {
        "composite": True,
        "composite_graph": label[:STEM_LIMIT],
        "id": 0,
        "op_desc": [op | {"ptr_address": address} for op, address in ops],
        "platform": settings["kernel_generator"],
        "process": settings.target.process,
        "version": _VERSION,
    }
    if machine := target_info(settings, recorded):
        whole["target_info"] = dict(machine)
    if len(label) > STEM_LIMIT:
        whole["op_full_name"] = f"Fused_{label}"
    doubts = [*doubts_on_run(fusion, knows_machine=bool(recorded))]
    doubts += (doubt for op in lowered.ops for doubt in doubts_on_op(op, fusion.model))
    return replace(_named(whole, label, positions), doubts=tuple(dict.fromkeys(doubts)))


def _shrink_fake_outputs(described: Json) -> None:
    """An Assign writes in place. Where it is one of several outputs, MindSpore gives it one element."""
    outputs = {tensor["tensor_name"]: tensor for tensor in described["output_desc"]}
    for op in described["op_desc"] if len(outputs) > 1 else ():
        result = op["output_desc"][0]
        if op["name"] == "Assign" and result["tensor_name"] in outputs:
            result["shape"] = outputs[result["tensor_name"]]["shape"] = [1]


def _restore_digits(described: Json, exact: Mapping[float, float]) -> None:
    def restored(value: Any) -> Any:
        return exact.get(value, value) if isinstance(value, float) else value

    for op in described["op_desc"]:
        for entry in (*(op["attr"] or ()), *(tensor for group in op["input_desc"] for tensor in group)):
            if (value := entry.get("value")) is not None:
                entry["value"] = list(map(restored, value)) if isinstance(value, list) else restored(value)


def _named(whole: Json, label: str, positions: Mapping[str, int]) -> CompositeJson:
    number = composite_hash(whole)
    name = kernel_name(label, number)
    return CompositeJson(name, number, dict(sorted((whole | {"op": name}).items())), positions)


def _as_read(written: CompositeJson, own_hash: int, label: str) -> CompositeJson | None:
    """A kernel that came from a file, in the dialect that gives its hash back. That leaves no doubt."""
    if written.hash == own_hash:
        return replace(written, doubts=())
    ops = written.json["op_desc"]
    bare = [{key: value for key, value in op.items() if key != "ptr_address"} for op in ops]
    for version, has_addresses in _OLDER_DIALECTS:
        changes = {"version": version, "op_desc": ops if has_addresses else bare}
        if (older := _named({**written.json, **changes}, label, written.positions)).hash == own_hash:
            return older
    return None
