"""The stages before the splitter: from a model to the graph that the splitter is given."""

from explorer.fusion.front.stages import Prepared, front_key, prepare

__all__ = ["Prepared", "front_key", "prepare"]
