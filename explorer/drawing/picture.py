"""A still picture of one step, as DOT or SVG."""

import re
from base64 import b64encode
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from textwrap import fill
from typing import Any

import graphviz

from explorer.analysis.narration import accounts
from explorer.drawing.colours import area_colours, hex_colour
from explorer.drawing.render import render
from explorer.drawing.sketch import sketch_cluster
from explorer.fusion.reason import counted
from explorer.fusion.split.snapshot import AreaState, Snapshot
from explorer.fusion.split.trace import Split

_MOST_OPS = 120
"""In a cluster with more ops than this, each area is drawn as one box."""
_MOST_AREAS, _MOST_EDGES = 300, 600
"""With more areas or edges, Graphviz takes too long, so only a neighbourhood is drawn."""
_NEIGHBOURHOOD = 24
_FONT = {"fontname": "Helvetica", "fontsize": "11", "fontcolor": "#1c2330"}
_OUTLINES = {
    "visited": {"color": "#1c2330", "penwidth": "2.5"},
    "taken": {"color": "#15803d", "penwidth": "2"},
    "refused": {"color": "#c62828", "penwidth": "2"},
    "trimmed": {"color": "#b45309", "penwidth": "2"},
}


@dataclass(frozen=True, repr=False)
class Picture:
    """A drawing as DOT and as SVG. A notebook shows it as an image."""

    dot: str
    note: str | None = None
    """A sentence for the user, if only a part of the cluster is drawn."""

    @property
    def svg(self) -> str:
        return render(self.dot, "svg")

    def as_image(self, description: str, style: str) -> str:
        """Returns an HTML `img` element with the SVG embedded in it."""
        source = f"data:image/svg+xml;base64,{b64encode(self.svg.encode()).decode()}"
        return f'<img alt="{description}" style="{style}" src="{source}">'

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return "<Picture: see .svg and .dot>"


def draw_step(split: Split, step: int) -> Picture:
    """Draws the areas before a step, with its verdicts. A step of `len(split.steps)` draws the result."""
    snapshot, states, caption = split.result, {}, ""
    if step < len(split.steps):
        snapshot, account = split.before(step), next(accounts(split, step, step + 1))
        states = {each.area: each.status for each in account.outcomes} | {split.steps[step].area: "visited"}
        caption = fill(f"{split.steps[step].pattern}: {account.sentence}", 70)
    shown, note = _shown_areas(snapshot, states) if len(split.graph.ops) > _MOST_OPS else ((), None)
    caption = "\n".join(filter(None, [caption, note]))
    dot = graphviz.Digraph(
        graph_attr={"label": _text(caption), "bgcolor": "white", "ranksep": "0.3", "pad": "0.15", **_FONT},
        node_attr={
            "shape": "box",
            "style": "rounded,filled",
            "fillcolor": "white",
            "color": "#9aa3b2",
            **_FONT,
        },
        edge_attr={"color": "#6b7486", "arrowsize": "0.6"},
    )
    if shown:
        _draw_areas(dot, split, snapshot, states, shown)
    else:
        _draw_ops(dot, split, snapshot, states)
    return Picture(dot.source, note)


def _shown_areas(snapshot: Snapshot, states: Collection[int]) -> tuple[Collection[int], str | None]:
    """Chooses the areas to draw: all, or if there are too many, those near the step or the largest."""
    areas, users = snapshot.areas, snapshot.users
    is_small = len(areas) <= (_MOST_OPS if states else _MOST_AREAS)
    if is_small and sum(map(len, users.values())) <= _MOST_EDGES:
        return areas, None
    if states:
        shown = [area for area in reversed(list(states)) if area in areas][:_NEIGHBOURHOOD]
        which = "which this step concerns"
    else:
        import networkx as nx  # slow to import

        largest = max(areas, key=lambda area: len(areas[area].ops))
        graph: nx.Graph[int] = nx.from_dict_of_lists({area: sorted(users[area]) for area in areas})
        shown, which = (
            list(islice(nx.bfs_tree(graph, largest), _NEIGHBOURHOOD)),
            f"around the largest, area {largest}",
        )
    return dict.fromkeys(shown), f"Of {len(areas):,} areas, {len(shown):,} are drawn, {which}."


def _draw_ops(dot: Any, split: Split, snapshot: Snapshot, states: dict[int, str]) -> None:
    sketch, colours = sketch_cluster(split.graph, split.broadcast_edges), area_colours(split)
    for area in snapshot.areas.values():
        with dot.subgraph(name=f"cluster_{area.id}") as box:
            box.attr(label="", **_area_look(area, colours, states))
            for op in dict.fromkeys(area.ops):
                node = sketch.nodes[op]
                # The dominant op names the area: a label on the box would be crossed by edges.
                title = f"\n{_title(area, states)}" if op == area.ops[0] else ""
                if snapshot.home[op] == area.id:
                    box.node(f"n{op}", _text(f"{node.label}  {node.detail}{title}"))
                else:
                    box.node(
                        f"n{op}_in_{area.id}", _text(f"{node.label} (copy){title}"), style="rounded,dashed"
                    )
    for index, node in enumerate(sketch.nodes):
        if node.op is None:
            dot.node(f"n{index}", _text(node.label), shape="plain", style="")
    for edge in sketch.edges:
        dot.edge(f"n{edge.tail}", f"n{edge.head}", style="dashed" if edge.is_broadcast else None)


def _draw_areas(
    dot: Any, split: Split, snapshot: Snapshot, states: dict[int, str], shown: Collection[int]
) -> None:
    colours = area_colours(split)
    for area in (snapshot.areas[number] for number in shown):
        size = f"{split.graph.ops[area.ops[0]].type}, {counted(len(area.ops), 'op')}"
        dot.node(f"a{area.id}", _text(f"{size}\n{_title(area, states)}"), **_area_look(area, colours, states))
        dot.edges((f"a{area.id}", f"a{user}") for user in sorted(snapshot.users[area.id]) if user in shown)


def _title(area: AreaState, states: dict[int, str]) -> str:
    facts = [area.op_class.name, "basic" if area.mode == "basic" else None, states.get(area.id)]
    return f"area {area.id}: {', '.join(filter(None, facts))}"


def _area_look(area: AreaState, colours: list[int], states: dict[int, str]) -> dict[str, str]:
    return {
        "style": "rounded,filled",
        "fillcolor": hex_colour(colours[area.id], 0.9),
        "color": hex_colour(colours[area.id], 0.75),
        **_OUTLINES.get(states.get(area.id, ""), {}),
    }


def _text(text: str) -> Any:
    """Keeps a name from being read as an escape, an entity or an HTML label."""
    printable = re.sub(r"[\x00-\x09\x0b-\x1f\x7f]", "?", text)
    return graphviz.nohtml(printable.replace("\\", "\\\\").replace("&", "&amp;").replace("\n", "\\n"))
