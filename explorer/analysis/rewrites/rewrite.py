"""What a rewrite consists of, and the tools with which rewrites read and change a graph."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from explorer.fusion.simplify.folding import stored
from explorer.graph import Graph, Help, Op, Shape, Tensor

ELEMENTWISE = frozenset(
    """Abs Add AddN Cast Div Divs Erf Exp FastGeLU FastGeLUGrad GeLU GeLUGrad Log Maximum Minimum Mul Muls Neg
    Pow ReLU ReluGrad RealDiv Reciprocal Rsqrt SiLU SiLUGrad Sigmoid SigmoidGrad Sqrt Square Sub Tanh
    TanhGrad""".split()  # noqa: SIM905
)
"""Each element of these ops' results depends only on the same element of their operands."""

_BRANCH = re.compile(r"\s*(if|elif|else)\b")
_LARGEST_FLOAT16 = 65504
_ROUNDING = 1e-3
"""A number may change by this share when it becomes a tensor. That is about the precision of float16."""


class Site(NamedTuple):
    """One place in a graph at which a rewrite applies."""

    ops: tuple[Op, ...]
    """The ops that the rewrite is about. The user edits the line of the first."""
    new_ops: tuple[Op, ...]
    """An op here takes the place of the op that made the same tensor. Ops that nothing reads then vanish."""


@dataclass(frozen=True, eq=False)
class Rewrite:
    code: str
    headline: str
    """What the present code costs, as a sentence without its full stop."""
    help: Help
    """What to write instead."""
    sites: Callable[[Graph], Iterator[Site]]
    dtypes: Mapping[str, tuple[str, ...]]
    """The targets and dtypes in which it was tried on the real compiler. It is offered in no others."""
    covers_gradient: bool
    """Whether its sites also rewrite the backward pass. If not, it is not offered for a training step."""
    replaces_plain_op: bool = True
    """It gets rid of a site's first op because fusion leaves that op out, so flags can make it needless."""


def is_written_as(op: Op, spelling: str) -> bool:
    """Whether the user's own line asks for this op, in a way that the regular expression `spelling` finds.

    An op deep inside a library function, such as the division in `ops.gelu`, is not the user's to change.
    """
    source = op.source
    if source is None or source.distance or source.is_uncertain:
        return False
    start = len(op.stack) - 1 - op.stack[::-1].index(source)
    calls = (frame.text for frame in op.stack[start + 1 :] if not _BRANCH.match(frame.text))
    named = re.compile(spelling, re.IGNORECASE)
    return bool(named.search(source.text)) and all(named.search(re.sub(r"\W", " ", text)) for text in calls)


def gradient_of(op: Op) -> str | None:
    """The type of the forward op whose gradient this op helps to compute, if its name tells."""
    found = re.search(r"/Grad_(\w+)/[^/]*$", op.name)
    return found[1] if found else None


def readers(graph: Graph, tensor: Tensor) -> list[Op]:
    return [graph.ops[number] for number in dict.fromkeys(graph.readers.get(tensor, ()))]


def number_as_tensor(number: Tensor, dtype: str) -> Tensor | None:
    """A scalar constant in another dtype. None if it is no scalar, or if that dtype would distort it."""
    if not (number.is_constant and isinstance(number.value, int | float) and math.isfinite(number.value)):
        return None
    value = stored(float(number.value), dtype)
    overflows = dtype == "float16" and abs(value) > _LARGEST_FLOAT16
    if overflows or not math.isclose(value, number.value, rel_tol=_ROUNDING):
        return None
    return Tensor(str(value), (), dtype, is_constant=True, value=value)


def instead_of(old: Op, op_type: str, *inputs: Tensor, **attrs: Any) -> Op:
    """A new op that makes the old op's result."""
    return replace(
        old, name=f"{old.name}/{op_type}", type=op_type, inputs=inputs, attrs=attrs, read_formats=()
    )


def step_towards(old: Op, op_type: str, *inputs: Tensor) -> Op:
    """A new op with a new result, which has the shape and dtype of the old op's."""
    op = instead_of(old, op_type, *inputs)
    return replace(op, outputs=(replace(old.output, name=op.name),))


def is_elementwise(op: Op) -> bool:
    """Whether the op would compute the same in any shape, as it broadcasts nothing but scalars."""
    return op.type in ELEMENTWISE and all(each.shape == op.output.shape for each in full_operands(op))


def full_operands(op: Op) -> list[Tensor]:
    """The operands other than scalars."""
    return [tensor for tensor in op.operands if tensor.shape not in ((), (1,))]


def in_shape(ops: Iterable[Op], shape: Shape, moved: dict[Tensor, Tensor]) -> tuple[Op, ...]:
    """Copies of elementwise ops that work in another shape.

    `moved` gives the tensors to read in that shape, and gains an entry for the result of each op.
    """
    copies = []
    for op in ops:
        moved[op.output] = replace(op.output, shape=shape)
        inputs = tuple(moved.get(tensor, tensor) for tensor in op.inputs)
        copies.append(replace(op, inputs=inputs, outputs=(moved[op.output],)))
    return tuple(copies)
