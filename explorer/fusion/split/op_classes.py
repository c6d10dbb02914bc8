"""Op classes: how much an op rearranges its data, and so how hard it is to fuse."""

import tomllib
from collections.abc import Mapping
from enum import IntEnum
from functools import cache
from importlib.resources import files


class OpClass(IntEnum):
    """In rising order. Only the GPU splitter has UNKNOWN, and only the C++ splitter VIRTUAL."""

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
"""An edge's relation is a class too: this one where each element is read once, else BROADCAST."""


@cache
def op_classes(release: str) -> Mapping[str, OpClass]:
    """The C++ splitter's table. Ops that it leaves out are OPAQUE."""
    data = tomllib.loads(files(__package__).joinpath("op_classes.toml").read_text())
    tables = (data["classes"], data["changes"].get(release, {}))
    return {op: OpClass[name] for table in tables for name, ops in table.items() for op in ops}
