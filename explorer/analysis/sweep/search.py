"""Finds the plateaus with as few runs as possible.

A run knows the smallest higher limit that would change one of its decisions, so all limits up to that one
are skipped. Each distinct cluster is followed on its own, and a small one is soon done.
"""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from explorer.analysis.clusters import find_cluster
from explorer.analysis.sweep.counts import KnownAreas, Plateau, Tally, counts_of, distinct, tally, total
from explorer.analysis.sweep.plateaus import Stop
from explorer.analysis.sweep.result import Sweep
from explorer.analysis.sweep.workers import WorkerError, worker_count, workers
from explorer.fusion.graph_kernel_splitter import at_many_limits
from explorer.fusion.pipeline import Fusion
from explorer.fusion.recorded import WANTED
from explorer.fusion.settings import NO_LIMIT, Settings
from explorer.fusion.split.custom import CustomPattern
from explorer.fusion.split.size_limit import DVM_CAP
from explorer.fusion.split.trace import Split
from explorer.graph import ExplorerError, Op
from explorer.graph.collector import collector_paused
from explorer.graph.errors import is_whole
from explorer.graph.progress import Progress, silent

TRIAL_SECONDS = 0.3
"""How long a sweep works alone before it judges its own length."""
LONG_SECONDS = 3.0
"""With this much left to do, starting workers pays."""
_POLL_SECONDS = 0.1


def sweep(
    fusion: Fusion,
    *,
    cluster: int | str | None = None,
    max_limit: int | None = None,
    progress: Progress = silent,
    memory: Memory | None = None,
) -> Sweep:
    """The result at every limit from 1 to `max_limit`, by default twice the run's own limit.

    `memory` may be shared among sweeps of one model whose settings differ in the limit alone.
    """
    if fusion.model.is_outline:
        raise ExplorerError(f"No other limit can be tried, as the input has no shapes. Add {WANTED}.")
    wanted = None if cluster is None else find_cluster(fusion, cluster).name
    splits = tuple(split for split in fusion.replayed if wanted in (None, split.name))
    bound = _bound(fusion.settings, max_limit)
    repeats = distinct(splits, fusion.model)
    nodes = tuple(split.graph.as_node(split.name) for split in repeats)
    search = _Search(
        _Runner(nodes, fusion.settings, fusion.custom), bound, progress, {} if memory is None else memory
    )
    search.finish()
    cap = DVM_CAP if any(split.digest.is_capped for split in splits) else None
    stop: Stop = "settled" if search.is_settled else "twice-the-limit" if max_limit is None else "max-limit"
    return Sweep(
        fusion=fusion,
        cluster=None if cluster is None else splits[0].name,
        plateaus=tuple(_plateaus(search.changes(), list(repeats.values()), bound, search.is_settled, cap)),
        stop=stop,
        current=counts_of(splits, fusion.model),
        bound_clusters=tuple(split.name for split in splits if split.next_limit is not None),
        dvm_cap=cap,
    )


def _bound(settings: Settings, max_limit: int | None) -> int:
    if max_limit is None:
        return min(2 * max(settings.limit, 1), NO_LIMIT)
    if not is_whole(max_limit) or max_limit < 1:
        raise ExplorerError(f"The highest limit must be a whole number from 1 up, not {max_limit!r}.")
    return min(int(max_limit), NO_LIMIT)


class _Job(NamedTuple):
    cluster: int
    limit: int


class _Run(NamedTuple):
    tally: Tally
    next_limit: int | None


Memory = dict[tuple[str, int], _Run]
"""Finished runs, by cluster and limit."""


@dataclass(frozen=True)
class _Runner:
    """All that a worker needs to know."""

    nodes: tuple[Op, ...]
    settings: Settings
    custom: tuple[CustomPattern, ...]
    _at_hand: dict[int, tuple[Callable[[int], Split], KnownAreas]] = field(default_factory=dict, init=False)
    """For the cluster that is being swept: what its runs share."""

    @collector_paused()
    def __call__(self, job: _Job) -> _Run:
        if job.cluster not in self._at_hand:
            self._at_hand.clear()
            self._at_hand[job.cluster] = (
                at_many_limits(self.nodes[job.cluster], self.settings, self.custom),
                {},
            )
        split_at, areas = self._at_hand[job.cluster]
        split = split_at(job.limit)
        return _Run(tally(split, areas), split.next_limit)


