"""Positions for a sketch. A graph is laid out once; steps only recolour it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from sys import intern
from typing import Any, NamedTuple

import graphviz

from explorer.drawing.render import RenderError, render
from explorer.drawing.sketch import Node, Sketch, heights

Point = tuple[float, float]

_DOT_NODES = 2000
_DOT_SECONDS = 10
_POINTS_PER_INCH = 72
_GAP = 26
_ROW = 72


class Layout(NamedTuple):
    centres: list[Point]
    curves: Iterable[list[Point]]
    """For each edge: its start, then three points for each cubic segment. The y axis points down."""


def lay_out(sketch: Sketch) -> Layout:
    """Places the nodes with Graphviz, or in plain rows if the graph is too large or Graphviz fails."""
    if 0 < len(sketch.nodes) <= _DOT_NODES:
        with suppress(RenderError):
            return _read_plain(sketch, render(_boxes_dot(sketch), "plain", _DOT_SECONDS))
    return _in_rows(sketch)


def _boxes_dot(sketch: Sketch) -> str:
    """Writes DOT with only the boxes' sizes, so that no font and no name from a file reaches Graphviz."""
    effort = {"nslimit": "4", "mclimit": "0.5"} if len(sketch.nodes) > 300 else {}
    dot = graphviz.Digraph(
        graph_attr={"nodesep": f"{_GAP / _POINTS_PER_INCH:.2f}", "ranksep": "0.36", **effort},
        node_attr={"shape": "box", "fixedsize": "true", "label": ""},
        edge_attr={"dir": "none"},
    )
    for index, node in enumerate(sketch.nodes):
        width, height = (f"{side / _POINTS_PER_INCH:.3f}" for side in node.size)
        dot.node(str(index), width=width, height=height)
    dot.edges((str(edge.tail), str(edge.head)) for edge in sketch.edges)
    return str(dot.source)


def _read_plain(sketch: Sketch, plain: str) -> Layout:
    def points(numbers: Sequence[str]) -> list[Point]:
        values = [float(number) * _POINTS_PER_INCH for number in numbers]
        return [(x, -y) for x, y in zip(values[::2], values[1::2], strict=True)]

    centres: dict[int, Point] = {}
    curves: dict[tuple[int, int], list[Point]] = {}
    for kind, *words in map(str.split, plain.replace("\\\n", "").splitlines()):
        if kind == "node":
            centres[int(words[0])] = points(words[1:3])[0]
        elif kind == "edge":
            curves[int(words[0]), int(words[1])] = points(words[3 : 3 + 2 * int(words[2])])
    if len(curves) < len(sketch.edges):
        raise RenderError("Graphviz found no route for an edge.")
    placed = [centres[index] for index in range(len(sketch.nodes))]
    return Layout(placed, [curves[edge.tail, edge.head] for edge in sketch.edges])


def _in_rows(sketch: Sketch) -> Layout:
    """Lays a graph out in linear time: in rows from the outputs upward, each node above its users."""
    height = heights(len(sketch.nodes), sketch.edges)
    users, rows = defaultdict(list), defaultdict(list)
    for edge in sketch.edges:
        users[edge.tail].append(edge.head)
    for index, row in enumerate(height):
        rows[row].append(index)
    x = [0.0] * len(sketch.nodes)
    for row in sorted(rows):
        wishes = sorted((sum(x[user] for user in users[n]) / (len(users[n]) or 1), n) for n in rows[row])
        widths = [sketch.nodes[node].size[0] + _GAP for _, node in wishes]
        for (_, node), place in zip(wishes, _spread([wish for wish, _ in wishes], widths), strict=True):
            x[node] = place
    centres = [(x[node], -float(_ROW * row)) for node, row in enumerate(height)]
    below = {tail: x[max(heads, key=height.__getitem__)] for tail, heads in users.items() if heads}
    curves = (_curve(sketch, centres, e.tail, e.head, below[e.tail]) for e in sketch.edges)
    return Layout(centres, curves)


def _spread(wishes: Sequence[float], widths: Sequence[float]) -> list[float]:
    """Moves boxes in a row as little as possible so that none overlap (isotonic regression)."""
    offsets, edge = [], 0.0
    for width in widths:
        offsets.append(edge + width / 2)
        edge += width
    blocks: list[tuple[float, int]] = []
    for wish, offset in zip(wishes, offsets, strict=True):
        total, count = wish - offset, 1
        while blocks and blocks[-1][0] / blocks[-1][1] > total / count:
            total, count = total + blocks[-1][0], count + blocks.pop()[1]
        blocks.append((total, count))
    shifts = [total / count for total, count in blocks for _ in range(count)]
    return [shift + offset for shift, offset in zip(shifts, offsets, strict=True)]


def _curve(sketch: Sketch, centres: Sequence[Point], tail: int, head: int, below: float) -> list[Point]:
    """Returns an edge's curve. A long edge bends around `below`, the place of the tail's nearest user."""
    (x0, y0), (x1, y1) = centres[tail], centres[head]
    y0, y1 = y0 + sketch.nodes[tail].size[1] / 2, y1 - sketch.nodes[head].size[1] / 2
    if y1 - y0 > _ROW:  # it passes other rows: swing out, so that it does not seem to end at their nodes
        side = 1 if x0 >= below else -1
        swing = side * (sketch.nodes[tail].size[0] + (y1 - y0) / 8)
        return [(x0 + 20 * side, y0), (x0 + swing, y0 + _GAP), (x1 + swing, y1 - _GAP), (x1 + 20 * side, y1)]
    x1 += max(-20, min(20, (x0 - x1) / 4))
    return [(x0, y0), (x0, (y0 + y1) / 2), (x1, (y0 + y1) / 2), (x1, y1)]


def scene_view(sketch: Sketch) -> dict[str, Any]:
    """The laid-out graph, as the page draws it."""
    layout = lay_out(sketch)
    nodes = [
        _node(node, centre, index in sketch.results)
        for index, (node, centre) in enumerate(zip(sketch.nodes, layout.centres, strict=True))
    ]
    edges = [(*edge, _path(curve)) for edge, curve in zip(sketch.edges, layout.curves, strict=True)]
    return {
        "id": str(hash(tuple(hash(repr(each)) for each in (*nodes, *edges)))),
        "nodes": nodes,
        "edges": edges,
    }


def _node(node: Node, centre: Point, is_result: bool) -> dict[str, Any]:
    view: dict[str, Any] = {"kind": node.kind, "label": node.label, "box": (*map(round, centre), *node.size)}
    if op := node.op:
        view |= {"name": op.name, "detail": node.detail, "result": is_result}
        if op.body:
            view["holds"] = [member.name for member in op.body.ops]
        elif op.source:
            view["source"] = intern(op.source.long)
    return view


def _path(curve: list[Point]) -> str:
    start, *rest = (f"{x:.0f},{y:.0f}" for x, y in curve)
    return f"M{start}C{' '.join(rest)}"
