"""One graph on its way through the passes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from explorer.fusion.decisions import Step
from explorer.fusion.editing import (
    clears_memory,
    data_operands,
    fused_node,
    needed_ops,
    rebound,
    scalar_value,
)
from explorer.fusion.editor import BodyEditor
from explorer.fusion.kernel import Kernel
from explorer.fusion.reuse import KnownSplits
from explorer.fusion.settings import Settings
from explorer.fusion.split.custom import CustomPattern
from explorer.graph import Graph, Op, Tensor
from explorer.graph.graph import PLUMBING, UniqueNames
from explorer.graph.progress import Progress, silent


class Namer:
    """Names new nodes so that they are unique in the model."""

    def __init__(self, taken: Iterable[str]) -> None:
        self.claim = UniqueNames(taken).claim
        self._made: Counter[str] = Counter()

    def for_cluster(self, title: str) -> str:
        while True:
            name = f"Default/GraphKernel_{title}-op{self._made[title]}"
            self._made[title] += 1
            if self.claim(name) == name:
                return name


@dataclass
class Compilation:
    """What a pass works on. Passes that follow each other inside clusters share the open editors."""

    _graph: Graph
    settings: Settings
    namer: Namer = field(default_factory=lambda: Namer(()))
    new_types: Collection[str] | None = None
    """If given, the graph has been through the passes before, and only ops of these types are new to them."""
    custom: Sequence[CustomPattern] = ()
    progress: Progress = silent
    known_splits: KnownSplits = field(default_factory=KnownSplits)
    kernels: dict[str, Kernel] = field(default_factory=dict)
    """The kernels by the name of their node. It is filled only for the passes after the splitter."""
    max_num_for_fuse: int = 0
    steps: list[Step] = field(default_factory=list)
    """The steps that the running pass has recorded so far."""

    def __post_init__(self) -> None:
        self.settled = frozenset(node.name for node in self._graph.fused_nodes).difference(self.kernels)
        """The names of the clusters that the graph already had. The passes leave them as they are."""
        self.simplified: set[str] = set()
        """The clusters that simplification changed, and so built anew."""
        self._editors: dict[Op, BodyEditor] = {}
        self._passed_in: dict[Tensor, Tensor] = {}
        self.held_back: dict[Tensor, Tensor] = {}
        """Inputs of expanded ops that turn back into these constants once the op joins a cluster."""

    @property
    def graph(self) -> Graph:
        if self._editors:
            self._close_editors()
        return self._graph

    def rebuild(
        self,
        ops: Iterable[Op],
        stand_ins: Mapping[Tensor, Tensor] | None = None,
        results: Mapping[Tensor, Tensor] | None = None,
    ) -> None:
        """Replaces the graph's ops by those of `ops` that its outputs need, in MindSpore's order.

        Each tensor in `stand_ins` is replaced wherever it is read, and each in `results` only as an output.
        """
        graph, results = self._graph, results or stand_ins
        outputs = tuple(dict.fromkeys(results.get(t, t) for t in graph.outputs)) if results else graph.outputs
        ops = [rebound(op, stand_ins) for op in ops] if stand_ins else ops
        inputs = tuple(dict.fromkeys((*graph.inputs, *self._passed_in.values())))
        self._graph = replace(graph, inputs=inputs, ops=needed_ops(ops, outputs), outputs=outputs)

    def amend(self, ops: Iterable[Op]) -> None:
        """Replaces the graph's ops by these, which must all be needed and in order already."""
        self._graph = replace(self._graph, ops=tuple(ops))

    def passed_in(self, constant: Tensor) -> Tensor:
        """Returns the tensor that stands for a constant when it is an input of a fused node."""
        if constant not in self._passed_in:
            self._passed_in[constant] = replace(constant, is_constant=False)
        return self._passed_in[constant]

    def is_new(self, op: Op) -> bool:
        """Whether the passes have yet to look at this plain op or cluster."""
        if op.body is not None:
            return op.name not in self.settled
        return op.type not in PLUMBING and (self.new_types is None or op.type in self.new_types)

    def bodies(self, holding: Collection[str] = ()) -> Iterator[BodyEditor]:
        """Yields an editor for each new cluster. It may skip clusters without an op type of `holding`."""
        for node in self._graph.ops:
            if node.body is None or node.name in self.settled or clears_memory(node):
                continue
            if node not in self._editors:
                if holding and all(op.type not in holding for op in node.body.ops):
                    continue
                self._editors[node] = BodyEditor(node.name, node.body, self.namer.claim, self.steps)
            yield self._editors[node]

    def _close_editors(self) -> None:
        stand_ins: dict[Tensor, Tensor] = {}
        nodes = {}
        for node, editor in self._editors.items():
            ops, outputs = editor.finish()
            ops = [self._with_constants_passed_in(op) for op in ops]
            if node.body and tuple(ops) == node.body.ops and tuple(outputs) == node.outputs:
                continue
            nodes[node] = fused_node(node.name, editor.title, needed_ops(ops, outputs), outputs, node.inputs)
            changed = zip(editor.first_outputs, outputs, strict=True)
            stand_ins.update((old, new) for old, new in changed if old is not new)
        self._editors.clear()
        in_order = tuple([nodes.get(op, op) for op in self._graph.ops])
        if stand_ins or any(old.inputs != new.inputs for old, new in nodes.items()):
            self.rebuild(in_order, stand_ins)
        elif nodes:
            self._graph = replace(self._graph, ops=in_order)

    def _with_constants_passed_in(self, op: Op) -> Op:
        """A kernel holds only finite scalars inline; any other constant becomes one of its inputs."""
        large = [
            tensor
            for tensor in op.inputs
            if tensor.is_constant
            and (_is_large(tensor) or (tensor.dtype == "bool" and self.settings.generator == "DVM"))
            and tensor in data_operands(op)
        ]
        return rebound(op, {tensor: self.passed_in(tensor) for tensor in large}) if large else op


def _is_large(constant: Tensor) -> bool:
    return scalar_value(constant) is None and (constant.elements != 1 or isinstance(constant.value, float))
