"""A profile's times, laid over a run's kernels and plain ops."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from explorer.analysis.markup import brief
from explorer.fusion.kernel import Kernel
from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.recorded import own_settings
from explorer.graph import Op
from explorer.graph.graph import FUSED, PLUMBING, own_name, renumbering
from explorer.graph.records import Profile, Timing
from explorer.kernels.composite import composite_json

_NAMED = 3


@dataclass(frozen=True, eq=False)
class Times:
    """Seconds are sums over the whole profile. Kernels in one launch share its time evenly."""

    profile: Profile
    kernels: Mapping[Kernel, float]
    """Under other settings than the profiled run's, only the kernels that stay the same have a time."""
    plain_ops: Mapping[Op, float]
    by_op: Mapping[Op, float]
    """For each op, the time of the kernel or plain op that it was in when the profile was made."""
    unmatched: tuple[Timing, ...]
    """The longest first."""

    @property
    def matched_share(self) -> float:
        return 1 - sum(timing.seconds for timing in self.unmatched) / self.profile.seconds

    @property
    def fused_share(self) -> float:
        return self.profile.fused_share

    def share(self, seconds: float) -> float:
        return seconds / self.profile.seconds

    def between(self, producer: Op, consumer: Op) -> float | None:
        """What a boundary weighs: the shorter of the two launches, which fusion would absorb."""
        sides = [self.by_op[op] for op in (producer, consumer) if op in self.by_op]
        return min(sides) if len(sides) == 2 else None

    @property
    def notes(self) -> list[str]:
        notes = [f"In the profile, fused kernels take {self.fused_share:.0%} of the time."]
        if self.unmatched:
            names = [
                f"{brief(each.name)} ({self.share(each.seconds):.1%})" for each in self.unmatched[:_NAMED]
            ]
            more = f" and {len(self.unmatched) - _NAMED:,} more" if len(self.unmatched) > _NAMED else ""
            doubt = " It may be of another run." if self.matched_share < 0.5 else ""
            share = f"{1 - self.matched_share:.1%}"
            notes.append(f"{share} of its time fits no kernel or op here: {', '.join(names)}{more}.{doubt}")
        return notes

    def to_json(self) -> dict[str, Any]:
        return {
            "file": self.profile.file,
            "seconds": self.profile.seconds,
            "matched_share": self.matched_share,
            "fused_share": self.fused_share,
            "unmatched": [timing._asdict() for timing in self.unmatched],
        }


def times_of(fusion: Fusion) -> Times | None:
    """Matches the model's profile to the run's kernels and ops. Returns None without a profile."""
    return fusion.model.memo("times", fusion, lambda: _matched_times(fusion), keep=2)


def _matched_times(fusion: Fusion) -> Times | None:
    model, profile = fusion.model, fusion.model.profile
    if profile is None:
        return None
    is_profiled = fusion.has_own_settings or model.is_outline
    run = fusion if is_profiled else fuse(model, own_settings(model, fusion.settings))
    seconds = {timing.name: timing.seconds for timing in profile.timings}
    names = _profiled_names(run, seconds)
    sharers = Counter(names.values())
    spent = {unit: seconds[name] / sharers[name] for unit, name in names.items()}
    by_ops = {frozenset(unit.body.ops): time for unit, time in spent.items() if isinstance(unit, Kernel)}
    by_name = {(unit.name, unit.type): time for unit, time in spent.items() if isinstance(unit, Op)}
    plain = (op for graph in fusion.final_graphs for op in graph.ops if (op.name, op.type) in by_name)
    plain_ops = {op: by_name[op.name, op.type] for op in plain}
    kernels = {k: by_ops[ops] for k in fusion.kernels if (ops := frozenset(k.body.ops)) in by_ops}
    by_op = {op: time for unit, time in spent.items() for op in _ops(unit)} | plain_ops
    unmatched = tuple(timing for timing in profile.timings if timing.name not in sharers)
    return Times(profile, kernels, plain_ops, by_op, unmatched)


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
