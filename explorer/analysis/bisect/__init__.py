"""Finds the fused kernel, or the pass, that changes a job's values, and the flags that restore them."""

from explorer.analysis.bisect.bisecting import STEPS, bisect
from explorer.analysis.bisect.result import Bisection, Culprit

__all__ = ["STEPS", "Bisection", "Culprit", "bisect"]
