"""Goal: the result of every size limit, from as few splits as possible.

A split knows the smallest higher limit that would change one of its decisions, so all limits up to that one
are skipped. Each cluster is followed on its own, and a small one is soon done.
"""

from __future__ import annotations

import gc
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from explorer.fusion.flags import LIMIT
from explorer.fusion.graph_kernel_splitter import at_many_limits
from explorer.fusion.pipeline import Fusion
from explorer.fusion.settings import Settings
from explorer.fusion.split.custom import CustomPattern
from explorer.fusion.split.trace import Split
from explorer.graph import Op
from explorer.graph.collector import collector_paused
from explorer.graph.progress import Progress

TRIAL_SECONDS = 0.3
"""How long a sweep works alone before it estimates how long it will take."""
LONG_SECONDS = 3.0
"""With this much left to do, starting worker processes pays."""
_POLL_SECONDS, _IDLE_SECONDS = 0.1, 10
_MOST_WORKERS = 4
"""Each worker holds its own copy of the clusters."""

Summarise = Callable[[Split, dict[Any, Any]], Any]
"""Reduces a split to the small value that is kept. The dictionary is a cache for one cluster's splits."""


class Step(NamedTuple):
    """One cluster's result at one limit. It holds for all limits below `next_limit`."""

    summary: Any
    next_limit: int | None


def every_limit(
    fusion: Fusion, splits: Sequence[Split], bound: int, summarise: Summarise, progress: Progress
) -> list[dict[int, Step]]:
    """Returns for each cluster its steps by limit, which together cover the limits from 1 to `bound`."""
    nodes = tuple(split.graph.as_node(split.name) for split in splits)
    splitter = _Splitter(nodes, fusion.settings, fusion.custom, summarise)
    return _Search(splitter, bound, progress, known_steps(fusion, summarise)).finish()


def known_steps(fusion: Fusion, summarise: Summarise) -> dict[tuple[str, int], Step]:
    """Returns the steps, by cluster name and limit, that runs which differ only in the limit have found."""
    key = fusion.settings.with_flag(LIMIT, None), fusion.custom, summarise
    return fusion.model.memo("limit steps", key, dict, keep=8)


def worker_count() -> int:
    import loky  # slow to import

    return min(int(loky.cpu_count()), _MOST_WORKERS)


class _Job(NamedTuple):
    cluster: int
    limit: int


@dataclass(frozen=True)
class _Splitter:
    """Does the jobs, in this process or in a worker."""

    nodes: tuple[Op, ...]
    settings: Settings
    custom: tuple[CustomPattern, ...]
    summarise: Summarise
    _shared: dict[int, tuple[Callable[[int], Split], dict[Any, Any]]] = field(
        default_factory=dict, init=False
    )
    """What the splits of the cluster that is being swept have in common."""

    @collector_paused()
    def __call__(self, job: _Job) -> Step:
        if job.cluster not in self._shared:
            self._shared.clear()
            self._shared[job.cluster] = (
                at_many_limits(self.nodes[job.cluster], self.settings, self.custom),
                {},
            )
        split_at, cache = self._shared[job.cluster]
        split = split_at(job.limit)
        return Step(self.summarise(split, cache), split.next_limit)


_WORKER: list[_Splitter] = []
"""In a worker process, its splitter, which is too large to send with every job."""


def _start_worker(splitter: _Splitter) -> None:
    _WORKER.append(splitter)
    gc.freeze()  # the clusters stay to the end, so the collector need not walk them again and again


def _work(job: _Job) -> Step:
    return _WORKER[0](job)


class _Search:
    """Hands out the lowest limit that no step covers and no worker has. With workers, a few are needless."""

    def __init__(
        self, splitter: _Splitter, bound: int, progress: Progress, known: dict[tuple[str, int], Step]
    ) -> None:
        self._splitter, self._bound, self._progress, self._known = splitter, bound, progress, known
        self._sizes = [len(node.body.ops) if node.body else 0 for node in splitter.nodes]
        self._steps: list[dict[int, Step]] = [{} for _ in self._sizes]
        self._frontiers = [1] * len(self._sizes)
        self._unfinished = sorted(range(len(self._sizes)), key=self._sizes.__getitem__)
        self._work = sum(map(self._work_left, self._unfinished))
        self._work_done = 0

    def finish(self) -> list[dict[int, Step]]:
        started = time.perf_counter()
        may_share = not self._splitter.custom  # a user's functions may depend on the state of this process
        while job := self._take():
            self._report()
            self._record(job, self._splitter(job))
            spent = time.perf_counter() - started
            seconds_left = spent * (self._work - self._work_done) / max(self._work_done, 1)
            if may_share and spent >= TRIAL_SECONDS and seconds_left >= LONG_SECONDS:
                may_share = False
                if (count := worker_count()) > 1:
                    self._share(count)
        return self._steps

    def _share(self, count: int) -> None:
        """Uses loky, as a fork is unsafe in Jupyter and the standard spawn runs the user's script again."""
        import loky  # slow to import

        running: dict[Future[Step], _Job] = {}
        job = None
        with suppress(BrokenExecutor, OSError):  # the jobs of workers that die or cannot start are done here
            pool = loky.ProcessPoolExecutor(
                count, timeout=_IDLE_SECONDS, initializer=_start_worker, initargs=(replace(self._splitter),)
            )
            try:
                while (job := self._take() if len(running) <= count else None) or running:
                    if job:  # one job more than there are workers, so that no worker waits
                        running[pool.submit(_work, job)] = job
                        continue
                    self._report()
                    for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
                        self._record(running[future], future.result())
                        del running[future]
            finally:
                pool.shutdown(kill_workers=True)
        for unfinished in filter(None, (*running.values(), job)):
            self._record(unfinished, self._splitter(unfinished))

    def _take(self) -> _Job | None:
        while self._unfinished:
            cluster = self._unfinished[-1]
            limit = self._frontiers[cluster]
            if limit > self._bound:
                self._unfinished.pop()
            elif known := self._known.get((self._splitter.nodes[cluster].name, limit)):
                self._record(_Job(cluster, limit), known)
            else:
                self._advance(cluster, limit + 1)
                return _Job(cluster, limit)
        return None

    def _record(self, job: _Job, step: Step) -> None:
        self._steps[job.cluster][job.limit] = step
        self._known[self._splitter.nodes[job.cluster].name, job.limit] = step
        self._advance(job.cluster, step.next_limit or self._bound + 1)

    def _advance(self, cluster: int, frontier: int) -> None:
        before = self._work_left(cluster)
        self._frontiers[cluster] = max(self._frontiers[cluster], frontier)
        self._work_done += before - self._work_left(cluster)

    def _work_left(self, cluster: int) -> int:
        """Returns the ops still to be split, supposing that each limit up to the cluster's size is tried."""
        size = self._sizes[cluster]
        return size * max(min(size, self._bound) + 1 - self._frontiers[cluster], 0)

    def _report(self) -> None:
        self._progress("Sweeping the size limit", self._work_done / max(self._work, 1))
