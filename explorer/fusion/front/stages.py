"""Gives the splitter its input."""

from collections.abc import Hashable
from dataclasses import dataclass

from explorer.fusion.reason import Reason
from explorer.fusion.settings import Settings
from explorer.graph import Graph, Model


@dataclass(frozen=True)
class Prepared:
    graph: Graph
    """As it enters the splitter: each fused node is a cluster."""
    exact: bool
    decisions: tuple[Reason, ...] = ()
    notes: tuple[str, ...] = ()


def prepare(model: Model, settings: Settings) -> tuple[Prepared, ...]:
    """The splitter's input for each compiled graph."""
    return tuple(Prepared(each.latest, exact=each.clustered is not None) for each in model.graphs)


def front_key(settings: Settings) -> Hashable:
    """Equal for settings under which `prepare` gives the same result."""
    return settings.target.name, settings.release
