"""An area while the splitter works on it. Only the engine sees these; the record holds `AreaState`s."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import Literal, TypeVar

from explorer.fusion.split.op_classes import OpClass
from explorer.graph import Op, Tensor

Mode = Literal["basic", "composite"]
Item = TypeVar("Item")


class Area:
    __slots__ = (
        "dominant",
        "id",
        "is_output",
        "mode",
        "op_class",
        "ops",
        "producers",
        "rank",
        "users",
        "volume",
    )

    def __init__(self, number: int, op: Op, op_class: OpClass, mode: Mode, is_output: bool) -> None:
        self.id = number
        self.ops: Sequence[int] = (number,)
        """The numbers of its ops. It becomes a deque only when it grows, as a deque takes much memory."""
        self.dominant = op
        self.volume = op.outputs[0].elements
        """The number of elements in the result of the dominant op."""
        self.op_class = op_class
        self.mode = mode
        self.is_output = is_output
        self.producers: dict[Area, OpClass] = {}
        """The areas that it reads, each with the relation of the edge. `users` has the same form."""
        self.users: dict[Area, OpClass] = {}
        self.rank = 0
        """Its place in a topological order, which `Reach` keeps."""

    @property
    def size(self) -> int:
        return len(self.ops)

    def has_volume_of(self, other: Area) -> bool:
        if self.volume is None or other.volume is None:
            return same_shape(self.dominant.output, other.dominant.output)
        return self.volume == other.volume

    def absorb(self, other: Area) -> bool:
        """Take over the other's ops and edges, and leave it empty. Returns whether its ops went in front."""
        in_front = other.op_class > self.op_class
        if in_front:
            self.dominant, self.volume, self.op_class = other.dominant, other.volume, other.op_class
        ops = joined(other.ops, self.ops) if in_front else joined(self.ops, other.ops)
        self.ops, other.ops = ops, ()
        self.is_output |= other.is_output
        producers, users = self.producers, self.users
        # `link`, written out: these loops are the hottest of a split.
        for producer, relation in other.producers.items():
            del producer.users[other]
            if producer is not self and (producer not in producers or relation > producers[producer]):
                producers[producer] = producer.users[self] = relation
        for user, relation in other.users.items():
            del user.producers[other]
            if user is not self and (user not in users or relation > users[user]):
                users[user] = user.producers[self] = relation
        other.producers, other.users = {}, {}
        return in_front

    def trade_places(self, other: Area) -> None:
        """Exchange everything but the edges and the rank."""
        self.id, other.id = other.id, self.id
        self.ops, other.ops = other.ops, self.ops
        self.dominant, other.dominant = other.dominant, self.dominant
        self.volume, other.volume = other.volume, self.volume
        self.op_class, other.op_class = other.op_class, self.op_class
        self.mode, other.mode = other.mode, self.mode

    def copy(self) -> Area:
        """Copies the area. The copy's edges still lead to the original neighbours."""
        new = Area.__new__(Area)
        new.id, new.ops, new.dominant, new.volume = self.id, tuple(self.ops), self.dominant, self.volume
        new.op_class, new.mode, new.is_output, new.rank = self.op_class, self.mode, self.is_output, self.rank
        new.producers, new.users = self.producers, self.users
        return new

    def __repr__(self) -> str:
        return f"<Area {self.id}: {list(self.ops)}>"


def link(producer: Area, user: Area, relation: OpClass) -> None:
    """Add an edge. A doubled edge keeps the higher relation."""
    known = user.producers.get(producer)
    if known is None or relation > known:
        user.producers[producer] = producer.users[user] = relation


def joined(first: Sequence[Item], second: Sequence[Item]) -> deque[Item]:
    """Concatenates two sequences by extending the longer one, so that growing an area stays cheap."""
    if len(first) >= len(second):
        first = first if isinstance(first, deque) else deque(first)
        first.extend(second)
        return first
    second = second if isinstance(second, deque) else deque(second)
    second.extendleft(reversed(first))
    return second


def same_shape(first: Tensor, second: Tensor) -> bool:
    """Whether the shapes are equal but for leading 1s. Unknown dimensions must have the same name."""
    if first.shape == second.shape and not first.is_dynamic:
        return True
    dims = _comparable_dims(first)
    return dims is not None and dims == _comparable_dims(second)


def _comparable_dims(tensor: Tensor) -> tuple[int | str, ...] | None:
    dims: tuple[int | str, ...] = tensor.shape
    if dims and min(tensor.shape) < 0:
        names = tensor.symbols or ()
        if len(names) != len(dims) or any(name.startswith("-") for name in names):
            return None
        dims = tuple(name if dim < 0 else dim for dim, name in zip(tensor.shape, names, strict=True))
    while dims and dims[0] == 1:
        dims = dims[1:]
    return dims
