"""The record of a split: its steps, from which the areas at any moment can be rebuilt."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, Literal, NamedTuple

from explorer.fusion.reason import Reason
from explorer.fusion.split.area import Mode, joined
from explorer.fusion.split.op_classes import OpClass
from explorer.fusion.split.size_limit import SizeCheck
from explorer.fusion.split.snapshot import AreaState, Snapshot
from explorer.graph import ExplorerError, Graph

Side = Literal["producer", "user", "sibling"]


class Verdict(NamedTuple):
    """What a pattern says of one neighbour. Without a refusal, it proposes to merge the neighbour."""

    area: int
    side: Side
    refusal: Reason | None


class Merge(NamedTuple):
    """`area` absorbs another area. In this and the other changes, class and mode are those afterwards."""

    area: int
    absorbed: int
    in_front: bool
    op_class: OpClass
    mode: Mode
    stitch: int | None = None
    """The op at whose result the two are stitched together, if they are."""


class Copy(NamedTuple):
    """`area` takes copies of ops that stay where they are, to compute them again."""

    area: int
    ops: tuple[int, ...]
    in_front: bool
    op_class: OpClass
    mode: Mode


class Detach(NamedTuple):
    """An op leaves `area` for a new area of its own."""

    area: int
    new: AreaState
    op_class: OpClass
    mode: Mode


Change = Merge | Copy | Detach


class Step(NamedTuple):
    """One pattern visiting one area."""

    pattern: str
    area: int
    refusal: Reason | None = None
    """Why the pattern does not apply to this area. It then looks at no neighbour."""
    verdicts: tuple[Verdict, ...] = ()
    size: SizeCheck | None = None
    """The size limit's sums, if the pattern matched and the limit was consulted."""
    changes: tuple[Change, ...] = ()
    vetoes: tuple[Verdict, ...] = ()
    """Proposals that passed the size limit and were then stopped by a guard."""
    defect: Reason | None = None
    """A fault of MindSpore's that struck here, and that we reproduce."""

    @property
    def proposed(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.refusal is None]

    @property
    def is_trim(self) -> bool:
        return self.size is not None and bool(self.size.dropped)


@dataclass(frozen=True)
class PatternInfo:
    name: str
    summary: str
    """One sentence on what the pattern is for."""
    grounds: str
    """A clause that says why the pattern accepts a neighbour."""
    disabled: Reason | None = None


@dataclass(slots=True)
class Digest:
    """A summary of a split's steps, which is known even where the steps were not recorded."""

    steps: int = 0
    """The number of steps."""
    trims: list[int] = field(default_factory=list)
    """The indices of the steps at which the size limit dropped a candidate."""
    defects: tuple[int, ...] = ()
    """The indices of the steps at which a defect of MindSpore's struck."""
    least_limit: int = 0
    """The lowest size limit that gives the same decisions."""
    next_limit: int | None = None
    """The lowest higher limit that changes a decision, if any does."""
    is_capped: bool = False
    """Whether DVM's cap on the size was applied."""

    @classmethod
    def of(cls, steps: Iterable[Step]) -> Digest:
        digest = cls()
        for step in steps:
            digest.steps += 1
            if step.defect:
                digest.defects += (digest.steps - 1,)
            if step.size:
                digest.add(step.size)
        return digest

    def add(self, check: SizeCheck) -> None:
        """Takes in the size check of the latest step."""
        self.least_limit = max(self.least_limit, check.least_limit)
        self.is_capped |= check.io_count is not None
        if check.dropped:
            self.add_trim(check.next_limit)

    def add_trim(self, next_limit: int | None) -> None:
        """Notes that the latest step dropped a candidate, which `next_limit` would have kept."""
        self.trims.append(self.steps - 1)
        if next_limit and (self.next_limit is None or next_limit < self.next_limit):
            self.next_limit = next_limit

    def holds_for(self, limit: int) -> bool:
        """Whether every step would decide the same under that size limit."""
        return self.least_limit <= limit and (self.next_limit is None or limit < self.next_limit)


class SplitResult(NamedTuple):
    """A split without its graph and its steps, which take far more time and memory."""

    patterns: tuple[PatternInfo, ...]
    start: tuple[AreaState, ...]
    broadcast_edges: frozenset[tuple[int, int]]
    areas: tuple[AreaState, ...]
    digest: Digest

    @classmethod
    def of(cls, split: Split) -> SplitResult:
        return cls(split.patterns, split.start, split.broadcast_edges, split.areas, split.digest)

    def as_split(self, name: str, graph: Graph, record: Callable[[], Split]) -> Split:
        """Makes a `Split` whose steps come from calling `record` when they are first read."""
        steps = DeferredSteps(self.digest, record)
        return Split(name, graph, self.patterns, self.start, self.broadcast_edges, steps, self.areas)


