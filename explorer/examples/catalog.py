"""How an example is declared."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from explorer.graph import Model

_Maker = Callable[[], Model]


@dataclass(frozen=True)
class Example:
    name: str
    group: str
    lesson: str
    """One line."""
    make: _Maker
    shows: tuple[str, ...]
    """The patterns that merge something in it and the codes of the refusals that occur. A test holds them."""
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
            target=model.target or self.target,
            flags=model.flags or self.flags,
            release=self.release or model.release,
        )


EXAMPLES: dict[str, Example] = {}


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
        EXAMPLES[name] = Example(name, group, lesson, make, tuple(shows.split()), target, flags, release, tab)
        return make

    return register
