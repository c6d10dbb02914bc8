"""Finds what is wrong or idle in a flag string. MindSpore checks little of this, and only logs a warning."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

from explorer.fusion.cluster.op_lists import OpList, known_recipes
from explorer.fusion.reason import Reason, listed
from explorer.fusion.settings import Settings
from explorer.fusion.split.cpp.catalog import pattern_names
from explorer.fusion.targets import TARGETS
from explorer.graph import Model
from explorer.graph.data import table
from explorer.graph.errors import nearest

_PATTERN_FLAGS = ("enable_fusion_pattern_only", "disable_fusion_pattern")
_ONLY_ON: Mapping[str, tuple[str, ...]] = {
    **dict.fromkeys(_PATTERN_FLAGS, tuple(t for t in TARGETS if t != "gpu")),
    **dict.fromkeys(("enable_horizontal_fusion", "reduce_fuse_depth", "repository_path"), ("gpu",)),
    **dict.fromkeys(
        ("enable_allreduce_prologue_fusion", "enable_allreduce_epilogue_fusion"), ("ascend-dvm",)
    ),
    **dict.fromkeys(
        ("enable_parallel_fusion", "parallel_ops_level"), tuple(t for t in TARGETS if t != "cpu")
    ),
    **dict.fromkeys(("enable_stitch_fusion", "enable_recompute_fusion"), ("gpu",)),
    **dict.fromkeys(("cpu_arch", "cpu_feature", "cpu_type"), ("cpu",)),
}
"""The targets on which a flag does something."""
_OVERRIDES = {
    "enable_expand_ops_only": ("enable_expand_ops", "disable_expand_ops"),
    "enable_cluster_ops_only": ("enable_cluster_ops", "disable_cluster_ops"),
    "enable_fusion_pattern_only": ("disable_fusion_pattern",),
    "enable_simplify_exprs_only": ("disable_simplify_exprs",),
}
_NOT_MODELLED = {
    "path": "MindSpore takes every flag from that file and ignores the rest of the string",
    "repository_path": "tuned splits from that repository replace the GPU splitter's own",
    "enable_parallel_op_combine": "it combines parallel MatMuls and convolutions before clustering",
    "enable_csr_fusion": "it fuses sparse ops",
    "enable_low_precision": "it adds Casts to float16 after the split",
    "enable_auto_tensor_inplace": "it adds in-place Assigns after the split",
    **dict.fromkeys(
        ("enable_cce_lib", "enable_cce_lib_ops", "enable_cce_lib_ops_only", "disable_cce_lib_ops"),
        "it hands some ops to a kernel library",
    ),
    **dict.fromkeys(
        ("recompute_increment_threshold", "recompute_peak_threshold"),
        "it has a pass after the split copy ops between kernels to save memory",
    ),
    **dict.fromkeys(
        ("enable_packet_ops_only", "disable_packet_ops"),
        "it selects the ops that join their shape computations",
    ),
}


@dataclass(frozen=True, slots=True)
class UnknownName(Reason):
    flag: str
    name: str
    suggestion: str | None

    kind: ClassVar[str]

    def __str__(self) -> str:
        hint = f"; did you mean {self.suggestion}?" if self.suggestion else ""
        return f"{self.name!r} in --{self.flag} matches no {self.kind}{hint}"


@dataclass(frozen=True, slots=True)
class UnknownOp(UnknownName):
    code: ClassVar[str] = "unknown-op"
    kind: ClassVar[str] = "op"


@dataclass(frozen=True, slots=True)
class UnknownPattern(UnknownName):
    code: ClassVar[str] = "unknown-pattern"
    kind: ClassVar[str] = "pattern of this target"


@dataclass(frozen=True, slots=True)
class IdleName(Reason):
    code: ClassVar[str] = "idle-op-name"
    flag: str
    name: str
    cause: str

    def __str__(self) -> str:
        return f"{self.name} in --{self.flag} has no effect: {self.cause}"


@dataclass(frozen=True, slots=True)
class WrongTarget(Reason):
    code: ClassVar[str] = "no-effect-on-target"
    flag: str
    target: str

    def __str__(self) -> str:
        return f"--{self.flag} has no effect on {self.target}, only on {listed(list(_ONLY_ON[self.flag]))}"


@dataclass(frozen=True, slots=True)
class Overridden(Reason):
    code: ClassVar[str] = "overridden-flag"
    flag: str
    by: str

    def __str__(self) -> str:
        return f"--{self.flag} has no effect, because --{self.by} is given"


@dataclass(frozen=True, slots=True)
class NotModelled(Reason):
    code: ClassVar[str] = "flag-not-modelled"
    flag: str
    effect: str

    def __str__(self) -> str:
        return f"--{self.flag} is valid but not modelled here, so the real result may differ: {self.effect}"


def check_flags(settings: Settings, model: Model | None = None) -> tuple[Reason, ...]:
    """Lists all that is wrong or idle in the flags. The model's own op types count as known names."""
    given, target = settings.flags.given, settings.target.name
    idle: dict[str, Reason] = {
        flag: WrongTarget(flag, target) for flag in given if target not in _ONLY_ON.get(flag, TARGETS)
    }
    for winner in given:
        for flag in _OVERRIDES.get(winner, ()):
            if flag in given:
                idle.setdefault(flag, Overridden(flag, winner))
    live = [flag for flag in given if flag not in idle]
    return (
        *settings.flags.problems,
        *idle.values(),
        *_op_findings(settings, live, model),
        *_pattern_findings(settings, live),
        *(NotModelled(flag, _NOT_MODELLED[flag]) for flag in live if flag in _NOT_MODELLED and given[flag]),
        *_pass_findings(settings),
    )


