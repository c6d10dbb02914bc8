"""The JSON file that MindSpore writes for a composite kernel or a pack of them, with its name."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from explorer.fusion.forms import Forms
from explorer.fusion.kernel import Kernel
from explorer.fusion.parallel.record import ParallelFusion
from explorer.fusion.parallel.search import Window
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import Reason
from explorer.graph import Graph
from explorer.kernels.composite.digits import with_digits
from explorer.kernels.composite.doubts import doubts_on_op, doubts_on_run
from explorer.kernels.composite.machine import recorded_machine, target_info
from explorer.kernels.composite.names import STEM_LIMIT, composite_hash, hash_in, io_bytes, kernel_name
from explorer.kernels.composite.program import Lowered, ProgramBuilder, lower
from explorer.kernels.composite.text import Description, describe, listing
from explorer.kernels.json_text import dumps, loads, std_hash

_VERSION = 2
_OLDER_DIALECTS = ((2, False), (1, True), (1, False))
"""The JSON layouts of earlier releases: each one's `version`, and whether ops have a `ptr_address`."""


@dataclass(frozen=True, eq=False)
class CompositeJson:
    name: str
    hash: int
    json: Mapping[str, Any] = field(repr=False)
    positions: Mapping[str, int] = field(repr=False)
    """Each op's index in `op_desc`, by name. Repeated ops share one; a TupleGetItem has none."""
    doubts: tuple[Reason, ...] = ()
    """The reasons why MindSpore may give this kernel another name than ours."""

    @cached_property
    def text(self) -> str:
        """The content of `<name>.info`."""
        return dumps(self.json) + "\n"

    @property
    def input_bytes(self) -> tuple[int | None, ...]:
        """The size of each input, or None where a dimension is unknown."""
        return io_bytes(self.json)[0]

    @property
    def output_bytes(self) -> tuple[int | None, ...]:
        return io_bytes(self.json)[1]


def composite_json(kernel: Kernel, fusion: Fusion) -> CompositeJson:
    def written(body: Graph) -> CompositeJson:
        lowered = lower(body, kernel.annotations)
        return _write(lowered, _describe(lowered, fusion), kernel.label, fusion)

    own_hash = hash_in(kernel.split.name) if kernel.is_whole_cluster else None
    as_read = own_hash and _as_read(written(kernel.body), own_hash, kernel.label)
    return as_read or written(fusion.final_body(kernel))


def composite_names(fusion: Fusion) -> Iterator[str | None]:
    """Yields the name of each kernel without writing its JSON, or None if its shapes are not known."""
    forms, hashes = Forms(), dict[int, int]()
    for kernel in fusion.kernels:
        if kernel.body.is_outline:
            yield None
        elif kernel.annotations or (kernel.is_whole_cluster and hash_in(kernel.split.name)):
            yield composite_json(kernel, fusion).name
        else:
            body = fusion.final_body(kernel)
            if (form := forms.of(body)) not in hashes:
                hashes[form] = _hash(_describe(lower(body), fusion))
            yield kernel_name(kernel.label, hashes[form])


def kernel_identity(kernel: Kernel) -> Hashable:
    """Returns a cheap key that is equal for two kernels of one target exactly when their hashes are."""
    if kernel.body.is_outline:  # all that is known of it
        return kernel.label, tuple(tensor.type_text for tensor in (*kernel.body.inputs, *kernel.body.outputs))
    return lower(kernel.body, kernel.annotations).program


def distinct_kernels(fusion: Fusion) -> int:
    """How many files MindSpore would write for the composite areas."""
    return len(set(map(kernel_identity, fusion.kernels)))


def parallel_json(window: Window, parallel: ParallelFusion, fusion: Fusion) -> CompositeJson:
    """Writes the JSON of one pack of `parallel.packed`, as a single kernel."""
    members = [parallel.kernels[node] for node in window.members]
    *others, last = bodies = [fusion.final_body(member) for member in members]
    fusion_type = window.estimate.fusion_type
    carriers = [op for op in last.ops if not set(op.outputs).isdisjoint(last.outputs[:1])]
    builder = ProgramBuilder()
    outputs = [builder.add(body) for body in others]
    outputs.append(builder.add(last, {op.name: {"parallel_fusion_type": fusion_type} for op in carriers}))
    inputs = [tensor for body in bodies for tensor in body.inputs]
    lowered = builder.finish(inputs, [number for part in outputs for number in part])
    described = _describe(lowered, fusion)
    packing = {
        "core_num": list(window.estimate.blocks),
        "fusion_type": fusion_type,
        "sub_graph": [[described.names[number] for number in part] for part in outputs],
        "type_info": [],
    }
    described.parts["parallel_fusion"] = dumps(packing)
    return _write(lowered, described, "_".join([*(member.label for member in members), "parallel"]), fusion)


