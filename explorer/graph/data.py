"""Reads the TOML tables that ship with the package."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def table(path: str) -> dict[str, Any]:
    """Reads a TOML file. `path` starts at the package's root and has no suffix: `fusion/op_names`."""
    return tomllib.loads(files("explorer").joinpath(f"{path}.toml").read_text(encoding="utf-8"))
