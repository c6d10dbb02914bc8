"""Estimates the time of any kernel or plain op of a model, from profiles with fusion on and off."""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from explorer.analysis.cost import is_launched
from explorer.analysis.search.estimate import corrected, guessed_run_seconds
from explorer.fusion.kernel import Kernel
from explorer.fusion.pipeline import Fusion
from explorer.graph import Op
from explorer.graph.graph import FUSED
from explorer.graph.records import Profile

_LEAST_SECONDS = 2e-6
"""About what the profiler records for a kernel on one element."""


class StepProfile(NamedTuple):
    profile: Profile
    seconds: float
    """How long the profiled steps took, with the time between the launches."""


class LaunchTimes:
    """`fused` is a profile of the run `start`, and `unfused` one of the same job with fusion off.

    A profile gives the mean time of each kind of launch, such as `Tanh` or `GraphKernel_Mul_Add_fusion`.
    Launches of one kind share that by their work. A kind that neither profile has is judged by the fused
    kernels with a like amount of work.
    """

    def __init__(self, start: Fusion, fused: StepProfile, unfused: StepProfile) -> None:
        written = (op for each in start.model.graphs if each.unfused for op in each.unfused.ops)
        with_fusion, without = _mean_seconds(fused.profile), _mean_seconds(unfused.profile)
        # The two profiles were made at different moments. The ops that both have show the change of speed.
        shared = with_fusion.keys() & without.keys()
        change = statistics.median([without[kind] / with_fusion[kind] for kind in shared] or [1])
        measured = _beside_guesses(launches_of(start), {k: s * change for k, s in with_fusion.items()})
        self._kernels = [pair for kind, pair in measured.items() if kind.startswith(FUSED)]
        self._measured = measured | _beside_guesses(written, without)
        launches = sum(timing.calls for timing in unfused.profile.timings)
        self._between_launches = max(unfused.seconds - unfused.profile.seconds, 0) / launches

    def seconds(self, launch: Kernel | Op) -> float:
        """Returns the time that this launch adds to a step."""
        measured = self._measured.get(_kind(launch))
        return self._between_launches + corrected(_guess(launch), [measured] if measured else self._kernels)


def launches_of(fusion: Fusion) -> Iterator[Kernel | Op]:
    yield from fusion.kernels
    for graph in fusion.final_graphs:
        yield from (op for op in graph.ops if op.body is None and is_launched(op))


def _kind(launch: Kernel | Op) -> str:
    return f"{FUSED}_{launch.label}" if isinstance(launch, Kernel) else launch.type


def _guess(launch: Kernel | Op) -> float:
    return _LEAST_SECONDS + guessed_run_seconds(launch.node if isinstance(launch, Kernel) else launch)


def _mean_seconds(profile: Profile) -> dict[str, float]:
    seconds, calls = defaultdict[str, float](float), Counter[str]()
    for timing in profile.timings:
        kind = timing.name.rpartition("/")[2].rpartition("-op")[0]
        seconds[kind] += timing.seconds
        calls[kind] += timing.calls
    return {kind: total / calls[kind] for kind, total in seconds.items() if total}


def _beside_guesses(
    launches: Iterable[Kernel | Op], means: dict[str, float]
) -> dict[str, tuple[float, float]]:
    """Returns the mean guess and the mean time of each kind that was measured."""
    guesses = defaultdict[str, list[float]](list)
    for launch in launches:
        guesses[_kind(launch)].append(_guess(launch))
    return {kind: (statistics.fmean(each), means[kind]) for kind, each in guesses.items() if kind in means}
