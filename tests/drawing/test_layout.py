from itertools import combinations

import pytest

import explorer as fx
from explorer.drawing import layout
from explorer.drawing.colours import area_colours
from explorer.drawing.render import RenderError, render
from explorer.drawing.sketch import sketch_cluster
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings


def largest_split(name):
    model = fx.example(name)
    return max(fuse(model, Settings.for_model(model)).splits, key=lambda split: len(split.graph.ops))


def time_out(*arguments):
    raise RenderError("too slow")


@pytest.mark.parametrize("renderer", [render, time_out])
def test_nodes_do_not_overlap_and_edges_lead_down(renderer, monkeypatch):
    monkeypatch.setattr(layout, "render", renderer)
    split = largest_split("forces")
    sketch = sketch_cluster(split.graph, split.broadcast_edges)
    centres = layout.lay_out(sketch).centres
    assert all(centres[edge.tail][1] < centres[edge.head][1] for edge in sketch.edges)
    for (one, (x0, y0)), (other, (x1, y1)) in combinations(zip(sketch.nodes, centres, strict=True), 2):
        assert abs(y0 - y1) >= 30 or 2 * abs(x0 - x1) >= one.size[0] + other.size[0]


def test_stubs_lose_no_edge():
    graph = largest_split("forces").graph
    sketch = sketch_cluster(graph, ())
    assert any(node.kind == "stub" for node in sketch.nodes)
    drawn = {(edge.origin, edge.head) for edge in sketch.edges if edge.origin < len(graph.ops)}
    assert drawn == {(p, op) for op, producers in enumerate(graph.producers) for p in producers}


def test_graphviz_is_stopped_at_its_time_limit():
    with pytest.raises(RenderError, match="within"):
        render("digraph { slow -> layout }", "plain", seconds=0)


def test_neighbours_differ_in_colour_at_the_end():
    split = largest_split("layer-norm")
    colours = area_colours(split)
    assert all(colours[area] != colours[user] for area, users in split.result.users.items() for user in users)
