"""Fusion Explorer: see how MindSpore fuses operators, one decision at a time.

The names in `__all__` are the public API. The subpackages are not.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from explorer.api import (
        ExplorerError,
        GraphBuilder,
        Model,
        Pattern,
        Run,
        capture,
        check,
        diff,
        example,
        explore,
        fuse,
        gallery,
        load,
        sweep,
    )

__all__ = [
    "ExplorerError",
    "GraphBuilder",
    "Model",
    "Pattern",
    "Run",
    "capture",
    "check",
    "diff",
    "example",
    "explore",
    "fuse",
    "gallery",
    "load",
    "sweep",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that a command or a worker process pays only for the layers that it needs."""
    if name in __all__:
        return getattr(import_module("explorer.api"), name)
    raise AttributeError(f"module 'explorer' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
