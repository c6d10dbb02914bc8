"""Compares two runs: of one model under two settings, or before and after an edit."""

from explorer.analysis.diff.changes import KernelChange
from explorer.analysis.diff.decisions import FirstDifference
from explorer.analysis.diff.result import Diff, diff

__all__ = ["Diff", "FirstDifference", "KernelChange", "diff"]
