"""The gallery: a small graph for each pattern and each kind of refusal, and real recorded models."""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from explorer.examples.catalog import EXAMPLES, Example
from explorer.graph.errors import look_up

FIRST_EXAMPLE = "layer-norm"
"""What the page opens on if it is given nothing."""
_FIRST = ("basics", "real_models", "patterns", "refusals")


@cache
def gallery() -> Mapping[str, Example]:
    """The examples of every module in this package, the introductory ones first."""
    modules = [module.name for module in iter_modules(__path__)]
    for module in modules:
        import_module(f"{__name__}.{module}")
    place = {f"{__name__}.{module}": index for index, module in enumerate(dict.fromkeys([*_FIRST, *modules]))}
    return {
        each.name: each for each in sorted(EXAMPLES.values(), key=lambda each: place[each.make.__module__])
    }


def find_example(name: str) -> Example:
    return look_up("example", name, gallery())
