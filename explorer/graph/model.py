"""A model: the graphs that a user brought, with what the input says of how they were compiled."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from explorer.graph.builder import OpBuilder, Value
from explorer.graph.graph import Graph, Op
from explorer.graph.records import PassDump, Profile, Result

if TYPE_CHECKING:
    import networkx as nx

Kept = TypeVar("Kept")


@dataclass(frozen=True)
class CompiledGraph:
    """One graph that MindSpore compiled, at the stages for which we have it. At least one is present."""

    unfused: Graph | None = None
    """The graph before any op is expanded."""
    clustered: Graph | None = None
    """The graph as it enters the splitter: each fused node is a cluster."""
    result: Result | None = None
    """What the compiler made of `clustered`."""
    final_names: tuple[str, ...] = ()
    """The node names of a late dump that could not be traced to these ops to give a `result`."""
    dumps: tuple[PassDump, ...] = ()
    """The graph after each pass from expansion up to `clustered`. Only `verify` asks for them."""

    @property
    def latest(self) -> Graph:
        graph = self.clustered or self.unfused
        assert graph is not None
        return graph


@dataclass(frozen=True, slots=True)
class RecordedMatch:
    """A `matches` line of the debug log. Areas are given as (id, op numbers)."""

    pattern: str
    area: tuple[int, tuple[int, ...]]
    direction: Literal["forward", "backward"]
    candidates: tuple[tuple[int, tuple[int, ...]], ...]
    line: int


@dataclass(frozen=True, slots=True)
class RecordedArea:
    ops: tuple[int, ...]
    mode: Literal["basic", "composite"] | None
    """Whether the area became a kernel (composite) or plain ops (basic), if the record shows it."""


@dataclass(frozen=True)
class RecordedSplit:
    """What the real compiler said while it split one cluster."""

    file: str
    patterns: tuple[str, ...] = ()
    """The patterns that it ran, in order."""
    matches: tuple[RecordedMatch, ...] | None = None
    """The matches of its patterns, if the record is a debug log."""
    areas: tuple[RecordedArea, ...] | None = None
    """The final areas, if the record is a GPU split dump."""


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `fuse` works on. `target`, `flags` and `release` are None where the input does not say."""

    name: str
    graphs: tuple[CompiledGraph, ...]
    target: str | None = None
    flags: str | None = None
    release: str | None = None
    recorded: Mapping[str, RecordedSplit] = field(default_factory=dict)
    """What the real splitter logged or dumped of each cluster, by the cluster's name."""
    target_info: Mapping[str, Any] | None = None
    """The machine description in the run's own kernel JSON. It is part of a kernel's hash."""
    notes: tuple[str, ...] = ()
    """What a user should know about how the input was read."""
    is_built: bool = False
    """The model was built in Python, so there is no real run whose target and flags must be guessed."""
    lesson: str | None = None
    """What an example from the gallery is meant to show."""
    constants: frozenset[float] = frozenset()
    """The numbers in the run's own kernel JSON, with the digits that its dumps have lost."""
    profile: Profile | None = None
    possible_releases: tuple[str, ...] = ()
    """The releases that fit the input as well as `release` does."""
    candidates: tuple[tuple[str, str], ...] = ()
    """Each target and release that may have written the input, the likeliest first."""
    has_only_clusters: bool = False
    """The input, such as a log, lists clusters but not the ops between them."""
    paths: tuple[str, ...] = ()
    """The files and folders that it was read from, as the user gave them."""
    rank: int | None = None
    ranks: tuple[int, ...] = ()
    """All the ranks of a distributed job that the input has files of. `rank` is the one that was read."""
    uses_compile_cache: bool = False
    """The job switches MindSpore's compile cache on, so new flags are ignored until that cache is cleared."""
    is_from_stand_ins: bool = False
    """It was captured without its device, so nothing was computed."""
    compile_failure: str | None = None
    """MindSpore's own message, if it failed to compile the graph after the fusion passes."""

    @property
    def shows_whole_step(self) -> bool:
        """The input has every op of the model, so that totals of launches and bytes can be given."""
        return not (self.has_only_clusters or self.is_loose)

    def candidates_with(self, target: str | None, release: str | None) -> list[tuple[str, str]]:
        """Returns the candidates that have this target and this release. None stands for any.

        If no candidate has them, the user is asking what would happen there, and they replace the input's.
        """
        changed = dict.fromkeys((target or own[0], release or own[1]) for own in self.candidates)
        return [pair for pair in changed if pair in self.candidates] or list(changed)

    @property
    def has_results(self) -> bool:
        return any(each.result for each in self.graphs)

    @property
    def is_outline(self) -> bool:
        """Whether little more than the kernels' names is known, so that nothing can be replayed."""
        return any(
            each.result and each.result.shows in ("labels", "names", "clusters") for each in self.graphs
        )

    @property
    def is_loose(self) -> bool:
        """Whether the input has the compiler's kernels, but not which kernel reads which."""
        return any(
            each.result and each.result.shows in ("bodies", "names", "clusters") for each in self.graphs
        )

    def memo(self, kind: str, key: Hashable, make: Callable[[], Kept], keep: int | None = None) -> Kept:
        """Returns what `make` gave for this kind of result and this key, and calls it only the first time.

        This is the one cache for all that is worked out from a model, so that all of it is freed with the
        model. `keep` bounds the number of results of this kind: those used last are kept.
        """
        results: dict[Hashable, Kept] = vars(self).setdefault("_memo", {}).setdefault(kind, {})
        results[key] = result = results.pop(key) if key in results else make()
        for old in list(results)[:-keep] if keep else ():
            results.pop(old, None)
        return result

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_memo"}

    @classmethod
    def of_clusters(cls, name: str, clusters: Sequence[Op], **known: Any) -> Model:
        """A model of fused nodes whose surroundings are not known."""
        inputs = tuple(dict.fromkeys(tensor for node in clusters for tensor in node.inputs))
        outputs = tuple(tensor for node in clusters for tensor in node.outputs)
        return cls(name, (CompiledGraph(clustered=Graph(name, inputs, tuple(clusters), outputs)),), **known)

    @classmethod
    def of_graph(cls, graph: Graph, *, cluster: bool) -> Model:
        """Makes a model of the graph: as one cluster, or as a graph yet to be expanded and clustered."""
        if cluster:
            return cls.of_clusters(graph.name, [graph.as_node(graph.name)], is_built=True)
        return cls(graph.name, (CompiledGraph(unfused=graph),), is_built=True)

    @classmethod
    def from_networkx(cls, graph: nx.DiGraph[Any], *, cluster: bool = True) -> Model:
        """Read a directed graph whose nodes have a `type`. Missing shapes and dtypes are inferred."""
        from explorer.graph.interchange import from_networkx  # networkx is slow to import

        return cls.of_graph(from_networkx(graph), cluster=cluster)

    def to_networkx(self) -> nx.MultiDiGraph[str]:
        """A node for each input, constant and op, and an edge for each operand."""
        from explorer.graph.interchange import to_networkx

        return to_networkx(self.name, [compiled.latest for compiled in self.graphs])

    def __repr__(self) -> str:
        ops = sum(1 for compiled in self.graphs for _ in compiled.latest.leaves())
        return f"<Model {self.name}: {ops} ops>"


class GraphBuilder(OpBuilder):
    """Collects inputs and ops, inferring shapes and dtypes, until `build` turns them into a model."""

    _checks_calls = True

    def build(self, *outputs: Value, cluster: bool = True) -> Model:
        """Makes a model of the ops that the outputs need.

        They form one cluster, or with `cluster=False` a whole graph that is first expanded and clustered.
        """
        return Model.of_graph(self._graph(outputs), cluster=cluster)