def composite_files(fusion: Fusion, parallel: ParallelFusion) -> list[CompositeJson]:
    """Gives the JSON of each distinct kernel. A packed kernel appears only inside its pack."""
    alone: dict[Hashable, Kernel] = {}
    for node, kernel in parallel.kernels.items():
        if node in parallel.left_out:
            alone.setdefault(lower(fusion.final_body(kernel), kernel.annotations).program, kernel)
    packs: dict[int, CompositeJson] = {}
    for window in parallel.packed:
        written = parallel_json(window, parallel, fusion)
        packs.setdefault(written.hash, written)
    return [*(composite_json(kernel, fusion) for kernel in alone.values()), *packs.values()]


def _describe(lowered: Lowered, fusion: Fusion) -> Description:
    """Writes out a lowered kernel, with the fields that the run's target and flags add to it."""
    settings, constants = fusion.settings, fusion.model.constants
    shrinks = settings["kernel_generator"] != "DVM" and not settings["enable_dynamic_shape_fusion"]
    restore = partial(with_digits, constants) if constants else str
    described = describe(lowered.program, restore, shrinks_assigns=shrinks)
    described.parts.update(process=dumps(settings.target.process), version=str(_VERSION))
    if machine := target_info(settings, recorded_machine(fusion)):
        described.parts["target_info"] = dumps(machine)
    return described


def _hash(described: Description) -> int:
    # MindSpore cuts the addresses out of the text, which leaves their commas behind.
    parts = described.parts | {"op_desc": listing(f"{op},}}" for op in described.ops)}
    return std_hash("{" + ",".join(f'"{key}":{parts[key]}' for key in sorted(parts)) + "}")


def _write(lowered: Lowered, described: Description, label: str, fusion: Fusion) -> CompositeJson:
    positions = {op.name: position for position, op in enumerate(lowered.ops)}
    positions |= {repeat.name: positions[first.name] for repeat, first in lowered.repeats.items()}
    # A quote would end an address early when it is cut out of the hashed text.
    addresses = (op.name.replace('"', "'") + f"_{position}" for position, op in enumerate(lowered.ops))
    ops = zip(loads(listing(f"{op}}}" for op in described.ops)), addresses, strict=True)
    number = _hash(described)
    whole: dict[str, Any] = {key: loads(text) for key, text in described.parts.items()} | {
        "composite": True,
        "composite_graph": label[:STEM_LIMIT],
        "id": 0,
        "op": kernel_name(label, number),
        "op_desc": [op | {"ptr_address": address} for op, address in ops],
        "platform": fusion.settings["kernel_generator"],
    }
    if len(label) > STEM_LIMIT:
        whole["op_full_name"] = f"Fused_{label}"
    doubts = [*doubts_on_run(fusion, knows_machine=bool(recorded_machine(fusion)))]
    doubts += (doubt for op in lowered.ops for doubt in doubts_on_op(op, fusion.model))
    return CompositeJson(
        whole["op"], number, dict(sorted(whole.items())), positions, tuple(dict.fromkeys(doubts))
    )


def _named(whole: dict[str, Any], label: str, positions: Mapping[str, int]) -> CompositeJson:
    number = composite_hash(whole)
    name = kernel_name(label, number)
    return CompositeJson(name, number, dict(sorted((whole | {"op": name}).items())), positions)


def _as_read(written: CompositeJson, own_hash: int, label: str) -> CompositeJson | None:
    """Rewrites a kernel that was read from a file in the JSON layout that gives the file's own hash."""
    if written.hash == own_hash:
        return replace(written, doubts=())
    ops = written.json["op_desc"]
    bare = [{key: value for key, value in op.items() if key != "ptr_address"} for op in ops]
    for version, has_addresses in _OLDER_DIALECTS:
        changes = {"version": version, "op_desc": ops if has_addresses else bare}
        if (older := _named({**written.json, **changes}, label, written.positions)).hash == own_hash:
            return older
    return None
