"""Reasons that only the GPU splitter gives. "It" is the area that the verdict is on; ops go by name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from explorer.fusion.reason import Reason, RefusedEdge, counted
from explorer.fusion.split.reasons import PatternDisabled
from explorer.graph.tensor import Shape, shape_text


@dataclass(frozen=True, slots=True)
class FlagOff(PatternDisabled):
    def __str__(self) -> str:
        return f"{self.pattern} runs only with --{self.flag}"


@dataclass(frozen=True, slots=True)
class AtomicAdd(Reason):
    code: ClassVar[str] = "atomic-add"
    reduced: int | None
    """How many elements go into each sum; None if the last axis is kept, where that does not matter."""
    bound: int

    def __str__(self) -> str:
        if self.reduced is None:
            return "its reduction keeps the last axis, so it is left to atomic adds"
        return (
            f"it reduces {self.reduced:,} elements at a time, and from {self.bound:,} on atomic adds are used"
        )


@dataclass(frozen=True, slots=True)
class ReduceBarrier(Reason):
    code: ClassVar[str] = "reduce-guard"
    reduction: str
    barrier: str

    def __str__(self) -> str:
        return (
            f"the reduce guard keeps {self.reduction} and {self.barrier} apart: only elementwise work of "
            "the result's own size may follow a reduction in its kernel"
        )


@dataclass(frozen=True, slots=True)
class ReshapeShutIn(Reason):
    code: ClassVar[str] = "reshape-guard"
    reshape: str
    upstream: str
    downstream: str

    def __str__(self) -> str:
        return (
            f"the reshape guard refuses: {self.reshape} could be moved out of the kernel neither "
            f"upstream, past {self.upstream}, nor downstream, past {self.downstream}"
        )


@dataclass(frozen=True, slots=True)
class ReduceEdge(Reason):
    code: ClassVar[str] = "reduce-edge"

    def __str__(self) -> str:
        return "the edge between them leads into a reduction, which this pattern does not cross"


@dataclass(frozen=True, slots=True)
class OverReduceDepth(Reason):
    code: ClassVar[str] = "reduce-depth"
    size: int
    bound: int

    def __str__(self) -> str:
        return f"it holds {counted(self.size, 'op')}, over the {self.bound} that --reduce_fuse_depth allows"

    def candidate_fixes(self, flags: Mapping[str, Any]) -> Mapping[str, Any]:
        return {"reduce_fuse_depth": self.size}


@dataclass(frozen=True, slots=True)
class PrecisionRisk(Reason):
    code: ClassVar[str] = "precision-risk"
    size: int
    bound: int

    def __str__(self) -> str:
        return (
            f"it is an output of {self.size} ops, and from {self.bound} on MindSpore keeps those out of a "
            "float16 reduction with atomic adds, for the sake of precision"
        )


@dataclass(frozen=True, slots=True)
class LargeFullReduction(Reason):
    code: ClassVar[str] = "large-full-reduction"
    elements: int
    bound: int

    def __str__(self) -> str:
        return f"it reduces {self.elements:,} elements to one, over this pattern's bound of {self.bound:,}"


@dataclass(frozen=True, slots=True)
class SideBranch(Reason):
    code: ClassVar[str] = "side-branch"
    paths: int
    size: int

    def __str__(self) -> str:
        return (
            f"it holds {self.size} ops but only {counted(self.paths, 'path')} back from its reduction, so "
            "some of its work does not feed the reduction"
        )


@dataclass(frozen=True, slots=True)
class FullReduction(Reason):
    code: ClassVar[str] = "full-reduction"

    def __str__(self) -> str:
        return "it reduces to a single element, which leaves no axis to stitch along"


@dataclass(frozen=True, slots=True)
class SmallReduction(Reason):
    code: ClassVar[str] = "small-reduction"
    elements: int
    needed: int

    def __str__(self) -> str:
        return f"it reduces {counted(self.elements, 'element')}, and a stitch needs {self.needed:,}"


@dataclass(frozen=True, slots=True)
class SeveralReductions(Reason):
    code: ClassVar[str] = "several-reductions"
    count: int

    def __str__(self) -> str:
        return f"it holds {self.count} reductions, and a stitch allows one"


@dataclass(frozen=True, slots=True)
class SmallSeam(Reason):
    code: ClassVar[str] = "small-seam"
    elements: int
    needed: int

    def __str__(self) -> str:
        return (
            f"the largest tensor passed to it has {counted(self.elements, 'element')}, and a stitch needs "
            f"one of {self.needed:,}"
        )


@dataclass(frozen=True, slots=True)
class NoStitchPrefix(Reason):
    code: ClassVar[str] = "no-stitch-prefix"
    op: str
    elements: int
    needed: int

    def __str__(self) -> str:
        return (
            f"the result of {self.op} has {counted(self.elements, 'element')}, and a stitch needs leading "
            f"axes that hold {self.needed:,}"
        )


@dataclass(frozen=True, slots=True)
class StitchPrefixDiffers(Reason):
    code: ClassVar[str] = "stitch-prefix"
    op: str
    prefix: Shape
    wanted: Shape

    def __str__(self) -> str:
        return (
            f"the result of {self.op} would be stitched along {shape_text(self.prefix)}, and the others "
            f"along {shape_text(self.wanted)}"
        )


@dataclass(frozen=True, slots=True)
class _DiffersFromArea(Reason):
    def __str__(self) -> str:
        return self._clause(lambda area: f"area {area}")

    def explain(self, edge: RefusedEdge, area: int) -> str:
        return edge.stops_at(area, self._clause(edge.name))

    def _clause(self, name: Callable[[int], str]) -> str:
        raise NotImplementedError


@dataclass(frozen=True, slots=True)
class AxesDiffer(_DiffersFromArea):
    code: ClassVar[str] = "reduce-axes"
    axes: tuple[int, ...]
    other_area: int
    other_axes: tuple[int, ...]

    def _clause(self, name: Callable[[int], str]) -> str:
        return (
            f"it reduces axes {list(self.axes)}, and {name(self.other_area)} reduces {list(self.other_axes)}"
        )


@dataclass(frozen=True, slots=True)
class WrongOperand(Reason):
    code: ClassVar[str] = "wrong-operand"
    op_type: str
    slots: tuple[int, ...]

    def __str__(self) -> str:
        return f"it makes none of the inputs of {self.op_type} that this pattern follows, {list(self.slots)}"


@dataclass(frozen=True, slots=True)
class GatherShapeLost(Reason):
    code: ClassVar[str] = "gather-shape"
    op: str
    shape: Shape
    gathered: Shape

    def __str__(self) -> str:
        return f"{self.op} turns the gathered shape {shape_text(self.gathered)} into {shape_text(self.shape)}"


@dataclass(frozen=True, slots=True)
class SecondGather(Reason):
    code: ClassVar[str] = "second-gather"
    op: str
    gather: str

    def __str__(self) -> str:
        return f"{self.op} gathers again from the result of {self.gather}"


@dataclass(frozen=True, slots=True)
class ReducesGatherAxis(Reason):
    code: ClassVar[str] = "reduces-gather-axis"
    op: str
    gather: str
    axis: int

    def __str__(self) -> str:
        return f"{self.op} sums over axis {self.axis}, along which {self.gather} gathers"


@dataclass(frozen=True, slots=True)
class HoldsScatter(Reason):
    code: ClassVar[str] = "holds-scatter"
    op: str

    def __str__(self) -> str:
        return f"it holds {self.op}, and this pattern keeps scatters and sums apart"


@dataclass(frozen=True, slots=True)
class UseCount(Reason):
    code: ClassVar[str] = "use-count"
    count: int

    def __str__(self) -> str:
        return (
            f"the result of its dominant op has {counted(self.count, 'use')}, and this pattern needs "
            "exactly one"
        )


@dataclass(frozen=True, slots=True)
class NotTheReader(Reason):
    code: ClassVar[str] = "not-the-reader"
    op: str

    def __str__(self) -> str:
        return f"it does not read {self.op} itself"


@dataclass(frozen=True, slots=True)
class ShapeDiffers(_DiffersFromArea):
    code: ClassVar[str] = "shape"
    tensor: Literal["input", "result"]
    shape: Shape
    other_area: int
    other_shape: Shape

    def _clause(self, name: Callable[[int], str]) -> str:
        return (
            f"the {self.tensor} of its dominant op is {shape_text(self.shape)}, and that of "
            f"{name(self.other_area)} is {shape_text(self.other_shape)}"
        )


@dataclass(frozen=True, slots=True)
class Stitched(Reason):
    code: ClassVar[str] = "stitched"

    def __str__(self) -> str:
        return "it is stitched, and this pattern takes plain reductions only"


@dataclass(frozen=True, slots=True)
class OverSiblingBound(Reason):
    code: ClassVar[str] = "sibling-bound"
    held: int
    offered: int
    bound: int

    def __str__(self) -> str:
        return (
            f"{self.held} + {self.offered} ops would pass the fixed bound of {self.bound} on horizontal "
            "fusion"
        )


@dataclass(frozen=True, slots=True)
class ReshapesNeeded(Reason):
    code: ClassVar[str] = "reshapes-needed"
    count: int

    def __str__(self) -> str:
        return "every Reshape in it feeds other work of the kernel"
