"""Ops and the graphs that they form."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from explorer.graph.tensor import MONAD, Tensor

FUSED = "GraphKernel"
"""The type of a fused node."""

PLUMBING = frozenset({"Load", "UpdateState", "Depend", "MakeTuple", "TupleGetItem"})
"""Ops that route values or order side effects. They launch nothing."""

OUTLINE: Mapping[str, Any] = {"outline": True}
"""The `node_attrs` of an op that is known by little more than its type."""

TRUE_LINES = (
    "MindSpore's back end puts all uses of an operator or function on one line. "
    "The front end's dump, *_validate_*.ir, tells nearly all of them apart, and `capture` keeps it."
)
"""Explains to the user why source lines are uncertain."""


@lru_cache(maxsize=1024)
def _distance(file: str) -> int:
    folders = re.split(r"[/\\]", file)[:-1]
    installed = [
        place for place, folder in enumerate(folders) if folder in ("site-packages", "dist-packages")
    ]
    if installed:
        return 2 if folders[installed[-1] + 1 :][:1] == ["mindspore"] else 1
    return 2 if "mindspore" in folders else 0


class Frame(NamedTuple):
    """One line of the Python call stack that made an op."""

    file: str
    line: int
    text: str = ""
    is_uncertain: bool = False
    """The op may come from another line. Only `Op.source` sets this; the frames of a stack never have it."""

    @staticmethod
    def nearest_to_user(stack: Sequence[Frame]) -> Frame | None:
        """Returns the innermost line in the user's code, or else in a library, or else in MindSpore."""
        return min(reversed(stack), key=lambda frame: _distance(frame.file), default=None)

    @property
    def distance(self) -> int:
        """How far the line is from the user: 0 in their code, 1 in a library, 2 in MindSpore."""
        return _distance(self.file)

    @property
    def short(self) -> str:
        """The file's name and the line, as in `model.py:52`."""
        return "perhaps " * self.is_uncertain + re.split(r"[/\\]", str(self))[-1]

    @property
    def long(self) -> str:
        """Like `short`, but with the file's whole path."""
        return "perhaps " * self.is_uncertain + str(self)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def distinct_lines(sources: Iterable[Frame | None]) -> list[Frame]:
    """Returns each line once. A line counts as certain if it is certain for at least one op."""
    lines: dict[tuple[str, int], Frame] = {}
    for source in filter(None, sources):
        if lines.setdefault(source[:2], source).is_uncertain:
            lines[source[:2]] = source
    return list(lines.values())


@dataclass(frozen=True, slots=True, eq=False)
class Op:
    """One node. Tuples are flattened: an op that takes a tuple reads each of its tensors."""

    name: str
    """The full name, unique in the model."""
    type: str
    inputs: tuple[Tensor, ...]
    """All that it reads, with constants, axes, shapes and monads. A TupleGetItem reads only its item."""
    outputs: tuple[Tensor, ...]
    attrs: Mapping[str, Any] = field(default_factory=dict)
    """The primitive's attributes, in the source's order, which the kernel hash depends on."""
    node_attrs: Mapping[str, Any] = field(default_factory=dict)
    """What passes noted on the node, such as `expand_from`. These stay out of kernel JSON."""
    stack: tuple[Frame, ...] = ()
    """The Python calls that made the op, the outermost first."""
    stack_is_approximate: bool = False
    """The stack may be another op's: MindSpore lost this op's own, or gave several ops the same one."""
    body: Graph | None = None
    """What a fused node computes. It shares its input and output tensors with the node."""
    read_formats: tuple[str, ...] = ()
    """The formats in which it takes its inputs, if known. A tensor in NCHW may be read as default."""

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    @property
    def operands(self) -> tuple[Tensor, ...]:
        return tuple([tensor for tensor in self.inputs if tensor.dtype != MONAD])

    @property
    def short_name(self) -> str:
        return self.name.rpartition("/")[2] or self.name

    @property
    def source(self) -> Frame | None:
        """The line to show for the op: the innermost call in the user's code, or else in a library."""
        frame = Frame.nearest_to_user(self.stack)
        return frame._replace(is_uncertain=True) if frame and self.stack_is_approximate else frame

    def __repr__(self) -> str:
        return f"<{self.type} {self.name}>"