class _Search:
    """Hands out the lowest limit that no run covers or is working on.

    With several workers a run may turn out to be needless. It is never wrong.
    """

    def __init__(self, runner: _Runner, bound: int, progress: Progress, memory: Memory) -> None:
        self._runner, self._bound, self._progress, self._memory = runner, bound, progress, memory
        self._sizes = [len(node.body.ops) if node.body else 0 for node in runner.nodes]
        self._runs: list[dict[int, _Run]] = [{} for _ in self._sizes]
        self._frontiers = [1] * len(self._sizes)
        self._unfinished = sorted(range(len(self._sizes)), key=self._sizes.__getitem__)
        self._work = sum(map(self._work_left, self._unfinished))
        self._work_done = 0

    def finish(self) -> None:
        started = time.perf_counter()
        count = worker_count()
        may_share = count > 1 and not self._runner.custom  # a user's functions live in this process only
        while job := self._take():
            self._report()
            self._record(job, self._runner(job))
            spent = time.perf_counter() - started
            seconds_left = spent * (self._work - self._work_done) / max(self._work_done, 1)
            if may_share and spent >= TRIAL_SECONDS and seconds_left >= LONG_SECONDS:
                may_share = False
                self._share(count)

    @property
    def is_settled(self) -> bool:
        """Whether no higher limit would change anything."""
        return all(runs[max(runs)].next_limit is None for runs in self._runs)

    def changes(self) -> dict[int, dict[int, Tally]]:
        """By limit, the clusters whose result differs from that of the limit below."""
        changes: dict[int, dict[int, Tally]] = defaultdict(dict, {1: {}})
        for cluster, runs in enumerate(self._runs):
            below = None
            for limit, run in sorted(runs.items()):
                if run.tally != below:
                    changes[limit][cluster] = below = run.tally
        return changes

    def _share(self, count: int) -> None:
        running: dict[Future[_Run], _Job] = {}
        with suppress(WorkerError), workers(replace(self._runner), count) as submit:
            self._keep_busy(submit, count, running)
        for job in running.values():
            self._record(job, self._runner(job))

    def _keep_busy(
        self, submit: Callable[[_Job], Future[_Run]], count: int, running: dict[Future[_Run], _Job]
    ) -> None:
        while True:
            while len(running) <= count and (job := self._take()):  # one waits, so that no worker does
                running[submit(job)] = job
            if not running:
                return
            self._report()
            for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
                self._record(running[future], future.result())
                del running[future]

    def _take(self) -> _Job | None:
        while self._unfinished:
            cluster = self._unfinished[-1]
            limit = self._frontiers[cluster]
            if limit > self._bound:
                self._unfinished.pop()
            elif known := self._memory.get((self._runner.nodes[cluster].name, limit)):
                self._record(_Job(cluster, limit), known)
            else:
                self._advance(cluster, limit + 1)
                return _Job(cluster, limit)
        return None

    def _record(self, job: _Job, run: _Run) -> None:
        self._runs[job.cluster][job.limit] = self._memory[self._runner.nodes[job.cluster].name, job.limit] = (
            run
        )
        self._advance(job.cluster, run.next_limit or self._bound + 1)

    def _advance(self, cluster: int, frontier: int) -> None:
        before = self._work_left(cluster)
        self._frontiers[cluster] = max(self._frontiers[cluster], frontier)
        self._work_done += before - self._work_left(cluster)

    def _work_left(self, cluster: int) -> int:
        """In ops to be split, supposing that each limit up to the cluster's size takes a run."""
        size = self._sizes[cluster]
        return size * max(min(size, self._bound) + 1 - self._frontiers[cluster], 0)

    def _report(self) -> None:
        self._progress("Sweeping the size limit", self._work_done / max(self._work, 1))


def _plateaus(
    changes: dict[int, dict[int, Tally]], repeats: list[int], bound: int, is_settled: bool, cap: int | None
) -> Iterator[Plateau]:
    firsts = sorted(changes)
    lasts = [first - 1 for first in firsts[1:]] + [firsts[-1] if bound == NO_LIMIT else bound]
    tallies: dict[int, Tally] = {}
    kernels_below = None
    for first, last in zip(firsts, lasts, strict=True):
        tallies |= changes[first]
        counts = total([tallies[cluster] for cluster in range(len(repeats))], repeats)
        gained = 0 if kernels_below is None else max(counts.kernels - kernels_below, 0)
        is_final = is_settled and first == firsts[-1]
        capped = cap is not None and counts.trims > 0 and (last > cap or is_final)
        yield Plateau(first, last, counts, gained, capped, is_final)
        kernels_below = counts.kernels
