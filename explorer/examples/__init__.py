"""The gallery: a small graph for each pattern and each kind of refusal, and real recorded models."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module

from explorer.graph import Model
from explorer.graph.errors import look_up

FIRST_EXAMPLE = "layer-norm"
"""What the page opens on if it is given nothing."""
_MODULES = ("basics", "real_models", "patterns", "outside", "refusals", "device", "gpu", "gpu_refusals")
_Maker = Callable[[], Model]


@dataclass(frozen=True)
class Example:
    name: str
    group: str
    lesson: str
    """One line on what the example shows."""
    make: _Maker
    shows: tuple[str, ...]
    """The names of the patterns that merge in it, and the codes of its refusals. A test checks them."""
    target: str
    flags: str
    release: str | None
    tab: str
    """The part of the page that it opens on: steps, why, tune, scopes, build, select or parallel."""

    def model(self) -> Model:
        model = self.make()
        return replace(
            model,
            name=self.name,
            lesson=self.lesson,
            paths=(f"example:{self.name}",),
            target=model.target or self.target,
            flags=model.flags or self.flags,
            release=self.release or model.release,
        )


_KNOWN: dict[str, Example] = {}


def example(
    group: str,
    *,
    shows: str = "",
    target: str = "cpu",
    flags: str = "",
    release: str | None = None,
    tab: str = "steps",
) -> Callable[[_Maker], _Maker]:
    """Add a function to the gallery. Its name, with dashes, is the example's; its docstring the lesson."""

    def register(make: _Maker) -> _Maker:
        name, lesson = make.__name__.replace("_", "-"), " ".join((make.__doc__ or "").split())
        _KNOWN[name] = Example(name, group, lesson, make, tuple(shows.split()), target, flags, release, tab)
        return make

    return register


@cache
def gallery() -> Mapping[str, Example]:
    """Returns all examples by name, the introductory ones first."""
    modules = [import_module(f"{__name__}.{module}").__name__ for module in _MODULES]
    return dict(sorted(_KNOWN.items(), key=lambda item: modules.index(item[1].make.__module__)))


def find_example(name: str) -> Example:
    return look_up("example", name, gallery())
