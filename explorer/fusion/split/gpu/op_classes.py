"""The GPU splitter's table of op classes."""

import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

from explorer.fusion.split.op_classes import UNKNOWN, OpClass


def gpu_class(op_type: str) -> OpClass:
    """An op outside the table is UNKNOWN: the lowest class, which passes every "at most" test."""
    return _table().get(op_type, UNKNOWN)


@cache
def _table() -> Mapping[str, OpClass]:
    data = tomllib.loads(files(__package__).joinpath("op_classes.toml").read_text())
    return {op: OpClass[name] for name, ops in data.items() for op in ops}
