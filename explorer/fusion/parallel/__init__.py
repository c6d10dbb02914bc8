"""Parallel fusion: kernels that do not depend on each other, packed into one launch."""

from explorer.fusion.parallel.engine import PIPELINE_MAX_NUM_FOR_FUSE, parallel_fusion
from explorer.fusion.parallel.record import Group, ParallelFusion, Step
from explorer.fusion.parallel.search import Window
from explorer.fusion.parallel.switch import why_off

__all__ = [
    "PIPELINE_MAX_NUM_FOR_FUSE",
    "Group",
    "ParallelFusion",
    "Step",
    "Window",
    "parallel_fusion",
    "why_off",
]