@dataclass(frozen=True, eq=False)
class Graph:
    """Ops in an order where producers come first. An op's position in `ops` is its number."""

    name: str
    inputs: tuple[Tensor, ...]
    ops: tuple[Op, ...]
    outputs: tuple[Tensor, ...]

    @cached_property
    def producer(self) -> Mapping[Tensor, int]:
        """For each tensor, the number of the op that makes it. Inputs and constants are absent."""
        return {tensor: number for number, op in enumerate(self.ops) for tensor in op.outputs}

    def producer_of(self, tensor: Tensor) -> Op | None:
        return self.ops[self.producer[tensor]] if tensor in self.producer else None

    @cached_property
    def readers(self) -> Mapping[Tensor, list[int]]:
        """For each tensor that is read, the numbers of its readers, once for each operand slot."""
        readers: dict[Tensor, list[int]] = {}
        for number, op in enumerate(self.ops):
            for tensor in op.inputs:
                readers.setdefault(tensor, []).append(number)
        return readers

    @cached_property
    def producers(self) -> tuple[tuple[int, ...], ...]:
        """For each op, the ops that it reads, each once, in slot order."""
        made_by = self.producer
        return tuple(tuple(dict.fromkeys(made_by[t] for t in op.inputs if t in made_by)) for op in self.ops)

    @cached_property
    def users(self) -> tuple[tuple[int, ...], ...]:
        """For each op, the ops that read it, each once, by rising number."""
        users: list[list[int]] = [[] for _ in self.ops]
        for number, producers in enumerate(self.producers):
            for producer in producers:
                users[producer].append(number)
        return tuple(map(tuple, users))

    @cached_property
    def output_ops(self) -> frozenset[int]:
        return frozenset(self.producer[tensor] for tensor in self.outputs if tensor in self.producer)

    @property
    def is_outline(self) -> bool:
        """Whether only the types of its ops are known, as from a kernel's name, and not their shapes."""
        return bool(self.ops) and self.ops[0].node_attrs == OUTLINE

    @property
    def fused_nodes(self) -> list[Op]:
        return [op for op in self.ops if op.body is not None]

    def leaves(self) -> Iterator[Op]:
        """Every plain op in order, with fused nodes opened up. Bodies do not nest."""
        for op in self.ops:
            yield from (op,) if op.body is None else op.body.ops

    def subgraph(self, numbers: Iterable[int], name: str) -> Graph:
        """Makes a graph of these ops. Its inputs come in order of first use, its outputs in op order."""
        inside = set(numbers)
        ordered = sorted(inside)
        inputs = dict.fromkeys(
            tensor
            for number in ordered
            for tensor in self.ops[number].inputs
            if not tensor.is_constant and self.producer.get(tensor) not in inside
        )
        outputs = [
            tensor
            for number in ordered
            for tensor in self.ops[number].outputs
            if tensor in self._output_set or not inside.issuperset(self.readers.get(tensor, ()))
        ]
        return Graph(name, tuple(inputs), tuple(self.ops[number] for number in ordered), tuple(outputs))

    def components(self, groups: Iterable[Iterable[int]]) -> dict[int, int]:
        """Each op's strongly connected component, once each group of ops is taken as one node."""
        import networkx as nx  # slow to import

        graph: nx.DiGraph[int] = nx.DiGraph()
        graph.add_edges_from((number, user) for number, users in enumerate(self.users) for user in users)
        for group in groups:
            nx.add_cycle(graph, group)
        found = nx.strongly_connected_components(graph)
        return {number: index for index, component in enumerate(found) for number in component}

    def as_node(self, name: str) -> Op:
        """A fused node with this graph as its body."""
        return Op(name, FUSED, self.inputs, self.outputs, body=self)

    @cached_property
    def _output_set(self) -> frozenset[Tensor]:
        return frozenset(self.outputs)

    def __repr__(self) -> str:
        return f"<Graph {self.name}: {len(self.ops)} ops>"


class UniqueNames:
    """Hands out each name once; a repeat becomes `name#2`, `name#3` and so on."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._count = dict.fromkeys(taken, 1)

    def claim(self, name: str) -> str:
        unique = name
        while unique in self._count:
            self._count[name] += 1
            unique = f"{name}#{self._count[name]}"
        self._count[unique] = 1
        return unique


def own_name(name: str) -> str:
    """Returns the name without the suffix, such as `#2`, that `UniqueNames` added."""
    return re.sub(r"#\d+$", "", name) if "#" in name else name


def renumbering(earlier: Iterable[str], later: Iterable[str]) -> dict[str, str]:
    """The later name of each node that has one. `earlier` is in the graph's order.

    After its passes MindSpore counts each name's `-opN` afresh along the graph, so nodes can swap names.
    """
    stems: dict[str, tuple[list[str], list[str]]] = {}
    for side, names in enumerate((earlier, sorted(later, key=lambda name: (len(name), name)))):
        for name in dict.fromkeys(names):
            stems.setdefault(name.rstrip("0123456789"), ([], []))[side].append(name)
    renamed: dict[str, str] = {}
    for stem, (old, new) in stems.items():
        is_recounted = set(old) != set(new) or new[-1] == f"{stem}{len(new) - 1}"
        if len(old) == len(new) and is_recounted and stem.endswith("-op"):
            renamed.update(zip(old, new, strict=True))
        else:
            renamed.update((name, name) for name in set(old).intersection(new))
    return renamed
