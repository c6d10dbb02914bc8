"""The record of the buffer-fusion passes. `str()` of a step is a sentence."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from explorer.fusion.reason import Reason, counted, listed
from explorer.kernels.tbe.circles import Circle
from explorer.kernels.tbe.fusion_json import fusion_kernel
from explorer.kernels.tbe.kernel import TbeKernel
from explorer.kernels.tbe.passes import PASSES
from explorer.kernels.tbe.refusals import Refusal
from explorer.kernels.tbe.view import TbeGraph

Scopes = Mapping[int, tuple[int, ...]]
"""Each scope's op numbers, in MindSpore's order, by rising scope id."""


@dataclass(frozen=True, slots=True)
class Reassignment(Reason):
    code = "reassignment"
    op: int
    name: str
    scope: int
    """The older scope, which loses the op."""
    left: tuple[int, ...]

    def __str__(self) -> str:
        rest = f"which keeps {counted(len(self.left), 'op')}" if self.left else "which is left empty"
        return f"{self.name} is taken from scope {self.scope}, {rest}"


@dataclass(frozen=True, slots=True)
class Match:
    """A pass finds its pattern and opens a scope."""

    code: ClassVar[str] = "match"
    pass_name: str
    summary: str
    scope: int
    members: tuple[int, ...]
    names: tuple[str, ...]
    reassignments: tuple[Reassignment, ...]

    @property
    def anchor(self) -> int:
        """The op at which the pass began, walking back from it."""
        return self.members[-1]

    def __str__(self) -> str:
        found = f"{self.pass_name} forms scope {self.scope} from {listed(list(self.names))}: {self.summary}."
        return " ".join([found, *(f"{reassignment}." for reassignment in self.reassignments)])


@dataclass(frozen=True, slots=True)
class Drop:
    """The circle check dissolves a scope."""

    code: ClassVar[str] = "drop"
    pass_name: ClassVar[str] = "CircleCheck"
    scope: int
    members: tuple[int, ...]
    circle: Circle

    def __str__(self) -> str:
        return f"Scope {self.scope} is dropped: {self.circle}."


Step = Match | Drop


@dataclass(frozen=True, eq=False)
class BufferFusion:
    """What the passes did to one graph."""

    view: TbeGraph
    steps: tuple[Step, ...]
    scopes: Scopes
    """The scopes that are left after all passes, and go on to the build."""
    use_counted: frozenset[int]
    """The ops whose uses a v0.5 pass has noted."""
    skipped_because: Refusal | None = None
    """Why no pass ran: v1.3 skips a graph that has an unknown shape."""
    _kernels: dict[int, TbeKernel | Refusal] = field(default_factory=dict, init=False, repr=False)

    def scopes_after(self, steps: int) -> Scopes:
        """The scopes once that many steps are done."""
        scopes: dict[int, tuple[int, ...]] = {}
        for step in self.steps[:steps]:
            apply_step(step, scopes)
        return scopes

    def kernel(self, scope: int) -> TbeKernel | Refusal:
        if scope not in self._kernels:
            members, noted = self.scopes[scope], self.use_counted
            self._kernels[scope] = fusion_kernel(self.view, members, scope_id=scope, use_counted=noted)
        return self._kernels[scope]

    def pass_of(self, scope: int) -> str:
        return self.steps[scope - 1].pass_name

    def on_device(self, tune_mode: str, device_id: int) -> Self:
        """Returns the same scopes with another tune mode and device id, which change the requests."""
        options = replace(self.view.options, tune_mode=tune_mode, device_id=device_id)
        return (
            self if options == self.view.options else replace(self, view=TbeGraph(self.view.graph, options))
        )

    @property
    def why_no_match(self) -> list[str]:
        """What the graph lacks, for each family of passes. Empty if a pass matched or none ran."""
        if self.steps or self.skipped_because:
            return []
        view, graph = self.view, self.view.graph
        nodes = {n: view.node(n) for n in range(len(graph.ops)) if view.is_kernel(n)}
        lacks = ["Each pass looks for one fixed chain of ops."]
        if not any(node.fusion_type == "CONVLUTION" for node in nodes.values()):
            lacks.append("Several need a convolution, and this graph has none.")
        products = (n for n, node in nodes.items() if node.registration.op == "MatMul")
        readers = [nodes[user] for n in products for user in graph.users[n] if user in nodes]
        if readers and all(node.fusion_type != "ELEMWISE" for node in readers):
            types = listed(list(dict.fromkeys(node.op.type for node in readers)))
            lacks.append(
                f"A MatMul needs an elementwise op right after it; TBE does not count {types} as such."
            )
        if elementwise := [node for node in nodes.values() if node.fusion_type == "ELEMWISE"]:
            binary = sum(node.arity > 1 for node in elementwise)
            lacks.append(
                "Other chains end in an elementwise op of one input, straight after a reduction or another "
                f"elementwise op. Of the {len(elementwise):,} here, {binary:,} take more inputs"
                + ("." if binary == len(elementwise) else ", and the rest end no such chain.")
            )
        return lacks

    def __str__(self) -> str:
        if self.skipped_because:
            return f"No pass runs, because {self.skipped_because}."
        if not self.steps:
            passes = len(PASSES[self.view.options.layout])
            return f"None of the {passes} passes finds its pattern, so every op is built singly."
        members = counted(sum(map(len, self.scopes.values())), "op")
        reassignments = sum(len(step.reassignments) for step in self.steps if isinstance(step, Match))
        drops = sum(isinstance(step, Drop) for step in self.steps)
        events = [f"a later pass takes over {counted(reassignments, 'op')}"] if reassignments else []
        events += [f"the circle check drops {counted(drops, 'scope')}"] if drops else []
        text = f"The passes leave {counted(len(self.scopes), 'scope')} with {members}."
        return f"{text} On the way, {listed(events)}." if events else text


def apply_step(step: Step, scopes: dict[int, tuple[int, ...]]) -> None:
    if isinstance(step, Drop):
        del scopes[step.scope]
        return
    for reassignment in step.reassignments:
        if reassignment.left:
            scopes[reassignment.scope] = reassignment.left
        else:
            del scopes[reassignment.scope]
    scopes[step.scope] = step.members
