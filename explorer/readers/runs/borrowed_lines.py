"""Finds the ops of a training step to which even the front end has given the line of another call.

Calls of one function on the same types, such as `a + b`, share a graph until the gradients have been built.
Some of its copies then keep the call stack of another copy. The true line is lost, but the loss shows: only
a loop can make several ops with exactly the same stack, and it makes as many of each op in its body.
"""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence

from explorer.graph import Frame
from explorer.readers.ir.listing import Node

_DIFFERENTIATED = re.compile(r'[{ ](forward_)?unique_id: "(\d+)"')
"""The copies of one op share this number. A gradient op has the number of its forward op."""


def with_borrowed_lines(nodes: Sequence[Node]) -> set[int]:
    """Returns the positions of the forward ops that may have another call's line, and of their gradients."""
    marks = {
        position: found
        for position, node in enumerate(nodes)
        if (found := _DIFFERENTIATED.search(node.text[-1])) and not (node.name or "").startswith("recompute")
    }
    forward = {position: nodes[position] for position, found in marks.items() if not found[1]}
    copies = Counter(marks[position][2] for position in forward)
    # Nested loops repeat a stack unevenly, so within a loop the line must stand out in its file as well.
    often_on_its_line = _more_often_than_usual(
        forward, _line, lambda node: (line := _line(node)) and line.file
    )
    doubtful = {
        position
        for position in _more_often_than_usual(forward, lambda node: tuple(node.trace), _loop)
        if copies[marks[position][2]] > 1 and (position in often_on_its_line or not _loop(nodes[position]))
    }
    origins = {(marks[position][2], _line(nodes[position])) for position in doubtful}
    gradients = marks.keys() - forward.keys()
    return doubtful | {each for each in gradients if (marks[each][2], _line(nodes[each])) in origins}


def _more_often_than_usual(
    nodes: Mapping[int, Node], place: Callable[[Node], Hashable], region: Callable[[Node], Hashable]
) -> set[int]:
    """Returns the ops whose type occurs at their place more often than is usual in their region.

    Outside any region, once is usual.
    """
    regions: dict[Hashable, dict[Hashable, list[int]]] = defaultdict(lambda: defaultdict(list))
    for position, node in nodes.items():
        op_type = node.text[0].partition(" = ")[2].partition("(")[0]
        regions[region(node)][op_type, place(node)].append(position)
    found: set[int] = set()
    for name, places in regions.items():
        usual = statistics.mode(map(len, places.values())) if name else 1
        found.update(*(positions for positions in places.values() if len(positions) > usual))
    return found


def _line(node: Node) -> Frame | None:
    return Frame.nearest_to_user(node.stack)


def _loop(node: Node) -> tuple[str, ...]:
    """Returns the op's trace up to the innermost loop around it."""
    depths = [depth for depth, frame in enumerate(node.stack, 1) if frame.text.startswith(("for ", "while "))]
    return tuple(node.trace[: max(depths, default=0)])
