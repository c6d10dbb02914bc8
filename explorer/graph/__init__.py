"""Tensors, ops, graphs and models: the values that every other layer works on."""

from explorer.graph.builder import Value
from explorer.graph.errors import ExplorerError, InputError
from explorer.graph.graph import Frame, Graph, Op
from explorer.graph.message import Help, Message
from explorer.graph.model import (
    CompiledGraph,
    GraphBuilder,
    Model,
    RecordedArea,
    RecordedMatch,
    RecordedSplit,
)
from explorer.graph.tensor import DEFAULT_FORMAT, MONAD, Shape, Tensor

__all__ = [
    "DEFAULT_FORMAT",
    "MONAD",
    "CompiledGraph",
    "ExplorerError",
    "Frame",
    "Graph",
    "GraphBuilder",
    "Help",
    "InputError",
    "Message",
    "Model",
    "Op",
    "RecordedArea",
    "RecordedMatch",
    "RecordedSplit",
    "Shape",
    "Tensor",
    "Value",
]
