"""Up to release 2.5, MindSpore runs this pass in its cluster stage."""

from explorer.fusion.simplify.convert_bfloat16 import PASS

__all__ = ["PASS"]
