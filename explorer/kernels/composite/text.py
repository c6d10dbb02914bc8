"""A program written out as the text of a composite kernel's JSON.

A name needs only the text, and putting that together from the pieces that ops share is far quicker than
building the objects and printing them. Keys are sorted, as MindSpore has them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from itertools import chain, count
from typing import Any, NamedTuple

from explorer.kernels.composite.program import Program, Slot
from explorer.kernels.json_text import dumps, loads


class Description(NamedTuple):
    ops: list[str]
    """The JSON text of each op, without its last key, `ptr_address`, and its closing brace."""
    parts: dict[str, str]
    """The JSON text of the inputs, the outputs and the other fields that follow from the ops, by key."""
    names: Mapping[int, str]
    """The name in the JSON of each value of the program, by its number."""


_Tensor = tuple[str, str]
"""A tensor's JSON text in two halves, between which an op puts its own name for the tensor."""


def describe(program: Program, restore: Callable[[str], str], *, shrinks_assigns: bool) -> Description:
    """Writes a program out as pieces of JSON text.

    `restore` may amend the text of attributes and constants. With `shrinks_assigns`, an Assign that is one of
    several outputs is given one element, since it writes in place.
    """
    templates = {
        each: _template(each.type, restore(each.attrs), len(each.operands), len(each.results))
        for each in {signature for signature, _ in program.ops}
    }
    slots = {slot for signature in templates for slot in (*signature.operands, *signature.results)}
    tensors = _Tensors(restore, is_symbolic=any(slot.symbols or min(slot.shape) < 0 for slot in slots))
    may_shrink = set(program.outputs) if shrinks_assigns and len(set(program.outputs)) > 1 else ()
    ops, stitches, shrunk = [], [], {}
    for signature, operands in program.ops:
        result = tensors.results
        read = list(map(tensors.read, operands, signature.operands))
        made = list(map(tensors.make, count(), signature.results))
        if signature.type == "Assign" and result in may_shrink:
            made[0] = shrunk[result] = tensors.written(result, signature.results[0]._replace(shape=(1,)))
        ops.append(templates[signature] % (*chain(*read, *made),))
        if '"stitch"' in signature.attrs and _attr_values(signature.attrs).get("stitch") == "common":
            stitches.append([tensors.names[result]])
    parts = {
        "input_desc": listing(f"[{''.join(tensors.known[n])}]" for n in program.inputs)
        if program.inputs
        else "null",
        "output_desc": listing("".join(shrunk.get(n) or tensors.known[n]) for n in program.outputs),
    }
    if stitches:
        parts["buffer_stitch"] = dumps({"stitch_op": stitches})
    if tensors.symbols:
        parts["symbol_calc_expr"] = dumps(tensors.symbols)
    return Description(ops, parts, tensors.names)


def listing(texts: Iterable[str]) -> str:
    return f"[{','.join(texts)}]"


class _Tensors:
    """Names values as they are met. Every distinct operand uses up an input number, even one made inside."""

    def __init__(self, restore: Callable[[str], str], *, is_symbolic: bool) -> None:
        self.known: dict[int, _Tensor] = {}
        self.names: dict[int, str] = {}
        self.symbols: dict[str, str] = {}
        self.results = 0
        self._restore, self._is_symbolic = restore, is_symbolic
        self._operands: set[int] = set()

    def read(self, number: int, slot: Slot) -> _Tensor:
        if number not in self.known:
            self.names[number] = f"input_{len(self._operands)}"
            self.known[number] = self.written(number, slot)
        self._operands.add(number)
        return self.known[number]

    def make(self, index: int, slot: Slot) -> _Tensor:
        number, self.results = self.results, self.results + 1
        self.names[number] = f"output_{index}_{number}"
        tensor = self.known[number] = self.written(number, slot)
        return tensor

    def written(self, number: int, slot: Slot) -> _Tensor:
        front, shape = _slot_texts(slot)
        if self._is_symbolic:
            shape += (
                f'"symbolic_shape":{dumps(list(map(self._symbol, slot.symbols or map(str, slot.shape))))},'
            )
        value = "" if slot.value is None else f',"value":{self._restore(slot.value)}'
        return front, f'{shape}"tensor_name":"{self.names[number]}"{value}}}'

    def _symbol(self, text: str) -> str:
        """Returns the JSON's name for a dimension. An unknown dimension without a name gets a new one."""
        if text.startswith("-"):
            text = f"s{len(self.symbols)}"
            while text in self.symbols:
                text += "_"
        return text if text.isdecimal() else self.symbols.setdefault(text, text)


@lru_cache(2**12)
def _slot_texts(slot: Slot) -> tuple[str, str]:
    return (
        f'{{"data_type":{dumps(slot.dtype)},"format":{dumps(slot.format)},',
        f'"shape":{dumps(slot.shape)},',
    )


@lru_cache(2**12)
def _attr_values(attrs: str) -> Mapping[str, Any]:
    return {attr["name"]: attr["value"] for attr in loads(attrs) or ()}


@lru_cache(2**12)
def _template(op_type: str, attrs: str, operands: int, results: int) -> str:
    """An op's text, with a `%s` for each half of each tensor."""
    groups = enumerate(_group_sizes(operands, _attr_values(attrs).get("dyn_input_sizes")))
    inputs = listing(listing([f'%s"name":"input_{index}",%s'] * size) for index, size in groups)
    outputs = listing(f'%s"name":"output_{index}",%s' for index in range(results))
    attrs, name = (text.replace("%", "%%") for text in (attrs, dumps(op_type)))
    return f'{{"attr":{attrs},"impl_path":"","input_desc":{inputs},"name":{name},"output_desc":{outputs}'


def _group_sizes(operands: int, sizes: Any) -> list[int]:
    """How many tensors each input holds, which `dyn_input_sizes` may say."""
    counts = [size for size in sizes if type(size) is int and size >= 0] if isinstance(sizes, list) else []
    return counts if sum(counts) == operands else [1] * operands
