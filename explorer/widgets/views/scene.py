"""A laid-out graph, as the page draws it."""

from explorer.drawing.layout import Point, lay_out
from explorer.drawing.sketch import Node, Sketch
from explorer.widgets.views.blocks import Json


def scene_view(sketch: Sketch) -> Json:
    layout = lay_out(sketch)
    nodes = [
        _node(node, centre, index in sketch.results)
        for index, (node, centre) in enumerate(zip(sketch.nodes, layout.centres, strict=True))
    ]
    edges = [[*edge, _path(curve)] for edge, curve in zip(sketch.edges, layout.curves, strict=True)]
    return {"id": str(hash(repr((nodes, edges)))), "nodes": nodes, "edges": edges}


def _node(node: Node, centre: Point, is_result: bool) -> Json:
    view: Json = {"kind": node.kind, "label": node.label, "box": [*map(round, centre), *node.size]}
    if op := node.op:
        view |= {"name": op.name, "detail": node.detail, "result": is_result}
        if op.body:
            view["holds"] = [member.name for member in op.body.ops]
        elif op.source:
            view["source"] = str(op.source)
    return view


def _path(curve: list[Point]) -> str:
    start, *rest = (f"{x:.0f},{y:.0f}" for x, y in curve)
    return f"M{start}C{' '.join(rest)}"
