"""What a dump's text shows of the process that wrote it, found without parsing the dump."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from explorer.graph import InputError
from explorer.readers import limits
from explorer.readers.runs.survey import Found
from explorer.readers.text import read_blocks

MARKS: Mapping[str, re.Pattern[str]] = {
    # Each release lists under [signs.marks] which of these its dumps can hold.
    "zero_copy_attribute": re.compile(r"enable_zero_copy_in_graph"),
    "empty_input_list": re.compile(r"IsFeatureMapInputList: *\n"),
    "filled_input_list": re.compile(r"IsFeatureMapInputList: \([\d, ]+\) *\n"),
    "old_parser_folder": re.compile(r"mindspore/_extends/parse/"),
    "new_parser_folder": re.compile(r"mindspore/graph/_parse/"),
    # Kernel selection gives a weight its device dtype on GPU and Ascend, but not on CPU.
    "untyped_weight": re.compile(r"<Unknownx[^>\n]*> +: +IsWeight: true"),
    "typed_weight": re.compile(r":  <(?!Unknownx)\w+\[const vector\][^>\n]*> +: +IsWeight: true"),
    # A pass that only CPU and GPU run gives each MatMul this attribute.
    "matmul_formats": re.compile(r"left_format: "),
}
"""Texts that only some releases or devices write."""


@dataclass(frozen=True)
class Fingerprint:
    address: int | None
    """Where the main graph lay in memory. All dumps of one graph in one run print the same address."""
    marks: frozenset[str]
    """The keys of `MARKS` whose text the dump holds."""


def read_fingerprint(dump: Found) -> Fingerprint:
    """A damaged file gives what stands before the damage. The error comes later, if the dump is needed."""
    instance = re.compile(rf"subgraph instance: {re.escape(dump.entry)} : 0x([0-9a-f]{{1,16}})")
    address, marks = None, set()
    with suppress(InputError):
        for block in read_blocks(dump.path, limits.DUMP_BYTES):
            if address is None and (found := instance.search(block)):
                address = int(found[1], 16)
            marks |= {name for name, text in MARKS.items() if name not in marks and text.search(block)}
    return Fingerprint(address, frozenset(marks))
