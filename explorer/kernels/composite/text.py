"""A program written out as the hashed part of a composite kernel's JSON."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from explorer.kernels.composite.program import Program, Slot
from explorer.kernels.json_text import loads

Json = dict[str, Any]


def describe(program: Program) -> tuple[Json, Mapping[int, str]]:
    """The ops, inputs and outputs with what follows from them, and the name given to each value."""
    slots = (slot for signature, _ in program.ops for slot in (*signature.operands, *signature.results))
    tensors = _Tensors(is_symbolic=any(slot.symbols or min(slot.shape) < 0 for slot in slots))
    ops, stitches = [], []
    for signature, operands in program.ops:
        attrs = loads(signature.attrs)
        values = {attr["name"]: attr["value"] for attr in attrs or ()}
        read = [tensors.read(*each) for each in zip(operands, signature.operands, strict=True)]
        made = [tensors.make(index, slot) for index, slot in enumerate(signature.results)]
        groups = _grouped(read, values.get("dyn_input_sizes"))
        ops.append(
            {
                "attr": attrs,
                "impl_path": "",
                "input_desc": [
                    [{**each, "name": f"input_{index}"} for each in group]
                    for index, group in enumerate(groups)
                ],
                "name": signature.type,
                "output_desc": [{**each, "name": f"output_{index}"} for index, each in enumerate(made)],
            }
        )
        if values.get("stitch") == "common":
            stitches.append([made[0]["tensor_name"]])
    described: Json = {
        "input_desc": [[dict(tensors.known[number])] for number in program.inputs] or None,
        "op_desc": ops,
        "output_desc": [dict(tensors.known[number]) for number in program.outputs],
    }
    if stitches:
        described["buffer_stitch"] = {"stitch_op": stitches}
    if tensors.symbols:
        described["symbol_calc_expr"] = tensors.symbols
    return described, {number: tensor["tensor_name"] for number, tensor in tensors.known.items()}


class _Tensors:
    """Names values as they are met. Every distinct operand uses up an input number, even one made inside."""

    def __init__(self, *, is_symbolic: bool) -> None:
        self.known: dict[int, Json] = {}
        self.symbols: dict[str, str] = {}
        self._is_symbolic = is_symbolic
        self._operands: set[int] = set()
        self._results = 0

    def read(self, number: int, slot: Slot) -> Json:
        if number not in self.known:
            self.known[number] = self._tensor(f"input_{len(self._operands)}", slot)
        self._operands.add(number)
        return self.known[number]

    def make(self, index: int, slot: Slot) -> Json:
        tensor = self.known[self._results] = self._tensor(f"output_{index}_{self._results}", slot)
        self._results += 1
        return tensor

    def _tensor(self, name: str, slot: Slot) -> Json:
        tensor: Json = {
            "data_type": slot.dtype,
            "format": slot.format,
            "shape": list(slot.shape),
            "tensor_name": name,
        }
        if slot.value is not None:
            tensor["value"] = loads(slot.value)
        if self._is_symbolic:
            given = slot.symbols or map(str, slot.shape)
            tensor["symbolic_shape"] = [self._symbol(text) for text in given]
        return tensor

    def _symbol(self, text: str) -> str:
        """An unknown dimension without a name gets one of its own."""
        if text.startswith("-"):
            text = f"s{len(self.symbols)}"
            while text in self.symbols:
                text += "_"
        return text if text.isdecimal() else self.symbols.setdefault(text, text)


def _grouped(operands: list[Json], sizes: Any) -> Iterable[list[Json]]:
    """One list for each input; `dyn_input_sizes` says how many tensors each holds."""
    counts = [size for size in sizes if type(size) is int and size >= 0] if isinstance(sizes, list) else []
    if sum(counts) != len(operands):
        return [[operand] for operand in operands]
    rest = iter(operands)
    return [list(islice(rest, count)) for count in counts]