@cache
def _primitives() -> frozenset[str]:
    return frozenset(table("fusion/op_names")["names"].split())


def _op_findings(settings: Settings, flags: list[str], model: Model | None) -> Iterator[Reason]:
    for kind in ("expand", "cluster"):
        for flag in (f"enable_{kind}_ops", f"enable_{kind}_ops_only", f"disable_{kind}_ops"):
            for name in dict.fromkeys(settings[flag]) if flag in flags else ():
                if name not in _primitives() and not (model and _holds(model, name)):
                    yield UnknownOp(flag, name, _closest(name, sorted(_primitives())))
                elif cause := _why_idle(name, flag, OpList.of(kind, settings), settings):
                    yield IdleName(flag, name, cause)


def _holds(model: Model, op_type: str) -> bool:
    graphs = (graph for each in model.graphs for graph in (each.unfused, each.clustered) if graph)
    return any(op.type == op_type for graph in graphs for op in graph.leaves())


def _why_idle(name: str, flag: str, op_list: OpList, settings: Settings) -> str | None:
    if flag.startswith("disable"):
        is_listed = name in op_list.levels or name in op_list.enabled
        return None if is_listed else f"it is not on this target's list of ops to {op_list.name}"
    if name not in op_list.types:
        return f"--disable_{op_list.name}_ops names it too, and wins"
    if op_list.name == "expand" and name not in known_recipes(settings):
        return "MindSpore has no recipe that expands it"
    return None


def _pattern_findings(settings: Settings, flags: list[str]) -> Iterator[Reason]:
    for flag in _PATTERN_FLAGS:
        for part in dict.fromkeys(settings[flag]) if flag in flags else ():
            names = pattern_names(settings)
            if not any(part in name for name in names):
                yield UnknownPattern(flag, part, _closest(part, names))


def _pass_findings(settings: Settings) -> Iterator[Reason]:
    numbers = settings.release.data["passes"]
    for flag in ("enable_pass", "disable_pass"):
        others = [name for name in settings[flag] if name not in (*numbers, *numbers.values())]
        if others:
            yield NotModelled(flag, f"no pass that the explorer runs is called {listed(others, 'or')}")


def _closest(word: str, known: list[str]) -> str | None:
    return next(iter(nearest(word, known, 1)), None)