class DeferredSteps(Sequence[Step]):
    """The steps of a split whose result is known. The cluster is split again when they are first read."""

    def __init__(self, digest: Digest, run: Callable[[], Split]) -> None:
        self.digest, self._run = digest, run

    @cached_property
    def _steps(self) -> Sequence[Step]:
        return self._run().steps

    def __len__(self) -> int:
        return self.digest.steps

    def __getitem__(self, index: Any) -> Any:
        return self._steps[index]

    def __iter__(self) -> Iterator[Step]:
        return iter(self._steps)


@dataclass(frozen=True, eq=False, repr=False)
class Split:
    """One cluster, cut into areas. Ops are given by their number in `graph`."""

    name: str
    graph: Graph
    patterns: tuple[PatternInfo, ...]
    start: tuple[AreaState, ...]
    broadcast_edges: frozenset[tuple[int, int]]
    """The (producer, reader) pairs of ops between which a value is broadcast."""
    steps: Sequence[Step]
    areas: tuple[AreaState, ...]
    """The result, in MindSpore's order."""

    @cached_property
    def result(self) -> Snapshot:
        return Snapshot(self.graph, {area.id: area for area in self.areas})

    @cached_property
    def digest(self) -> Digest:
        return self.steps.digest if isinstance(self.steps, DeferredSteps) else Digest.of(self.steps)

    @property
    def trims(self) -> tuple[int, ...]:
        """The numbers of the steps at which the size limit dropped a candidate."""
        return tuple(self.digest.trims)

    @property
    def next_limit(self) -> int | None:
        """The smallest higher limit that would change a decision, if any would."""
        return self.digest.next_limit

    def step_index(self, number: int) -> int:
        """The index in `steps` of a step as users count them, from 1."""
        if number not in range(1, len(self.steps) + 1):
            raise ExplorerError(f"There is no step {number}: this cluster has steps 1 to {len(self.steps)}.")
        return int(number) - 1

    def before(self, step: int) -> Snapshot:
        """Returns the areas as they are before this step. A step of `len(steps)` gives the result."""
        replay = Replay(self.start)
        for earlier in islice(self.steps, step):
            replay.apply(earlier.changes)
        return Snapshot(self.graph, replay.states())

    def __repr__(self) -> str:
        return f"<Split {self.name}: {len(self.graph.ops)} ops in {len(self.areas)} areas>"


class Replay:
    """The areas, moved forward one step at a time."""

    def __init__(self, start: Iterable[AreaState]) -> None:
        self.ops: dict[int, Sequence[int]] = {}
        self.kinds: dict[int, tuple[OpClass, Mode]] = {}
        self._copies: dict[int, Counter[int]] = {}
        """How many copies of each op each area holds, besides any original."""
        self._stitches: dict[int, set[int]] = {}
        for area in start:
            self._add(area)

    def apply(self, changes: Iterable[Change]) -> None:
        for change in changes:
            own = self.ops[change.area]
            self.kinds[change.area] = change.op_class, change.mode
            if isinstance(change, Detach):
                self.ops[change.area] = rest = deque(own)
                rest.remove(change.new.ops[0])
                self._add(change.new)
                continue
            if isinstance(change, Merge):
                gained, copies = self.ops.pop(change.absorbed), self._copies.pop(change.absorbed, None)
                del self.kinds[change.absorbed]
                if change.stitch is not None:
                    self._stitches.setdefault(change.area, set()).add(change.stitch)
                if stitches := self._stitches.pop(change.absorbed, None):
                    self._stitches.setdefault(change.area, set()).update(stitches)
            else:
                gained, copies = change.ops, Counter(change.ops)
            self.ops[change.area] = joined(gained, own) if change.in_front else joined(own, gained)
            if copies:
                self._copies.setdefault(change.area, Counter()).update(copies)

    def states(self) -> Mapping[int, AreaState]:
        states = {area: AreaState(area, tuple(ops), *self.kinds[area]) for area, ops in self.ops.items()}
        for area, copies in self._copies.items():
            originals = Counter(self.ops[area]) - copies
            states[area] = states[area]._replace(copies=frozenset(self.ops[area]).difference(originals))
        for area, stitches in self._stitches.items():
            states[area] = states[area]._replace(stitches=tuple(sorted(stitches)))
        return states

    def _add(self, area: AreaState) -> None:
        self.ops[area.id] = area.ops
        self.kinds[area.id] = area.op_class, area.mode
