"""Each pattern and each refusal of the GPU splitter, on the gallery's small graphs."""

import pytest

from explorer.examples import find_example
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.fusion.split.gpu import copy_reasons, defects
from explorer.fusion.split.gpu import reasons as gpu
from explorer.fusion.split.gpu.reshape_guard import changed_axes
from explorer.fusion.split.op_classes import REDUCE, RESHAPE
from explorer.fusion.split.reasons import CyclicAreas


def split_of(name):
    model = find_example(f"gpu-{name}").model()
    return fuse(model, Settings.for_model(model)).splits[0]


@pytest.mark.parametrize(
    ("name", "patterns", "areas"),
    [
        (
            "elementwise",
            "elemwise_depth elemwise_width broadcast_depth broadcast_width",
            "Neg Exp Abs Mul BroadcastTo Sqrt Tile Mul Add | BroadcastTo Neg",
        ),
        ("broadcast", "broadcast_bwd_depth broadcast_bwd_width", "Exp Add | Sqrt Mul Sub"),
        ("reduce", "reduce_depth reduce_output", "Mul ReduceSum Sqrt"),
        ("stitch", "reduce_width broadcast_bwd_width reduce_stitch", "Exp ReduceSum Reciprocal Mul"),
        ("recompute", "reduce_width recompute", "Cast ReduceSum | Cast Sub"),
        ("scatter", "broadcast_tot", "Exp | Neg TensorScatterAdd"),
        ("csr", "link_csr", "Mul CSRReduceSum"),
        (
            "slice-transpose",
            "strided_slice transpose injective_output",
            "Exp StridedSlice Abs | Neg Transpose",
        ),
        ("one-hot", "onehot_fwd onehot_bwd", "Sub OneHot Mul"),
        (
            "gather",
            "broadcast_tot gather_scatter gather_reduce",
            "Gather Neg UnsortedSegmentSum | Gather ReduceSum",
        ),
        ("overflow-check", "elemany", "IsNan ElemAny"),
        ("output-reshape", "reshape output_reshape", "Exp | Reshape Neg | Reshape"),
        ("lone-reshape", "isolate_reshape", "Reshape CumSum"),
        ("horizontal", "horizontal_broadcast", "Exp Neg | Add"),
        (
            "horizontal-cousins",
            "horizontal_broadcast horizontal_reduce horizontal_opaque",
            "Neg Abs | StridedSlice StridedSlice | Neg Abs | ReduceSum ReduceMax",
        ),
        ("cyclic-assign", "assign", "CumSum | Exp CumSum Assign"),
        ("lost-copy", "recompute", "Exp | Exp BroadcastTo | BroadcastTo Add"),
    ],
)
def test_pattern(name, patterns, areas):
    split = split_of(name)
    assert list(dict.fromkeys(step.pattern for step in split.steps if step.changes)) == patterns.split()
    assert " | ".join(" ".join(split.graph.ops[n].type for n in sorted(a.ops)) for a in split.areas) == areas


