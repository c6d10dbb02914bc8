"""Op classes: how much an op rearranges its data, and so how hard it is to fuse."""

from collections.abc import Mapping
from enum import IntEnum
from functools import cache

from explorer.fusion.targets import Release
from explorer.graph.data import table


class OpClass(IntEnum):
    """The classes from light to heavy. Only the GPU splitter has UNKNOWN, and only the C++ one VIRTUAL."""

    UNKNOWN = 0
    VIRTUAL = 1
    RESHAPE = 2
    ELEMWISE = 3
    BROADCAST = 4
    REDUCE = 5
    OPAQUE = 6

    def __str__(self) -> str:
        return self.name

    def __format__(self, spec: str) -> str:
        return format(self.name, spec)


UNKNOWN, VIRTUAL, RESHAPE, ELEMWISE, BROADCAST, REDUCE, OPAQUE = OpClass

LIGHT = BROADCAST
"""The highest class that counts as light."""

INJECTIVE = ELEMWISE
"""The relation of an edge on which each element is read once. Any other edge is BROADCAST."""


@cache
def op_classes(release: Release) -> Mapping[str, OpClass]:
    """The C++ splitter's table. Ops that it leaves out are OPAQUE."""
    return {op: OpClass[name] for op, name in release.data["op_classes"].items()}


@cache
def gpu_class(op_type: str) -> OpClass:
    """An op outside the GPU splitter's table is UNKNOWN, which passes every "at most" test."""
    classes = table("fusion/split/gpu/op_classes").items()
    return next((OpClass[name] for name, ops in classes if op_type in ops), UNKNOWN)
