"""Patterns of a user's own."""

import inspect
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from explorer.fusion.reason import Reason
from explorer.fusion.split.area import Area
from explorer.fusion.split.area_graph import AreaGraph
from explorer.fusion.split.op_classes import BROADCAST
from explorer.fusion.split.pattern import Direction, Pattern
from explorer.fusion.split.reasons import Declined
from explorer.graph import ExplorerError, Frame, Help
from explorer.graph.errors import UnfilledError, nearest, unknown_name


@dataclass(frozen=True)
class AreaView:
    """What a user's pattern sees of an area."""

    id: int
    types: tuple[str, ...]
    """The types of its ops; the dominant comes first."""
    op_class: str
    volume: int | None
    is_output: bool
    producers: int
    users: int
    broadcast: bool = False
    """For a neighbour: whether its edge to the visited area is a broadcast."""

    @property
    def dominant(self) -> str:
        return self.types[0]

    @property
    def size(self) -> int:
        return len(self.types)


class RuleError(ExplorerError):
    """A function of the user's pattern raised an exception, most often because of a typing mistake."""

    def __init__(self, pattern: str, role: str, rule: Callable[..., object], cause: Exception) -> None:
        headline = (
            f"The `{role}` function of the pattern {pattern!r} failed with {type(cause).__name__}: {cause}"
        )
        super().__init__(headline, help=_hints(role, rule, cause))
        calls = traceback.extract_tb(cause.__traceback__)[1:]  # the first call is ours
        own = tuple(Frame(call.filename, call.lineno or 0, call.line or "") for call in calls[:1])
        self.message = replace(self.message, sources=own)

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of a traceback, which would lead through the splitter."""
        return str(self.message).splitlines()


def _hints(role: str, rule: Callable[..., object], cause: Exception) -> list[Help]:
    if isinstance(cause, AttributeError) and isinstance(cause.obj, AreaView):
        facts = [name for name in dir(cause.obj) if not name.startswith("_")]
        guess = "".join(f"Did you mean `{name}`? " for name in nearest(cause.name or "", facts, 1))
        return [Help(f"{guess}An area has these facts: {', '.join(facts)}.")]
    arguments = ["area"] if role == "visits" else ["area", "neighbour"]
    try:
        inspect.signature(rule).bind(*arguments)
    except (TypeError, ValueError):
        return [Help(f"Write it as `lambda {', '.join(arguments)}: ...`.")]
    return []


class CustomPattern(Pattern):
    """A pattern made of two functions. Each returns True to accept, or a text (or False) to refuse.

    `visits(area)` picks the areas to work on, and `takes(area, neighbour)` judges each producer (forward) or
    user (backward). The circle test and the size limit apply as to any pattern. It runs last, or just
    `before` the pattern of that name.
    """

    grounds = "your rule accepts it, and no circle"

    def __init__(
        self,
        name: str,
        *,
        visits: Callable[[AreaView], bool | str],
        takes: Callable[[AreaView, AreaView], bool | str],
        direction: Direction = "forward",
        before: str | None = None,
    ) -> None:
        if direction not in ("forward", "backward"):
            raise unknown_name("direction", direction, ("forward", "backward"))
        self.name, self.direction, self.before = name, direction, before
        self.summary = (takes.__doc__ or "A pattern of your own.").strip().splitlines()[0]
        self._visits, self._takes = visits, takes

    def _check(self) -> None:
        for name, rule in ("visits", self._visits), ("takes", self._takes):
            if not callable(rule):
                fault = f"Give {name}= a function, such as a lambda, not {rule!r}."
                raise UnfilledError("a function") if rule is ... else ExplorerError(fault)

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return self._refusal(
            self._ask("visits", self._visits, _view(area, areas)), "this pattern does not visit it"
        )

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        producer, user = (neighbour, area) if self.direction == "forward" else (area, neighbour)
        seen = _view(neighbour, areas, broadcast=user.producers[producer] is BROADCAST)
        answer = self._ask("takes", self._takes, _view(area, areas), seen)
        return self._refusal(answer, "this pattern does not take it") or areas.circle(producer, user)

    def _ask(self, role: str, rule: Callable[..., object], *views: AreaView) -> object:
        try:
            return rule(*views)
        except Exception as error:
            raise RuleError(self.name, role, rule, error) from error

    def _refusal(self, answer: object, default: str) -> Reason | None:
        if answer is ...:
            raise UnfilledError("your rule")
        if not isinstance(answer, bool | str):
            raise ExplorerError(f"Pattern {self.name!r} must answer True, False or a reason, not {answer!r}.")
        return None if answer is True else Declined(answer or default)


def with_custom(patterns: Sequence[Pattern], custom: Sequence[CustomPattern]) -> list[Pattern]:
    result = list(patterns)
    for pattern in custom:
        pattern._check()
        names = [known.name for known in result]
        if pattern.name in names:
            raise ExplorerError(f"There is already a pattern named {pattern.name!r}.")
        if pattern.before is not None and pattern.before not in names:
            raise unknown_name("pattern", pattern.before, names)
        result.insert(len(result) if pattern.before is None else names.index(pattern.before), pattern)
    return result


def _view(area: Area, areas: AreaGraph, broadcast: bool = False) -> AreaView:
    types = tuple(op.type for op in areas.ops(area))
    counts = len(area.producers), len(area.users)
    return AreaView(area.id, types, area.op_class.name, area.volume, area.is_output, *counts, broadcast)
