"""The circle check: a scope cannot become one node if one of its inputs needs one of its results."""

from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from explorer.fusion.reason import Reason, listed
from explorer.graph import MONAD
from explorer.kernels.tbe.view import TbeGraph

_NAMED_ON_PATH = 3


@dataclass(frozen=True, slots=True)
class Circle(Reason):
    code = "circle"
    path: tuple[int, ...]
    """The numbers of the ops on a path that leaves the scope and comes back to it."""
    names: tuple[str, ...]
    upstream_checks: bool
    """Whether MindSpore itself checks for circles in this layout. v0.5 does not."""

    def __str__(self) -> str:
        first, *outside, last = self.names
        if len(outside) > _NAMED_ON_PATH:
            outside[_NAMED_ON_PATH - 1 :] = [f"{len(outside) - _NAMED_ON_PATH + 1} more ops"]
        remark = "" if self.upstream_checks else " (MindSpore v0.5 would not notice)"
        return (
            f"the result of {first} leaves the scope and comes back to {last} through {listed(outside)}, "
            f"so the fused kernel would wait for itself{remark}"
        )


class CircleFinder:
    """Checks scopes one by one. Those passed to `fuse` count as single nodes from then on."""

    def __init__(self, view: TbeGraph, scopes: Iterable[Sequence[int]]) -> None:
        self._view = view
        self._component = view.graph.components(scopes)  # a circle lies within one of them
        self._fused: dict[int, Sequence[int]] = {}

    def fuse(self, members: Sequence[int]) -> None:
        self._fused.update(dict.fromkeys(members, members))

    def find(self, members: Sequence[int]) -> Circle | None:
        """The shortest way out of the scope and back into it."""
        graph, component = self._view.graph, self._component[members[0]]
        came_from: dict[int, int | None] = dict.fromkeys(members)
        queue = deque(members)
        while queue:
            number = queue.popleft()
            for user in (*graph.users[number], *self._fused.get(number, ())):
                if user in members and self._is_input(number, user, members):
                    return self._circle(number, user, came_from)
                if user not in came_from and self._component[user] == component:
                    came_from[user] = number
                    queue.append(user)
        return None

    def _is_input(self, number: int, member: int, members: Collection[int]) -> bool:
        """Whether the op counts as an input of the scope. Monads, Loads and members' items do not."""
        graph = self._view.graph
        return graph.ops[number].type != "Load" and any(
            graph.producer.get(tensor) == number
            and tensor.dtype != MONAD
            and self._view.source(tensor).op not in members
            for tensor in graph.ops[member].inputs
        )

    def _circle(self, last_outside: int, member: int, came_from: Mapping[int, int | None]) -> Circle:
        path = [member, last_outside]
        while (earlier := came_from[path[-1]]) is not None:
            path.append(earlier)
        path.reverse()
        names = tuple(self._view.names([number]) for number in path)
        return Circle(tuple(path), names, upstream_checks=not self._view.options.is_legacy)
