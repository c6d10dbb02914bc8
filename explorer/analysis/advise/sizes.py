"""Example sizes for dynamic shapes. They only weigh tensors: the passes still see what MindSpore sees."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from math import prod
from typing import Any

from explorer.analysis.cost import Cost, Weigh, run_cost
from explorer.fusion.pipeline import Fusion
from explorer.graph import ExplorerError, Graph, Model, Op, Shape, Tensor
from explorer.graph.errors import is_whole, unknown_name
from explorer.graph.tensor import DTYPE_BYTES, UNKNOWN_RANK

GivenSizes = str | int | Sequence[int] | Mapping[str, int | Sequence[int]] | None
_ALL = ""
_LARGEST = 2**31
_FORM = 'Give sizes for the unknown dimensions, as in "32", "8,512" or "ids=8,512 mask=8,512"'
_KEEP_ELEMENTS = frozenset({"Reshape", "ReshapeView", "Flatten", "View", "ViewView"})


@dataclass(frozen=True)
class Sizes:
    by_input: tuple[tuple[str, Shape], ...] = ()
    """For an input's name, its unknown dimensions in order. The last size serves for any that are left."""

    @classmethod
    def of(cls, given: GivenSizes, model: Model) -> Sizes:
        """An input may also be given its whole shape. Sizes without a name are for all other inputs."""
        named = _parsed(given) if isinstance(given, str) else given
        if named is None or (isinstance(named, Mapping) and not named):
            return cls()
        inputs = dynamic_inputs(model)
        sizes = {n: _shape(s) for n, s in (named if isinstance(named, Mapping) else {_ALL: named}).items()}
        for name in sizes if inputs else ():
            if name != _ALL and name not in inputs:
                raise unknown_name("input of dynamic shape", name, inputs)
        if missing := [name for name in inputs if name not in sizes and _ALL not in sizes]:
            raise ExplorerError(
                f"{missing[0]} has a dynamic shape too. Give its sizes, or some without a name."
            )
        own = {name: _unknown_part(inputs[name], size) for name, size in sizes.items() if name in inputs}
        return cls(tuple((sizes | own).items()))

    def __bool__(self) -> bool:
        return bool(self.by_input)

    def __str__(self) -> str:
        return " ".join(f"{name and f'{name}='}{','.join(map(str, size))}" for name, size in self.by_input)

    def cost(self, fusion: Fusion) -> Cost:
        return run_cost(fusion, self.weigher(fusion.launched_graphs))

    def weigher(self, graphs: Sequence[Graph]) -> Weigh:
        """The bytes of the tensors of these graphs."""
        shapes = self._shapes(graphs) if self else {}
        return lambda tensor: (
            prod(shapes[tensor]) * DTYPE_BYTES.get(tensor.dtype, 0) if tensor in shapes else tensor.nbytes
        )

    def _shapes(self, graphs: Sequence[Graph]) -> dict[Tensor, Shape]:
        given = dict(self.by_input)
        usual = given.get(_ALL) or self.by_input[0][1]
        shapes: dict[Tensor, Shape] = {}
        for graph in graphs:
            for tensor in graph.inputs:
                if tensor.is_dynamic:
                    shapes[tensor] = _filled(tensor.shape, given.get(tensor.name, usual))
            for op in graph.leaves():
                for tensor in op.outputs:
                    if tensor.is_dynamic:
                        shapes[tensor] = _inferred(op, tensor.shape, shapes) or _filled(tensor.shape, usual)
        return shapes


def dynamic_inputs(model: Model) -> dict[str, Tensor]:
    return {t.name: t for each in model.graphs for t in (each.unfused or each.latest).inputs if t.is_dynamic}


def _parsed(text: str) -> dict[str, Shape]:
    sizes = {}
    for word in re.sub(r"\s*([=,×])\s*", r"\1", text).split():
        name, _, numbers = word.rpartition("=")
        if not re.fullmatch(r"[(\[]?[0-9]{1,10}([,x×][0-9]{1,10})*,?[)\]]?", numbers) or name in sizes:
            raise ExplorerError(f"{_FORM}, not {text!r}.")
        sizes[name] = tuple(map(int, re.findall("[0-9]+", numbers)))
    return sizes


def _shape(given: object) -> Shape:
    numbers: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
    if not numbers or not all(is_whole(each) and 0 < each < _LARGEST for each in numbers):
        raise ExplorerError(f"{_FORM}: each a whole number from 1 up, not {given!r}.")
    return tuple(map(int, numbers))


def _unknown_part(tensor: Tensor, size: Shape) -> Shape:
    if tensor.shape == UNKNOWN_RANK or len(size) <= tensor.shape.count(-1):
        return size
    pairs = list(zip(tensor.shape, size, strict=False))
    if len(size) != len(tensor.shape) or any(dim not in (-1, given) for dim, given in pairs):
        raise ExplorerError(f"{tensor.name} is {tensor.type_text}, which {list(size)} does not fit.")
    return tuple(given for dim, given in pairs if dim < 0)


def _filled(shape: Shape, sizes: Shape) -> Shape:
    remaining = chain(sizes, repeat(sizes[-1]))
    return sizes if shape == UNKNOWN_RANK else tuple(next(remaining) if dim < 0 else dim for dim in shape)


def _inferred(op: Op, shape: Shape, shapes: Mapping[Tensor, Shape]) -> Shape | None:
    """Exact for elementwise ops, reshapes and products; else the unknown sizes are carried over in order."""
    if not (sources := [tensor for tensor in op.inputs if tensor in shapes]):
        return None
    if shape == UNKNOWN_RANK:
        return max((shapes[tensor] for tensor in sources), key=prod)
    first = sources[0]
    carried = tuple(size for dim, size in zip(first.shape, shapes[first], strict=False) if dim < 0)
    guess = _filled(shape, carried)
    if op.type in _KEEP_ELEMENTS:
        last = max(axis for axis, dim in enumerate(shape) if dim < 0)
        rest = prod(guess) // guess[last] or 1
        return (*guess[:last], max(prod(shapes[first]) // rest, 1), *guess[last + 1 :])
    return tuple(
        max(_aligned(sources, shapes, len(shape), axis - len(shape)), default=size) if dim < 0 else dim
        for axis, (dim, size) in enumerate(zip(shape, guess, strict=True))
    )


def _aligned(
    sources: Sequence[Tensor], shapes: Mapping[Tensor, Shape], rank: int, axis: int
) -> Iterator[int]:
    """The operands' unknown sizes on one axis, counted from the end as in broadcasting."""
    for tensor in sources:
        if -axis <= len(tensor.shape) <= rank and tensor.shape[axis] == -1:
            yield shapes[tensor][axis]
