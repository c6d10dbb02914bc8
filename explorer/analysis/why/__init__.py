"""Why ops were not fused, and which flags would fuse them."""

from explorer.analysis.why.answer import Answer, Attempt
from explorer.analysis.why.crossings import Boundary, boundaries, boundary_table
from explorer.analysis.why.fixable import paying_fixes
from explorer.analysis.why.names import Named, find_op, find_ops
from explorer.analysis.why.question import why

__all__ = [
    "Answer",
    "Attempt",
    "Boundary",
    "Named",
    "boundaries",
    "boundary_table",
    "find_op",
    "find_ops",
    "paying_fixes",
    "why",
]