@pytest.mark.parametrize(
    ("name", "pattern", "reason"),
    [
        ("reduce-guard", "reduce_output", gpu.ReduceBarrier("ReduceMax-op0", "Sub-op0")),
        ("reduce-depth", "broadcast_bwd_depth", gpu.ReduceEdge()),
        ("reshape-guard", "reduce_depth", gpu.ReshapeShutIn("Reshape-op0", "Add-op0", "ReduceSum-op0")),
        ("reduce-depth", "reduce_depth", gpu.OverReduceDepth(size=3, bound=2)),
        ("precision-risk", "reduce_width", gpu.PrecisionRisk(size=10, bound=10)),
        ("atomic-add", "reduce_output", gpu.AtomicAdd(reduced=None, bound=1024)),
        ("atomic-add", "reduce_output", gpu.LargeFullReduction(elements=16384, bound=12288)),
        ("side-branch", "reduce_output", gpu.SideBranch(paths=2, size=3)),
        ("small-stitch", "reduce_stitch", gpu.FullReduction()),
        ("small-stitch", "reduce_stitch", gpu.SmallReduction(elements=32 * 64, needed=12288)),
        ("small-stitch", "reduce_stitch", gpu.SmallSeam(elements=8192 * 8, needed=2**20)),
        ("stitch-axes", "reduce_stitch", gpu.NoStitchPrefix("ReduceSum-op1", elements=1024, needed=8192)),
        ("stitch-axes", "reduce_stitch", gpu.StitchPrefixDiffers("Mul-op1", (2, 8192), (8192,))),
        ("stitch-reductions", "reduce_stitch", gpu.SeveralReductions(2)),
        ("scatter", "broadcast_tot", gpu.WrongOperand("TensorScatterAdd", (1, 2))),
        ("gather", "gather_scatter", gpu.GatherShapeLost("ReduceSum-op0", (16, 1), (16, 64))),
        ("gather-path", "gather_reduce", gpu.ReducesGatherAxis("ReduceSum-op0", "Gather-op0", 0)),
        ("gather-path", "gather_scatter", gpu.SecondGather("Gather-op2", "Gather-op1")),
        ("gather-path", "gather_reduce", gpu.HoldsScatter("UnsortedSegmentSum-op0")),
        ("transpose-uses", "injective_output", gpu.UseCount(2)),
        ("transpose-uses", "injective_output", gpu.NotTheReader("Transpose-op1")),
        ("horizontal", "horizontal_broadcast", gpu.ShapeDiffers("result", (4, 32, 64), 0, (32, 64))),
        ("sibling-bound", "horizontal_broadcast", gpu.OverSiblingBound(held=33, offered=32, bound=64)),
        ("unlike-cousins", "horizontal_reduce", gpu.AxesDiffer((0,), 3, (1,))),
        ("stitched-sibling", "horizontal_reduce", gpu.Stitched()),
        ("reduce-guard", "recompute", copy_reasons.HeavyChain("ReduceMax-op0", REDUCE)),
        ("not-recomputed", "recompute", copy_reasons.CostlyChain("Cast-op0", read=8192, written=4096)),
        ("not-recomputed", "recompute", copy_reasons.ForkedChain("Mul-op0", inputs=2)),
        ("not-recomputed", "recompute", copy_reasons.LongChain("Tanh-op11", bound=11)),
        ("not-recomputed", "recompute", copy_reasons.SeveralUses(2)),
        ("not-recomputed", "recompute", copy_reasons.NothingShared()),
        ("precision-risk", "recompute", copy_reasons.CopyNotWanted(tuple(f"Tanh-op{n}" for n in range(10)))),
        ("shared-reshape", "recompute", copy_reasons.NothingToCompute(RESHAPE)),
        ("stale-path", "reduce_output", defects.StalePath((0, 1, 2))),
        ("output-reshape", "output_reshape", gpu.ReshapesNeeded(1)),
    ],
)
def test_refusal(name, pattern, reason):
    steps = [step for step in split_of(name).steps if step.pattern == pattern]
    assert reason in [s.refusal for s in steps] + [v.refusal for s in steps for v in s.verdicts + s.vetoes]
    assert str(reason)


@pytest.mark.parametrize(
    ("name", "struck"),
    [
        ("cyclic-assign", [("assign", CyclicAreas())]),
        ("any-sibling", [("horizontal_broadcast", defects.AnySibling(REDUCE))]),
        ("lost-copy", [("recompute", defects.LostCopy(("Exp-op0",)))]),
        ("missing-edge", [("recompute", defects.MissingEdge(user)) for user in (4, 3)]),
        ("horizontal", []),
        ("stale-path", []),
    ],
)
def test_defect(name, struck):
    assert [(step.pattern, step.defect) for step in split_of(name).steps if step.defect] == struck


def test_a_stitch_marks_the_reduction_and_ignores_the_limit():
    model = find_example("gpu-stitch").model()
    (area,) = fuse(model, Settings.for_model(model, limit=2)).splits[0].areas
    assert (len(area.ops), area.stitches) == (4, (1,))


@pytest.mark.parametrize(
    ("before", "after", "changed"),
    [
        ((4, 6, 8), (24, 8), ({-3, -2}, {-2})),
        ((4, 6, 8), (4, 48), ({-2, -1}, {-1})),
        ((4, 6), (1, 4, 6), (set(), {-3})),
    ],
)
def test_changed_axes(before, after, changed):
    assert changed_axes(before, after) == changed
