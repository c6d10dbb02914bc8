"""Runs the pass of the same name in `simplify/` again after the split, this time on kernels."""

from dataclasses import replace

from explorer.fusion.simplify import extend_output_for_update_state as earlier

PASS = replace(earlier.PASS, phase="afterwards", level=2)
