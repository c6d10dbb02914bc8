"""The public Python API."""

from explorer.api.exercise import check
from explorer.api.functions import capture, diff, example, explore, fuse, gallery, load, sweep
from explorer.api.run import Run
from explorer.fusion.split.custom import CustomPattern as Pattern
from explorer.graph import ExplorerError, GraphBuilder, Model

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
