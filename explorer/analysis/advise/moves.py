"""The changes of flags that a plan is made of. Each has been built by the real back end."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from explorer.analysis.hazards import Hazard, known_hazards
from explorer.fusion.cluster.eligibility import Eligibility
from explorer.fusion.flags import DEFAULTS, FlagValue, flag_token
from explorer.fusion.pipeline import Fusion
from explorer.fusion.settings import Settings
from explorer.graph import Graph, Op
from explorer.graph.data import table
from explorer.graph.naming import written_type

_SWITCHES = {
    "gpu": ("enable_parallel_fusion", "enable_stitch_fusion"),
    "ascend-dvm": ("enable_parallel_fusion",),
}


class Move(NamedTuple):
    flag: str
    value: FlagValue
    """For a list of ops, the one that is added to it."""

    def applied_to(self, settings: Settings) -> Settings:
        is_list = isinstance(DEFAULTS[self.flag], tuple)
        return settings.with_flag(
            self.flag, (*settings[self.flag], str(self.value)) if is_list else self.value
        )

    @property
    def op_type(self) -> str | None:
        return self.value if isinstance(self.value, str) else None

    def __str__(self) -> str:
        return flag_token(self.flag, self.value)


def with_moves(settings: Settings, moves: Iterable[Move]) -> Settings:
    for move in sorted(moves, key=str):
        settings = move.applied_to(settings)
    return settings


def hazards_met(fusion: Fusion) -> list[Hazard]:
    """Those of its flags that name an op which is in a kernel."""
    if not (hazards := known_hazards(fusion.settings)):
        return []
    types = {name for k in fusion.kernels for op in k.body.ops for name in (op.type, written_type(op))}
    return [hazard for hazard in hazards if hazard.op in types]


def tried_release(settings: Settings) -> str | None:
    """The release on which ops were forced on this back end, if any were."""
    return next((entry["release"] for entry in _trials(settings)), None)


def _trials(settings: Settings) -> Iterator[Mapping[str, str]]:
    entries = table("analysis/forceable")["built"]
    is_usual = settings.generator == settings.target.generator
    return (entry for entry in entries if is_usual and entry["target"] == settings.target.name)


def slower_moves(settings: Settings) -> dict[Move, str]:
    """Those that save launches and yet slowed real steps, each with what was seen."""
    entries = (
        each for each in table("analysis/forceable")["slower"] if each["target"] == settings.target.name
    )
    return {Move(each["flag"], each["op"]): each["trial"] for each in entries}


def admitting_moves(fusion: Fusion) -> dict[Op, Move]:
    """The ops outside the clusters that a flag lets in, where all that it lets in would build."""
    settings, plain = fusion.settings, dict[str, list[tuple[Graph, Op]]]()
    for prepared in fusion.prepared:
        for op in prepared.graph.ops:
            plain.setdefault(op.type, []).append((prepared.graph, op))
    moves: dict[Op, Move] = {}
    for entry in _trials(settings):
        tried = {"bool", *entry["dtypes"].split()}
        for op_type in filter(plain.__contains__, entry["ops"].split()):
            move = Move(entry["flag"], op_type)
            taken = list(_taken(move, plain[op_type], settings)) if _is_free(move, settings) else []
            tensors = (t for op in taken for t in (*op.operands, *op.outputs) if not t.is_constant)
            if all(tensor.dtype in tried and not tensor.is_dynamic for tensor in tensors):
                moves |= dict.fromkeys(taken, move)
    return moves


def _is_free(move: Move, settings: Settings) -> bool:
    """What the user has said of an op stands."""
    stages = ("expand", "cluster")
    named = (settings[f"{verb}_{stage}_ops"] for verb in ("enable", "disable") for stage in stages)
    if settings[f"{move.flag.replace('disable', 'enable')}_only"] or any(
        move.value in each for each in named
    ):
        return False
    return known_hazards(move.applied_to(settings)) == known_hazards(settings)


def _taken(move: Move, ops: Sequence[tuple[Graph, Op]], settings: Settings) -> Iterator[Op]:
    forced = move.applied_to(settings)
    rules = cache(lambda graph: (Eligibility(graph, settings), Eligibility(graph, forced)))
    verdicts: dict[Hashable, bool] = {}
    for graph, op in ops:
        # Recipes are slow, and go by the op alone. The cluster pass also looks at its neighbours.
        key = tuple((t.dtype, t.shape) for t in (*op.inputs, *op.outputs)) if "expand" in move.flag else op
        if key not in verdicts:
            verdicts[key] = _takes(rules(graph)[1], op) and not _takes(rules(graph)[0], op)
        if verdicts[key]:
            yield op


def _takes(rules: Eligibility, op: Op) -> bool:
    return isinstance(rules.expand(op), tuple) or rules.cluster_refusal(op) is None


def other_moves(fusion: Fusion) -> Iterator[Move]:
    """MindSpore's own switches; and keeping an op whole, where its parts end up in several kernels."""
    settings = fusion.settings
    switches = _SWITCHES.get(settings.target.name, ())
    yield from (
        Move(name, True) for name in switches if not settings[name] and name not in settings.flags.given
    )
    if all(each.unfused for each in fusion.model.graphs):
        moves = (Move("disable_expand_ops", op_type) for op_type in sorted(set(_scattered(fusion))))
        yield from (move for move in moves if _is_free(move, settings))


def _scattered(fusion: Fusion) -> Iterator[str]:
    for kernel in fusion.kernels:
        cluster, body = kernel.split.graph, kernel.body
        for tensor in body.inputs:
            if tensor in cluster.producer:
                origin = cluster.ops[cluster.producer[tensor]].node_attrs.get("expand_from")
                if origin and any(
                    body.ops[n].node_attrs.get("expand_from") == origin for n in body.readers[tensor]
                ):
                    yield origin
