"""Fusion Explorer: see how MindSpore fuses operators, one decision at a time.

The names in `__all__` are the public API. The subpackages are not.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from explorer.api.bisect import bisect
    from explorer.api.exercise import check
    from explorer.api.explain import explain
    from explorer.api.functions import (
        advise,
        build,
        capture,
        diff,
        example,
        explore,
        fuse,
        gallery,
        load,
        measure,
        sweep,
        tune,
    )
    from explorer.api.run import Run
    from explorer.fusion.split.custom import CustomPattern as Pattern
    from explorer.graph import ExplorerError, GraphBuilder, Model

__all__ = [
    "ExplorerError",
    "GraphBuilder",
    "Model",
    "Pattern",
    "Run",
    "advise",
    "bisect",
    "build",
    "capture",
    "check",
    "diff",
    "example",
    "explain",
    "explore",
    "fuse",
    "gallery",
    "load",
    "measure",
    "sweep",
    "tune",
]
_HOMES = {
    "bisect": "api.bisect",
    "check": "api.exercise",
    "explain": "api.explain",
    "Run": "api.run",
    "Pattern": "fusion.split.custom",
}
_HOMES |= dict.fromkeys(("ExplorerError", "GraphBuilder", "Model"), "graph")


def __getattr__(name: str) -> Any:
    """Import on first use, so that a command or a worker process pays only for the layers that it needs."""
    if name in __all__:
        module = import_module(f"explorer.{_HOMES.get(name, 'api.functions')}")
        return getattr(module, "CustomPattern" if name == "Pattern" else name)
    raise AttributeError(f"module 'explorer' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext explorer` calls this, to add the cell magic `%%fusion`."""
    shell.register_magic_function(import_module("explorer.api.magic").fusion, "cell")
