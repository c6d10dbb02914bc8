"""GPU kernel selection as MindSpore v0.5 did it: a native kernel, else an AKG one, else an error."""

from explorer.kernels.selection.selecting import OpSelection, Selection, select_kernels

__all__ = ["OpSelection", "Selection", "select_kernels"]
