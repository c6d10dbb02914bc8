"""The graphs that a job compiles, and the rule for which of them is its training or inference step."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from explorer.fusion.reason import counted
from explorer.graph import ExplorerError, Help
from explorer.live.job import CompileCall

_LARGE = 50
"""In ops. A graph of this size is taken for a network even if it has no weights."""
_DVM_CHIPS = ("ascend910b", "ascend910_93")
_GRAPH_MODE = 'mindspore.set_context(mode=mindspore.GRAPH_MODE, jit_config={"jit_level": "O1"})'
_SWITCH_ON = "mindspore.set_context(enable_graph_kernel=True)"
_FLAGS_HELP = Help("Or leave the job as it is, and add this option:", "--flags=--opt_level=2")


class NothingFusedError(ExplorerError):
    """The job's step does not go through graph kernel fusion."""

    code = "fusion-off"


@dataclass
class GraphMet:
    """One call of the compiler. `facts` are those of `inside/hooks/compiles.py`."""

    facts: dict[str, Any] = field(repr=False)
    ops: int = 0
    has_weights: bool = False
    has_gradients: bool = False
    has_branches: bool = False
    """It has control flow, so the back end compiles it as several kernel graphs."""
    is_fused: bool = False

    def read_front_end_dump(self, dumps: Path) -> None:
        if self.ops:
            return
        for dump in dumps.rglob("*_validate_*.ir"):
            with dump.open("rb") as lines:
                for line in lines:
                    self.ops += bool(
                        re.match(rb"  %\d+\S* = (?!(Load|UpdateState|Depend|MakeTuple|TupleGetItem)\()", line)
                    )
                    self.has_weights |= line.startswith(b"%para") and b"Ref[" in line
                    self.has_branches |= line.startswith(b"# Total subgraphs:") and line.split()[-1] != b"1"
                    self.has_gradients |= b"(Gradients/" in line

    @property
    def call(self) -> CompileCall:
        return CompileCall(*self.facts["call"])

    @property
    def trains(self) -> bool:
        return self.has_gradients or self.facts["in_eager_step"]

    @property
    def is_network(self) -> bool:
        return (
            self.trains
            or self.facts["is_the_step"]
            or (self.facts["is_own"] and (self.has_weights or self.ops >= _LARGE))
        )

    @property
    def expects_training(self) -> bool:
        return bool(self.facts["has_optimizer"] or self.facts["may_train"])

    @property
    def is_step(self) -> bool:
        """Whether nothing that matters more is likely to follow. An eager step has further compiles."""
        if self.facts["in_eager_step"]:
            return False
        return (
            self.has_gradients or self.facts["is_the_step"] or (self.is_network and not self.expects_training)
        )

    @property
    def goes_to_the_graph_engine(self) -> bool:
        facts = self.facts
        return bool(facts["device"] == "Ascend" and (facts["jit_level"] == "O2" or facts["backend"] == "GE"))

    @property
    def importance(self) -> tuple[bool, bool, bool, bool, int]:
        return self.trains, self.is_network, self.is_fused, self.facts["is_own"], self.ops

    def fell_short_of_the_step(self, met: Sequence[GraphMet], is_compiled: bool) -> bool:
        """For a job that failed: whether its step was still to come after this graph."""
        if self.is_step or self.trains:
            return False
        is_sure_to_train = self.facts["has_optimizer"] or (self.expects_training and not self.is_network)
        return self is not met[-1] or bool(is_compiled and is_sure_to_train)

    def to_json(self, *, is_kept: bool) -> dict[str, Any]:
        kept = is_kept or self.facts["in_eager_step"]
        return {"name": self.call.name, "ops": self.ops or None, "trains": self.trains, "kept": kept}

    def __str__(self) -> str:
        traits = [
            counted(self.ops, "op"),
            *["with gradients"] * self.has_gradients,
            *["fusion off"] * (not self.is_fused),
        ]
        return f"{self.call.name} ({', '.join(traits)})"

    def why_not_fused(self, job: str) -> NothingFusedError:
        facts, subject = self.facts, f"{job} compiles {self.call.name}"
        if facts["infer_boost"]:
            passes = re.search(r"--(?:dis|en)able_pass=(\S+)", facts["flags"] or "")
            return NothingFusedError(
                f"{subject} with infer_boost, whose fusions lie outside graph kernel fusion.",
                notes=[
                    "They replace fixed patterns of ops by hand-written kernels, and the explorer does not "
                    "show them. MindSpore allows infer_boost only at O0, where graph kernel fusion is off.",
                    *(
                        [f"{passes[0]} names one of those fusions, and no graph kernel pass."]
                        if passes
                        else []
                    ),
                ],
            )
        if self.goes_to_the_graph_engine:
            return NothingFusedError(
                f"{subject} with the Graph Engine (jit_level O2), so MindSpore's own fusion does not run.",
                notes=["The Graph Engine is part of CANN. The explorer does not show its fusions."],
                help=[
                    Help("To use MindSpore's fusion, change the job's level to O1:", _GRAPH_MODE),
                    _FLAGS_HELP,
                ],
            )
        if facts["chip"] and facts["chip"] not in _DVM_CHIPS and facts["may_fuse"]:
            return NothingFusedError(
                f"{subject} with fusion off, because this chip is an {facts['chip']}.",
                notes=["DVM, which generates the fused kernels on Ascend, runs only on 910B and 910_93."],
            )
        if "--opt_level=0" in (facts["flags"] or "").split():
            return NothingFusedError(
                f"{subject} with fusion off, because its flags hold --opt_level=0.",
                help=[Help("Remove that flag."), _FLAGS_HELP],
            )
        if facts["device"] == "CPU":
            change = Help("To switch it on, add this line before the network is built:", _SWITCH_ON)
        elif facts["is_eager"]:
            change = Help(
                "To switch it on, give the step's decorator the level O1:", '@mindspore.jit(jit_level="O1")'
            )
        else:
            change = Help("To switch it on, add this line before the network is built:", _GRAPH_MODE)
        level = f"Its jit_level is {facts['jit_level'] or 'O0'}."
        return NothingFusedError(
            f"{subject} with graph kernel fusion off.",
            notes=[] if facts["device"] == "CPU" else [level],
            help=[change, _FLAGS_HELP],
        )


def nothing_compiled(job: str, *, runs_eagerly: bool) -> NothingFusedError:
    return NothingFusedError(
        f"{job} runs its network op by op, in PyNative mode, so there is no graph to fuse."
        if runs_eagerly
        else f"{job} ran to its end, but compiled nothing with fusion on.",
        help=[
            Help("To compile the network as a graph, add this line before it is built:", _GRAPH_MODE),
            Help(
                "Or compile the step's function alone, with this decorator:", '@mindspore.jit(jit_level="O1")'
            ),
            Help("On CPU, also add this line:", _SWITCH_ON),
        ],
    )
