"""The pass of that name from before the split, now on kernels."""

from dataclasses import replace

from explorer.fusion.simplify import extend_output_for_update_state as earlier

PASS = replace(earlier.PASS, phase="afterwards", level=2)
