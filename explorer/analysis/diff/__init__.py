"""Two runs side by side."""

from explorer.analysis.diff.decisions import FirstDifference
from explorer.analysis.diff.kernels import KernelChange
from explorer.analysis.diff.result import Diff, diff

__all__ = ["Diff", "FirstDifference", "KernelChange", "diff"]
