"""`dvm_kernel_*.txt`: the body of each kernel that DVM was given, with its machine code in between."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from explorer.graph import InputError, Op
from explorer.graph.graph import UniqueNames
from explorer.graph.progress import Progress
from explorer.readers import limits
from explorer.readers.ir.dump import build_graph
from explorer.readers.ir.listing import Listing, parse_listing
from explorer.readers.text import read_lines

SECTION = re.compile(r"^[ \t]*\[(func graph|dvm kernel|\w+ shape list)\] \S+ (\S+)", re.MULTILINE)


def read_dvm_dump(file: Path, progress: Progress) -> list[Op]:
    """A fused node for each kernel. The file does not say which kernel reads which."""
    names, kernels = UniqueNames(), []
    for (_, kind, name), section in groupby(_sectioned(file, progress), key=lambda line: line[0]):
        if kind == "func graph":
            listing = parse_listing(file, (line for _, line in section))
            kernels.append(_kernel(listing, names.claim(name), names))
    if not kernels:
        raise InputError("it has DVM's machine code, but no '[func graph]' with a kernel's ops", file)
    return kernels


def _sectioned(file: Path, progress: Progress) -> Iterator[tuple[tuple[int, str, str], tuple[int, str]]]:
    section = 0, "", ""
    for number, line in read_lines(file, limits.DUMP_BYTES, progress):
        if line[0] == "[" and (start := SECTION.match(line)):
            section = number, start[1], start[2]
        yield section, (number, line)


def _kernel(listing: Listing, name: str, names: UniqueNames) -> Op:
    subgraph = listing.subgraphs[listing.entry]
    if "graph_kernel" not in subgraph.attrs or not 1 < len(subgraph.nodes) <= limits.CLUSTER_OPS:
        cause = f"{name} should have a 'graph_kernel' line, and ops up to the limit of {limits.CLUSTER_OPS:,}"
        raise InputError(cause, listing.file, subgraph.line)
    for number, node in enumerate(subgraph.nodes):  # the dump gives them no names
        op_type = re.search(r"= (?:PrimFunc_)?(\w+)\(", node.text[0])
        node.name = f"{name}/{op_type[1] if op_type else 'Return'}-op{number}"
    body = replace(build_graph(listing, names, is_body=True), name=subgraph.attrs["graph_kernel"])
    return replace(body.as_node(name), node_attrs=subgraph.attrs)
