"""The names of composite kernels: making one, and checking the one that a file bears."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import prod
from typing import Any, ClassVar

from explorer.fusion.reason import Reason
from explorer.graph.tensor import DTYPE_BYTES
from explorer.kernels.json_text import dumps, std_hash

STEM_LIMIT = 80

_RULE_A = ("input_desc", "op_desc", "output_desc", "parallel_fusion")
_RULE_B = (*_RULE_A, "process")
_RULE_C = (*_RULE_B, "version", "target_info", "buffer_stitch", "symbol_calc_expr", "dynamic_input_index")
_HASHED_KEYS = {"A": _RULE_A, "B": _RULE_B, "C": _RULE_C}
_UNHASHED_IN_LONE_OP = ("id", "op", "platform", "composite")
_WRITERS = {
    "A": "MindSpore 1.5 and earlier",
    "B": "MindSpore 1.6 and 1.7",
    "C": "MindSpore 1.8 and later",
    "lone op": "a single op",
}
_ADDRESS = re.compile(r'"ptr_address":"[^"]*"')
_HASH_IN_NAME = re.compile(r"_(\d{10,20})(?:_\d{1,9})?(?:#\d+)?$")
"""Finds the hash in a name. Old releases add a counter, so a hash must have at least ten digits."""


@dataclass(frozen=True, slots=True)
class NameMatches(Reason):
    code: ClassVar[str] = "name-matches"
    rule: str

    def __str__(self) -> str:
        return f"the name matches under rule {self.rule} ({_WRITERS[self.rule]})"


@dataclass(frozen=True, slots=True)
class NoHashInName(Reason):
    code: ClassVar[str] = "no-hash-in-name"

    def __str__(self) -> str:
        return "there is no hash in the name"


@dataclass(frozen=True, slots=True)
class NameDiffers(Reason):
    code: ClassVar[str] = "name-differs"
    claimed: int
    computed: int

    def __str__(self) -> str:
        return "the file was changed after it was generated, or is from an unknown version"


def check_name(kernel: Mapping[str, Any]) -> NameMatches | NoHashInName | NameDiffers:
    """Checks a file's name against the hash of its content, which `json_text.loads` must have read."""
    claimed = hash_in(str(kernel.get("op", "")))
    if claimed is None:
        return NoHashInName()
    hashes = dict(_possible_hashes(kernel))
    rule = next((rule for rule, computed in hashes.items() if computed == claimed), None)
    return NameMatches(rule) if rule else NameDiffers(claimed, next(iter(hashes.values())))


def hash_in(name: str) -> int | None:
    return int(found[1]) if (found := _HASH_IN_NAME.search(name)) else None


def composite_hash(kernel: Mapping[str, Any], rule: str = "C") -> int:
    return _text_hash({key: kernel[key] for key in _HASHED_KEYS[rule] if key in kernel})


def kernel_name(stem: str, number: int) -> str:
    """Joins a stem and a hash. A long stem loses its middle, so that a last word such as `split` stays."""
    if len(stem) > STEM_LIMIT:
        tail = stem[stem.rfind("_") :] if "_" in stem[1 - STEM_LIMIT :] else ""
        stem = f"{stem[: STEM_LIMIT - len(tail)]}_more{tail}"
    return f"Fused_{stem}_{number}"


def io_bytes(kernel: Mapping[str, Any]) -> tuple[tuple[int | None, ...], tuple[int | None, ...]]:
    """The size of each input and of each output; None where a dimension or the dtype is unknown."""
    inputs = [tensor for group in kernel.get("input_desc") or () for tensor in group]
    return tuple(map(_bytes, inputs)), tuple(map(_bytes, kernel["output_desc"]))


def _bytes(tensor: Mapping[str, Any]) -> int | None:
    width, shape = DTYPE_BYTES.get(str(tensor.get("data_type"))), tensor.get("shape")
    if width is None or not isinstance(shape, list) or not all(type(n) is int and n >= 0 for n in shape):
        return None
    size: int = width * prod(shape)
    return size


def _possible_hashes(kernel: Mapping[str, Any]) -> Iterator[tuple[str, int]]:
    if "op_desc" not in kernel:
        yield "lone op", _text_hash({key: kernel[key] for key in kernel if key not in _UNHASHED_IN_LONE_OP})
        return
    for rule in ("C",) if "version" in kernel else ("A", "B"):
        yield rule, composite_hash(kernel, rule)


def _text_hash(hashed: Mapping[str, Any]) -> int:
    # MindSpore cuts the addresses out of the text, which leaves their commas behind.
    return std_hash(_ADDRESS.sub("", dumps(hashed)))
