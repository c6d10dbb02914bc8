"""The cluster pass's choice of which nodes go together.

Each node that is still alone is a seed, last node first. It takes the eligible nodes that it reaches through
producers, except any that also reach it through a node outside, which would close a circle. MindSpore
collects all candidates and then prunes them, which is quadratic on a residual network. One sweep from the
seed towards the inputs gives the same groups, and stops as soon as no candidate is left.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from heapq import heapify, heappop, heappush
from typing import NamedTuple

from explorer.graph import Graph

_RANK_GAP = 1 << 20
_SHORT_SWEEP = 16
_RUNS_KEPT = 3


class Cut(NamedTuple):
    """The numbers of a seed, of a neighbour that it could not take, and of a node on a path between them."""

    seed: int
    dropped: int
    through: int


class Groups(NamedTuple):
    members: list[list[int]]
    """A partition of the op numbers, each group in rising order."""
    cuts: list[Cut]


def form_groups(graph: Graph, eligible: Sequence[bool]) -> Groups:
    """Groups the eligible nodes. `graph` must be in MindSpore's order, which decides the seeds' order."""
    return _Grouping(graph, eligible).run()


class _Grouping:
    """The graph with each group contracted to one of its nodes."""

    def __init__(self, graph: Graph, eligible: Sequence[bool]) -> None:
        self._graph = graph
        self._is_item = [op.type == "TupleGetItem" for op in graph.ops]
        self._can_join = [may or item for may, item in zip(eligible, self._is_item, strict=True)]
        self._members = [[number] for number in range(len(graph.ops))]
        self._inputs = [set(producers) for producers in graph.producers]
        self._users = [set(users) for users in graph.users]
        self._rank = [number * _RANK_GAP for number in range(len(graph.ops))]
        """A topological rank for each node: it is higher than the ranks of all the node's inputs."""
        self._cuts: list[Cut] = []

    def run(self) -> Groups:
        for seed in reversed(range(len(self._members))):
            if self._can_join[seed] and len(self._members[seed]) == 1:
                taken = self._without_stray_items(self._sweep(seed))
                if len(taken) > 1:
                    self._merge(taken, seed)
        return Groups(sorted(sorted(group) for group in self._members if group), self._cuts)

    def _sweep(self, seed: int) -> set[int]:
        """Visit users before producers, so that each node's fate is known when its turn comes."""
        taken: set[int] = set()
        wanted = {seed}
        blocked: dict[int, int] = {}
        queue, queued = [(-self._rank[seed], seed)], {seed}
        passed, next_look = 0, _SHORT_SWEEP
        while wanted:
            node = heappop(queue)[1]
            if node in wanted:
                wanted.remove(node)
                taken.add(node)
                if len(self._members[node]) == 1:  # a formed cluster is taken, but not searched through
                    self._want(self._inputs[node], wanted, blocked, seed)
            else:
                passed += 1
                self._block(self._inputs[node], blocked.get(node, node), wanted, blocked, seed)
            if wanted:
                for producer in self._inputs[node] - queued:
                    queued.add(producer)
                    heappush(queue, (-self._rank[producer], producer))
                if passed == next_look:
                    next_look *= 2
                    self._block_distant([n for _, n in queue if n not in wanted], wanted, blocked, seed)
        return taken

    def _want(self, nodes: Iterable[int], wanted: set[int], blocked: dict[int, int], seed: int) -> None:
        for node in nodes:
            if self._can_join[node] and node in blocked:
                self._note_cut(seed, node, blocked[node])
            elif self._can_join[node]:
                wanted.add(node)

    def _block(
        self, nodes: Iterable[int], through: int, wanted: set[int], blocked: dict[int, int], seed: int
    ) -> None:
        for node in nodes:
            blocked.setdefault(node, through)
            if node in wanted:
                wanted.remove(node)
                self._note_cut(seed, node, through)

    def _note_cut(self, seed: int, dropped: int, through: int) -> None:
        if not self._is_item[dropped] or self._can_join[min(self._graph.producers[dropped], default=dropped)]:
            self._cuts.append(Cut(seed, dropped, through))

    def _block_distant(
        self, frontier: list[int], wanted: set[int], blocked: dict[int, int], seed: int
    ) -> None:
        """Marks distant candidates as blocked where that is certain, to spare a long sweep."""
        outside = [node for node in frontier if node in blocked or not self._can_join[node]]
        for node in outside[:_SHORT_SWEEP]:
            runs = self._ancestor_runs[node]
            behind = [each for each in wanted if any(low <= each <= high for low, high in runs)]
            self._block(behind, blocked.get(node, node), wanted, blocked, seed)

    @cached_property
    def _ancestor_runs(self) -> list[list[tuple[int, int]]]:
        """For each op, the longest runs of consecutive numbers that hold only it and ops that it needs."""
        known: list[list[tuple[int, int]]] = []
        for number, producers in enumerate(self._graph.producers):
            runs: list[tuple[int, int]] = []
            for low, high in sorted([(number, number), *(run for each in producers for run in known[each])]):
                if runs and low <= runs[-1][1] + 1:
                    runs[-1] = (runs[-1][0], max(high, runs[-1][1]))
                else:
                    runs.append((low, high))
            known.append([*sorted(runs[:-1], key=lambda run: run[0] - run[1])[:_RUNS_KEPT], runs[-1]])
        return known

    def _without_stray_items(self, taken: set[int]) -> set[int]:
        for node in sorted(taken):
            if self._is_item[node] and len(self._members[node]) == 1 and not self._inputs[node] & taken:
                taken.remove(node)
        return taken

    def _merge(self, taken: set[int], seed: int) -> None:
        kept = max(taken, key=lambda node: (len(self._members[node]), node))
        for node in taken - {kept}:
            self._members[kept] += self._members[node]
            self._members[node] = []
            for near, far in ((self._inputs, self._users), (self._users, self._inputs)):
                near[kept].discard(node)
                for neighbour in near[node] - taken:
                    far[neighbour].remove(node)
                    far[neighbour].add(kept)
                    near[kept].add(neighbour)
        self._is_item[kept] = False
        self._place(kept, self._rank[seed])

    def _place(self, group: int, highest: int) -> None:
        """Rank a new group between its inputs and users, and push up the users for which there is no room."""
        rank = self._rank.__getitem__
        below_users = min(map(rank, self._users[group]), default=highest + 1) - 1
        above_inputs = max(map(rank, self._inputs[group]), default=below_users - 1) + 1
        self._rank[group] = max(above_inputs, min(highest, below_users))
        if above_inputs <= below_users:
            return
        least = {user: rank(group) + 1 for user in self._users[group] if rank(user) <= rank(group)}
        queue = [(rank(user), user) for user in least]
        heapify(queue)
        while queue:
            node = heappop(queue)[1]
            self._rank[node] = least[node]
            for user in self._users[node]:
                if rank(user) <= rank(node):
                    if user not in least:
                        heappush(queue, (rank(user), user))
                    least[user] = max(least.get(user, 0), rank(node) + 1)
