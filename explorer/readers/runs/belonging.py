"""Decides whether files of different kinds can be of one run, by comparing the ops that they show."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence, Set
from dataclasses import dataclass, field, fields
from pathlib import Path

from explorer.graph import CompiledGraph, Help, InputError, Op, Shape, Tensor
from explorer.graph.graph import PLUMBING
from explorer.readers.log.debug_log import LoggedCluster
from explorer.readers.log.listing import listed_inputs, listed_ops
from explorer.readers.outlines import label_of, types_in
from explorer.readers.runs.rejoin import PIECE
from explorer.readers.runs.survey import Found

TOLERANCE = 0.1
"""Passes add a few ops and tensors of their own, so one file may lack this share of what another shows."""
_SECONDS_BETWEEN_RUNS = 2
"""MindSpore takes longer than this to start. Files that are closer in time may just have been copied."""


class MixedRunsError(InputError):
    """Two files were given as one run, but are not."""

    code = "mixed-runs"

    def __init__(self, file: Path, other: Path, why: str, line: int | None = None) -> None:
        cause = f"this file and {other} are not of the same run: {why}"
        super().__init__(cause, file, line, help=[Help("Give only the files of one run.")])


def is_older(found: Found, other: Found) -> bool:
    """Whether the file's time shows that it was written in an earlier run than the other file."""
    return found.modified + _SECONDS_BETWEEN_RUNS < other.modified


@dataclass
class Contents:
    """What a file shows of a model. A set is empty where that kind of file does not show it.

    The metadata words what the set holds, for messages.
    """

    clusters: set[Hashable] = field(default_factory=set, metadata={"noun": "clusters"})
    """The labels of clusters, such as `Exp_Neg_fusion`."""
    kernels: set[Hashable] = field(default_factory=set, metadata={"noun": "kernels"})
    types_before_expansion: set[Hashable] = field(default_factory=set, metadata={"noun": "op types"})
    types_in_clusters: set[Hashable] = field(default_factory=set, metadata={"noun": "op types"})
    outside_clusters: set[Hashable] = field(default_factory=set, metadata={"noun": "shapes or dtypes"})
    """The dtypes and dimensions of tensors that are read outside clusters, or by a whole cluster."""
    inside_clusters: set[Hashable] = field(default_factory=set, metadata={"noun": "shapes or dtypes"})

    @classmethod
    def of_graphs(cls, graphs: Sequence[CompiledGraph], *, is_whole: bool) -> Contents:
        """`is_whole` says that the graphs have the ops between clusters too, as dumps do."""
        contents = cls()
        for each in graphs:
            ops = (each.unfused or each.latest).ops if is_whole else ()
            contents.outside_clusters |= _keys(tensor for op in ops for tensor in op.inputs)
            if each.result and each.result.shows != "split":
                contents._add_result(each)
            elif each.clustered:
                contents._add_clusters(node.body.name for node in each.clustered.fused_nodes if node.body)
                contents._add_bodies(each.clustered.fused_nodes)
            else:
                contents.types_before_expansion |= {op.type for op in ops}
        return contents

    @classmethod
    def of_log(cls, clusters: Sequence[LoggedCluster]) -> Contents:
        contents = cls()
        contents._add_clusters(label_of(cluster.name) for cluster in clusters)
        for cluster in clusters:
            contents.outside_clusters |= {_key(*tensor) for tensor in listed_inputs(cluster)} - {None}
            for op in listed_ops(cluster):
                if op.type not in PLUMBING:
                    contents.types_in_clusters.add(op.type)
                    contents.inside_clusters |= {_key(op.dtype, op.shape)} - {None}
        return contents

    @classmethod
    def of_kernels(cls, kernels: Sequence[Op]) -> Contents:
        contents = cls()
        contents._add_bodies(kernels)
        pieces = (PIECE.fullmatch(kernel.node_attrs.get("node_name", "")) for kernel in kernels)
        contents._add_clusters(piece[1] for piece in pieces if piece)
        contents._add_kernels(kernel.name for kernel in kernels)
        return contents

    @classmethod
    def of_cluster_list(cls, clusters: Sequence[Op]) -> Contents:
        contents = cls()
        contents._add_clusters(label_of(cluster.name) for cluster in clusters)
        return contents

    def _add_result(self, graph: CompiledGraph) -> None:
        assert graph.result is not None
        nodes = graph.latest.fused_nodes
        if graph.result.shows == "clusters":
            self._add_clusters(label_of(node.name) for node in nodes)
            return
        self._add_bodies(nodes)
        self._add_kernels(kernel.name for kernel in graph.result.kernels)
        if graph.result.shows == "graph":  # a rejoined cluster has the label that its kernels remember
            in_kernels = {kernel.ops[0] for kernel in graph.result.kernels}
            bodies = (node.body for node in nodes if node.body and not in_kernels.isdisjoint(node.body.ops))
            self._add_clusters(body.name for body in bodies if body.name.endswith("_fusion"))

    def _add_clusters(self, labels: Iterable[str]) -> None:
        for label in labels:
            if "_more_" not in label:  # kernels on GPU remember only the start of a long label
                self.clusters.add(label)
                self.types_before_expansion.update(types_in(label))

    def _add_kernels(self, names: Iterable[str]) -> None:
        """A cluster that the splitter leaves whole becomes a kernel with the cluster's own label."""
        labels = {label_of(name) for name in names}
        self.kernels |= labels
        self._add_clusters(label for label in labels if label.endswith("_fusion"))

    def _add_bodies(self, nodes: Iterable[Op]) -> None:
        for body in filter(None, (node.body for node in nodes)):
            ops = [op for op in body.ops if op.type not in PLUMBING]
            if not body.is_outline or body.name.endswith("_split"):  # other labels name unexpanded ops
                self.types_in_clusters |= {op.type for op in ops}
            self.inside_clusters |= _keys(op.output for op in ops if not body.is_outline)

    def difference_from(self, other: Contents, tolerance: float = TOLERANCE) -> str | None:
        """Says in what the two differ, or returns None if they can be of one run.

        Either file may show only a part of the run, so the smaller of two sets must lie within the larger.
        """
        for each in fields(self):
            smaller, larger = sorted((getattr(self, each.name), getattr(other, each.name)), key=len)
            if not lies_within(smaller, larger, tolerance):
                return f"their {each.metadata['noun']} differ"
        return None


def lies_within(part: Set[Hashable], whole: Set[Hashable], tolerance: float = TOLERANCE) -> bool:
    return len(part - whole) <= tolerance * len(part)


def _keys(tensors: Iterable[Tensor]) -> set[Hashable]:
    return {_key(tensor.dtype, tensor.shape) for tensor in tensors} - {None}


def _key(dtype: str, shape: Shape) -> Hashable:
    """Files disagree on scalars, unknown dimensions and the order of axes, so these are left out."""
    lengths = sorted(length for length in shape if length != 1)
    return (dtype, *lengths) if lengths and lengths[0] > 0 else None
