"""Follows all the processes of a job that is being captured, and decides when the job can be stopped."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from explorer.graph.progress import Progress
from explorer.live.graphs_met import GraphMet
from explorer.live.installation import Installation
from explorer.live.job import Job
from explorer.live.process import STDERR
from explorer.live.recorder import Recorder, Take, importance
from explorer.live.running import Answer, Ending


class OtherMindSporeError(Exception):
    """The job imports another MindSpore than the one that the capture was prepared for."""

    def __init__(self, python: str) -> None:
        super().__init__(python)
        self.python = python


@dataclass(frozen=True)
class Followed:
    """What was recorded of one rank, or of the whole job if it has no ranks."""

    recorder: Recorder
    take: Take
    facts: dict[str, Any]
    """What the process said of itself when it imported MindSpore."""
    met: list[GraphMet]
    """The graphs that all the rank's processes compiled."""

    @property
    def rank(self) -> int | None:
        return self.facts.get("rank")


class Following:
    def __init__(
        self,
        job: Job,
        folder: Path,
        mindspore: Installation | None,
        progress: Progress,
        *,
        keeps_all: bool,
        stand_ins: bool,
        may_restart: bool,
    ) -> None:
        """A process that our hooks did not reach dumps into `folder`, and logs to standard error."""
        self.mindspore, self._progress, self._may_restart = mindspore, progress, may_restart
        self.rank_size: int | None = None
        self._options = {
            "keeps_all": keeps_all,
            "builds_at_once": stand_ins,
            "is_whole_job": job.is_one_script,
        }
        self._recorders = {STDERR: Recorder(folder, **self._options)}
        self._facts: dict[str, dict[str, Any]] = {STDERR: {}}
        self._latest = self._recorders[STDERR]

    def read(self, stream: str, line: str) -> bool:
        if recorder := self._recorders.get(stream):
            recorder.read(line)
            return recorder.is_done and self._is_done
        return False

    def answer(self, stream: str, event: str, facts: dict[str, Any]) -> Answer:
        if event == "joined" and "mindspore" in facts:
            self._welcome(stream, facts)
        if not (recorder := self._recorders.get(stream)):
            return Answer.GO_ON
        recorder.note(event, facts)
        self._latest = recorder
        if event == "raised" and self._facts[stream]["rank"] is not None:
            return Answer.STOP  # its peers would wait for it for ever
        return Answer.STOP if self._is_done else Answer.HOLD if recorder.is_done else Answer.GO_ON

    def tick(self, seconds: float) -> bool:
        self._progress(f"{self._latest.activity} ({seconds:.0f} s)", None)
        for recorder in self._recorders.values():
            recorder.check_patience()
        return self._is_done

    def finish(self, ending: Ending) -> list[Followed]:
        """Returns the most important take of each rank, the lowest rank first."""
        is_clean = ending.exit.status == 0 and not ending.failure
        takes = {stream: each.finish(ended_cleanly=is_clean) for stream, each in self._recorders.items()}
        compiled = [stream for stream, each in self._recorders.items() if each.met]
        ranks = sorted({rank for stream in compiled if (rank := self._facts[stream]["rank"]) is not None})
        followed = []
        for rank in ranks or [None]:
            streams = [stream for stream in takes if rank is None or self._facts[stream].get("rank") == rank]
            best = max(
                streams, key=lambda stream: (importance(takes[stream]), self._recorders[stream].runs_eagerly)
            )
            met = [graph for stream in streams for graph in self._recorders[stream].met]
            followed.append(Followed(self._recorders[best], takes[best], self._facts[best], met))
        return followed

    def _welcome(self, stream: str, facts: dict[str, Any]) -> None:
        if not self.mindspore or not self.mindspore.folder.samefile(facts["mindspore"]):
            if self._may_restart:
                raise OtherMindSporeError(facts["python"])
            self.mindspore = Installation.at(facts["python"], Path(facts["mindspore"]))
        self.rank_size = facts["size"] or self.rank_size
        if facts["is_followed"]:
            self._recorders[stream], self._facts[stream] = Recorder(facts["folder"], **self._options), facts

    @property
    def _is_done(self) -> bool:
        """Each rank may have several processes, such as its data loaders, of which one compiles."""
        running = (facts for facts in self._facts.values() if facts and psutil.pid_exists(facts["process"]))
        ranks = {facts["rank"] for facts in running} - {None}
        done = {self._facts[stream].get("rank") for stream, each in self._recorders.items() if each.is_done}
        return bool(done) and ranks <= done
