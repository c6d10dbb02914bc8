"""The lines of an `.ir` dump, sorted into subgraphs and nodes and checked against the dump's own counts."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from sys import intern

from explorer.graph import Frame, InputError
from explorer.graph.progress import Progress, silent
from explorer.readers import limits
from explorer.readers.ir.syntax import DEVICE_TYPE
from explorer.readers.text import read_lines

ENTRY = re.compile(r"^[ \t]*# ?IR entry *: @(\S+)", re.MULTILINE)

_NODE_START = re.compile(r"%\d+\(|Return\(")
_SUBGRAPH = re.compile(r"subgraph @([^\s(]+)(?: parent: \[[^\]]*\])? ?\((.*)\) \{")
_COUNT = re.compile(r"(?:# ?)?Total (subgraphs|params|number of cnodes) *: (\d{1,18})")
_FRAME = re.compile(r"# In file (.+?):(\d{1,9})(~\d+)?(?:, [\d~]+)?(?:/(.*?)/(?:<~~[^/]*/)?)?")
"""MindSpore may add a remark of its own after the quoted line."""
_FULL_NAME = "# Fullname with scope: ("


@dataclass(slots=True)
class Node:
    line: int
    text: list[str]
    """More than one line where a constant was printed as a matrix."""
    types: list[str] = field(default_factory=list)
    """The lines that start with a colon: inferred types, then perhaps symbols and device types."""
    name: str | None = None
    stack: list[Frame] = field(default_factory=list)
    trace: list[str] = field(default_factory=list)
    """The comments from which the stack was read. They also have the columns, and the enclosing loops."""

    @property
    def has_device_types(self) -> bool:
        return any(map(DEVICE_TYPE.search, self.types[1:]))


@dataclass
class Subgraph:
    name: str
    line: int
    parameters: list[str]
    attrs: dict[str, str]
    nodes: list[Node] = field(default_factory=list)


@dataclass
class Listing:
    file: Path
    entry: str = ""
    parameters: list[tuple[int, str]] = field(default_factory=list)
    """The main graph's, each with its line number."""
    subgraphs: dict[str, Subgraph] = field(default_factory=dict)


def read_listing(file: Path, progress: Progress = silent) -> Listing:
    return parse_listing(file, read_lines(file, limits.DUMP_BYTES, progress))


def parse_listing(file: Path, lines: Iterable[tuple[int, str]]) -> Listing:
    reader = _Reader(Listing(file))
    number = 0
    for number, line in lines:
        reader.read(number, line)
    reader.finish(number)
    return reader.listing


class _Reader:
    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self.read: Callable[[int, str], None] = self._between_subgraphs
        self._counts: dict[str, tuple[int, int]] = {}
        self._attrs: dict[str, str] = {}
        self._nodes: list[Node] = []
        self._nodes_read = 0

    def _between_subgraphs(self, number: int, line: str) -> None:
        if entry := ENTRY.match(line):
            if self.listing.entry:
                raise self._error("a second dump starts here; give each dump as a file of its own", number)
            self.listing.entry = entry[1]
        elif count := _COUNT.fullmatch(line):
            self._counts[count[1]] = int(count[2]), number
            self._check_size(int(count[2]), number)
        elif line.startswith("%para"):
            self.listing.parameters.append((number, line))
            self._check_size(len(self.listing.parameters), number)
        elif line == "subgraph attr:":
            self._attrs = {}
        elif header := _SUBGRAPH.fullmatch(line):
            self._open(Subgraph(header[1], number, re.findall(r"%[^,]+", header[2]), self._attrs))
        elif _NODE_START.match(line):
            raise self._error("this node is outside any subgraph", number)
        elif attr := re.fullmatch(r"(graph_kernel|node_name) ?: ?(.*)", line):
            self._attrs[attr[1]] = attr[2].strip('"')

    def _open(self, subgraph: Subgraph) -> None:
        if self.listing.subgraphs.setdefault(subgraph.name, subgraph) is not subgraph:
            raise self._error(f"@{subgraph.name} is listed twice", subgraph.line)
        self._nodes, self._attrs = subgraph.nodes, {}
        self.read = self._in_subgraph

    def _in_subgraph(self, number: int, line: str) -> None:
        if line[0] in "%R" and _NODE_START.match(line):
            self._nodes.append(Node(number, [line]))
            self._nodes_read += 1
            self._check_size(self._nodes_read, number)
        elif line == "}" and not self._nodes:  # a branch lists its parent so
            self.read = self._between_subgraphs
        elif not self._nodes:
            raise self._error("a subgraph must start with a node", number)
        elif number - self._nodes[-1].line > limits.NODE_LINES:
            raise self._error(f"a node has more lines than the limit of {limits.NODE_LINES:,}", number)
        elif line[0] == "#":
            _read_comment(self._nodes[-1], line)
        elif line[0] == ":":
            self._nodes[-1].types.append(intern(line))
        elif not self._nodes[-1].types:
            self._nodes[-1].text.append(line)
        elif line == "}":
            self.read = self._between_subgraphs
        elif line.startswith("subgraph "):
            raise self._error("the subgraph before this line has no end", number)

    def finish(self, last_line: int) -> None:
        listing = self.listing
        if not listing.entry:
            raise self._error("not an .ir dump: it has no '# IR entry' line", None)
        if self.read == self._in_subgraph:
            raise self._error("the dump is cut short: it ends inside a subgraph", last_line)
        if listing.entry not in listing.subgraphs:
            raise self._error(f"the dump is cut short: the main graph @{listing.entry} is missing", last_line)
        for key, noun, found in (
            ("subgraphs", "subgraphs", len(listing.subgraphs)),
            ("params", "parameters", len(listing.parameters)),
            ("number of cnodes", "nodes", self._nodes_read),
        ):
            stated, line = self._counts.get(key, (found, None))
            if stated != found:
                raise self._error(f"the dump says that it has {stated} {noun}, but it lists {found}", line)

    def _check_size(self, count: int, line: int) -> None:
        if count > limits.MODEL_OPS:
            raise self._error(f"the dump has more nodes than the limit of {limits.MODEL_OPS:,}", line)

    def _error(self, cause: str, line: int | None) -> InputError:
        return InputError(cause, self.listing.file, line)


def _read_comment(node: Node, line: str) -> None:
    if line.startswith(_FULL_NAME):
        node.name = line[len(_FULL_NAME) : -1]
    elif frame := _call_line(line):
        node.stack.append(frame)
        node.trace.append(intern(line))


@lru_cache(4096)
def _call_line(comment: str) -> Frame | None:
    """A range of lines is the enclosing `def`, which says nothing more."""
    match = _FRAME.fullmatch(comment)
    if not match or (match[3] and (match[4] or "def ").lstrip().startswith(("def ", "@"))):
        return None
    return Frame(match[1], int(match[2]), (match[4] or "").strip())
