"""Drops unread outputs again after the split, this time from kernels."""

from dataclasses import replace

from explorer.fusion.cluster import eliminate_redundant_output as earlier

PASS = replace(earlier.PASS, phase="afterwards", level=2)
