"""A colour for each area. The page's stylesheet has the same hues."""

import colorsys
from collections.abc import Iterable, Mapping

from explorer.fusion.split.trace import Split

HUES = (212, 32, 152, 278, 52, 186, 334, 96)


def distinct_colours(
    users: Mapping[int, Iterable[int]], settled: Mapping[int, int] | None = None
) -> dict[int, int]:
    """Gives each node an index into HUES that differs from its neighbours', where possible."""
    neighbours: dict[int, list[int]] = {node: [] for node in users}
    for node, others in users.items():
        for other in others:
            neighbours[node].append(other)
            neighbours[other].append(node)
    colours = dict(settled or {})
    for turn, node in enumerate(node for node in users if node not in colours):
        taken = {colours.get(other) for other in neighbours[node]}
        choices = [(turn + shift) % len(HUES) for shift in range(len(HUES))]
        colours[node] = next((colour for colour in choices if colour not in taken), choices[0])
    return colours


def area_colours(split: Split) -> list[int]:
    """Returns each area's colour, by area id. An area keeps its colour through all steps."""
    colours = distinct_colours(dict(enumerate(split.graph.users)), distinct_colours(split.result.users))
    return [colours.get(area, 0) for area in range(max(colours, default=-1) + 1)]


def hex_colour(colour: int, lightness: float) -> str:
    channels = colorsys.hls_to_rgb(HUES[colour] / 360, lightness, 0.7)
    return "#" + "".join(f"{round(channel * 255):02x}" for channel in channels)
