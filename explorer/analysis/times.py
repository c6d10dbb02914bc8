"""A profile's times, laid over a run's kernels and plain ops."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from explorer.analysis.causes.explainer import explainer_of
from explorer.analysis.markup import brief
from explorer.fusion.kernel import Kernel
from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.recorded import own_settings
from explorer.graph import Op, Shape
from explorer.graph.graph import FUSED, PLUMBING, own_name, renumbering
from explorer.graph.records import Profile, Timing
from explorer.kernels.composite import composite_json

_NAMED = 3
_LEAST_MATCH = 0.5
"""A profile is of this run if that much of its time, and of its fused kernels' time, is found in the run."""
_TRIFLE = 0.05
"""Fused kernels that take less of the time than this may all go unmatched."""

Basis = Literal["this run", "fusion off", "other settings", "no match"]
"""What a profile timed, seen from one run. Only the first two may decide what matters in that run."""


@dataclass(frozen=True, eq=False)
class Times:
    """Seconds are sums over the whole profile. Kernels in one launch share its time evenly."""

    profile: Profile
    basis: Basis
    kernels: Mapping[Kernel, float]
    """Under other settings than the profiled run's, only the kernels that stay the same have a time."""
    plain_ops: Mapping[Op, float]
    by_op: Mapping[Op, float]
    """For each op, the time of the kernel or plain op that it was in when the profile was made."""
    unmatched: tuple[Timing, ...]
    """The rows that fit nothing in the run, the longest first."""
    before_fusion: Mapping[Kernel, float] = field(default_factory=dict)
    """With fusion off: the time of the ops that each kernel replaces."""

    @property
    def matched_share(self) -> float:
        return 1 - sum(timing.seconds for timing in self.unmatched) / self.profile.seconds

    @property
    def fused_share(self) -> float:
        """The share of the time that is in fused kernels, or with fusion off in the ops that they replace."""
        if self.basis == "fusion off":  # this also counts the ops that fusion simplifies away
            return self.matched_share - self.share(sum(self.plain_ops.values()))
        return self.profile.fused_share

    def share(self, seconds: float) -> float:
        return seconds / self.profile.seconds

    def between(self, producer: Op, consumer: Op) -> float | None:
        """Weighs a boundary by the shorter of its two launches, which is the one that fusion would absorb."""
        sides = [self.by_op[op] for op in (producer, consumer) if op in self.by_op]
        return min(sides) if len(sides) == 2 else None

    @property
    def notes(self) -> list[str]:
        share = f"{self.fused_share:.0%} of the time"
        notes = [f"In the profile, fused kernels take {share}."]
        if self.basis == "fusion off":
            notes = [f"The profile was taken with fusion off. The ops that fusion would join take {share}."]
        elif self.basis == "other settings":
            notes = [
                f"The profile was taken under the run's own settings, where fused kernels took {share}. "
                "Only the kernels that stay the same keep a time, and nothing is ranked by it."
            ]
        elif self.basis == "no match" and not self.profile.fused_share:
            notes = [
                "The profile has no fused kernel, so it is not used. If it is of this model with fusion off, "
                "add the run's last dump of stage 0, which has the ops before fusion."
            ]
        elif self.basis == "no match":
            notes[0] += " Too few of its names are in this run, so nothing is ranked by it."
        if self.unmatched:
            names = [
                f"{brief(each.name)} ({self.share(each.seconds):.1%})" for each in self.unmatched[:_NAMED]
            ]
            more = f" and {len(self.unmatched) - _NAMED:,} more" if len(self.unmatched) > _NAMED else ""
            share = f"{1 - self.matched_share:.1%}"
            notes.append(f"{share} of its time fits no kernel or op here: {', '.join(names)}{more}.")
        return notes

    def to_json(self) -> dict[str, Any]:
        return {
            "file": self.profile.file,
            "basis": self.basis,
            "seconds": self.profile.seconds,
            "matched_share": self.matched_share,
            "fused_share": self.profile.fused_share,
            "unmatched": [timing._asdict() for timing in self.unmatched],
        }


def times_of(fusion: Fusion) -> Times | None:
    """Returns the times by which the run may be judged, or None if its profile timed something else."""
    times = matched_profile(fusion)
    return times if times and times.basis in ("this run", "fusion off") else None


def matched_profile(fusion: Fusion) -> Times | None:
    """Matches the model's profile to the run's kernels and ops, however few fit. None means no profile."""
    return fusion.model.memo("times", fusion, lambda: _matched_times(fusion), keep=2)


def _matched_times(fusion: Fusion) -> Times | None:
    model, profile = fusion.model, fusion.model.profile
    if profile is None:
        return None
    if fusion.kernels and not profile.fused_share and (times := _with_fusion_off(fusion, profile)):
        return times
    is_profiled = fusion.has_own_settings or model.is_outline
    run = fusion if is_profiled else fuse(model, own_settings(model, fusion.settings))
    seconds = {timing.name: timing.seconds for timing in profile.timings}
    names = _profiled_names(run, seconds)
    sharers = Counter(names.values())
    spent = {unit: seconds[name] / sharers[name] for unit, name in names.items()}
    by_ops = {frozenset(unit.body.ops): time for unit, time in spent.items() if isinstance(unit, Kernel)}
    by_name = {(unit.name, unit.type): time for unit, time in spent.items() if isinstance(unit, Op)}
    plain_ops = {op: by_name[op.name, op.type] for op in _plain_ops(fusion) if (op.name, op.type) in by_name}
    kernels = {k: by_ops[ops] for k in fusion.kernels if (ops := frozenset(k.body.ops)) in by_ops}
    by_op = {op: time for unit, time in spent.items() for op in _ops(unit)} | plain_ops
    unmatched = tuple(timing for timing in profile.timings if timing.name not in sharers)
    basis: Basis = "this run"
    if not _fits(profile, unmatched) or (run.kernels and not profile.fused_share):
        basis = "no match"
    elif run is not fusion and _kernel_ops(run) != _kernel_ops(fusion):
        basis = "other settings"
    return Times(profile, basis, kernels, plain_ops, by_op, unmatched)


def _with_fusion_off(fusion: Fusion, profile: Profile) -> Times | None:
    """Matches the profile to the ops before fusion, and follows each of them into the run."""
    seconds = {timing.name: timing.seconds for timing in profile.timings}
    spent: dict[Op, float] = {}
    matched = set()
    for graph in filter(None, (each.unfused for each in fusion.model.graphs)):
        ops = {own_name(op.name): op for op in graph.ops if op.type not in PLUMBING}
        for name, profiled_name in renumbering(ops, seconds).items():
            spent[ops[name]] = seconds[profiled_name]
            matched.add(profiled_name)
    unmatched = tuple(timing for timing in profile.timings if timing.name not in matched)
    if not _fits(profile, unmatched):
        return None
    lineage, by_op = explainer_of(fusion).lineage, defaultdict[Op, float](float)
    for op, time in spent.items():
        heirs = lineage.heirs(op) if op in lineage.other_ops else (op,)
        for heir in heirs:
            by_op[heir] += time / len(heirs)
    plain_ops = {op: by_op[op] for op in _plain_ops(fusion) if op in by_op}
    homes = {op: kernel for kernel in fusion.kernels for op in kernel.body.ops}  # a GPU may copy an op
    before_fusion = defaultdict[Kernel, float](float)
    for op in homes.keys() - plain_ops.keys():
        before_fusion[homes[op]] += by_op.get(op, 0)
    return Times(profile, "fusion off", {}, plain_ops, dict(by_op), unmatched, dict(before_fusion))


def _fits(profile: Profile, unmatched: Sequence[Timing]) -> bool:
    lost = sum(timing.seconds for timing in unmatched) / profile.seconds
    lost_fused = sum(timing.seconds for timing in unmatched if timing.is_fused) / profile.seconds
    return lost <= 1 - _LEAST_MATCH and lost_fused <= max((1 - _LEAST_MATCH) * profile.fused_share, _TRIFLE)


def _plain_ops(fusion: Fusion) -> Iterator[Op]:
    return (op for graph in fusion.final_graphs for op in graph.ops if op.body is None)


def _kernel_ops(fusion: Fusion) -> Counter[tuple[tuple[str, Shape], ...]]:
    """Describes the kernels without their ops' names, which differ between a prediction and a dump."""
    return Counter(tuple(sorted((op.type, op.output.shape) for op in k.body.ops)) for k in fusion.kernels)


def _ops(unit: Kernel | Op) -> Sequence[Op]:
    return unit.body.ops if isinstance(unit, Kernel) else (unit,)


def _profiled_names(run: Fusion, profiled: Mapping[str, float]) -> dict[Kernel | Op, str]:
    names = {unit: name for unit, name in _final_names(run, profiled) if name and name in profiled}
    if any(name.startswith("Fused_") for name in profiled) and not run.model.is_outline:
        hashed = {name.partition("_kernel")[0].rstrip("_"): name for name in profiled}
        for kernel in run.kernels:
            if kernel not in names and (name := hashed.get(composite_json(kernel, run).name)):
                names[kernel] = name
    return names


def _final_names(run: Fusion, profiled: Mapping[str, float]) -> Iterator[tuple[Kernel | Op, str | None]]:
    """Without a dump after the splitter, a kernel's name follows from its label and its place."""
    by_node = {kernel.node: kernel for kernel in run.kernels}
    for compiled, graph in zip(run.model.graphs, run.final_graphs, strict=True):
        units = [by_node.get(op, op) for op in graph.ops if op.type not in PLUMBING]
        if result := compiled.result:
            yield from ((unit, run.kernel_names.get(unit)) for unit in units if isinstance(unit, Kernel))
            yield from ((op, result.final_names.get(own_name(op.name))) for op in units if isinstance(op, Op))
        else:
            # Numbers that no real node has, so that only a whole set of namesakes is paired.
            guesses = [
                f"Default/{FUSED}_{unit.label}-op{10**9 + n}"
                if isinstance(unit, Kernel)
                else own_name(unit.name)
                for n, unit in enumerate(units)
            ]
            yield from zip(units, map(renumbering(guesses, profiled).get, guesses), strict=True)
