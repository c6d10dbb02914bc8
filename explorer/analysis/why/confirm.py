"""Has the real compiler try each fix."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product

from explorer.analysis.build import builds, cached_build
from explorer.analysis.causes.explainer import Explainer
from explorer.analysis.causes.lineage import counterparts
from explorer.analysis.search.paste import flags_to_paste
from explorer.analysis.search.proposal import PREDICTED, Confirmation, Proposal
from explorer.analysis.search.trials import Trial, Trials
from explorer.analysis.why.answer import Answer
from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.settings import Settings
from explorer.graph import ExplorerError, Op
from explorer.graph.progress import Progress, silent
from explorer.live.capture import Captured, capture
from explorer.live.job import Command, Job
from explorer.live.running import DEFAULT_TIMEOUT
from explorer.readers.text import AnyPath

_FAILS_ANYWAY = "it does not build without the fix either."
_NOT_FOUND = "the ops are not in the graph that this script compiles: is it the one that the run came from?"


@dataclass(frozen=True)
class Compiler:
    """MindSpore with the user's script."""

    job: Job
    timeout: float
    progress: Progress

    @classmethod
    def of(
        cls,
        command: Command,
        python: AnyPath | None,
        timeout: float = DEFAULT_TIMEOUT,
        progress: Progress = silent,
    ) -> Compiler:
        return cls(Job.of(command, (), python), timeout, progress)

    def confirm(self, fusion: Fusion, answer: Answer) -> Answer:
        """Returns the answer with what the compiler did under each proposal that is not known to fail."""
        fixes, open_ones = [], [each for each in answer.proposals if not each.known_to_fail]
        for number, fix in enumerate(open_ones, 1):

            def progress(text: str, done: float | None, number: int = number) -> None:
                self.progress(f"Fix {number} of {len(open_ones)}: {text}", done)

            confirmed = replace(self, progress=progress)._try(fusion, fix)
            remarks = tuple(each for each in fix.remarks if each != PREDICTED or confirmed.fused is None)
            fixes.append(replace(fix, confirmed=confirmed, remarks=remarks))
        return answer.with_proposals([*fixes, *(each for each in answer.proposals if each.known_to_fail)])

    def _try(self, fusion: Fusion, fix: Proposal) -> Confirmation:
        try:
            captured = self._compile(fix.settings)
        except ExplorerError as error:
            self._compile(fusion.settings)  # if this fails too, the fix is not to blame
            return Confirmation(None, False, str(error))
        if captured.builds is False and self._compile(fusion.settings).builds is False:
            captured = replace(captured, failure=f"{_FAILS_ANYWAY} {captured.failure}")
        confirmation = self.judge(fusion, fix, captured)
        if confirmation.fused is None and len(fusion.prepared) > len(captured.model.graphs):
            return self.judge(
                fusion, fix, self._compile(fix.settings, finish=True)
            )  # the ops are not in the step
        return confirmation

    def _compile(self, settings: Settings, *, finish: bool = False) -> Captured:
        return capture(
            self.job,
            flags=flags_to_paste(settings),
            device=settings.target.device,
            finish=finish,
            timeout=self.timeout,
            progress=self.progress,
        )

    def judge(self, fusion: Fusion, fix: Proposal, captured: Captured) -> Confirmation:
        real = Trial(fuse(captured.model, Settings.for_model(captured.model)))
        fused = _are_fused(Trials(fusion), fix, real.explainer)
        built, failure = captured.builds, captured.failure if captured.builds is False else None
        if built is None:
            built = builds(real.fusion, self.job.python, progress=self.progress)
            failures = known.failures if built is False and (known := cached_build(real.fusion)) else []
            failure = next((f"{kernel.description}: {kernel.failure}" for kernel in failures), None)
            if failure and builds(fusion, self.job.python, progress=self.progress) is False:
                failure = f"{_FAILS_ANYWAY} {failure}"
        remarks = failure, _NOT_FOUND if fused is None else None
        return Confirmation(fused, built, "; ".join(filter(None, remarks)) or None, real.cost.launches)


def _are_fused(trials: Trials, fix: Proposal, real: Explainer) -> bool | None:
    """Each compile numbers its ops anew, so they are found by what they compute. None if they are not.

    The ops that we predicted are looked for first, as that tells one part of an expanded op from another.
    """
    own, predicted = trials.own.explainer, trials.at(fix.settings).explainer
    parts = [predicted.follow(own, op) for op in fix.subjects]
    links = predicted.placement.links(parts[0], parts[-1])
    if fused := [link[:2] for link in links if not predicted.placement.is_cut(link[2])]:
        parts = [tuple(ops) for ops in zip(*fused, strict=True)][: len(parts)]
    sources: list[tuple[Explainer, list[tuple[Op, ...]]]] = [
        (predicted, parts),
        (own, [(op,) for op in fix.subjects]),
    ]
    for (run, ends), graph in product(sources, real.placement.graphs):
        source = run.placement.graphs[own.placement.places[fix.subjects[0]].graph]
        found = [counterparts(ops, source, graph) for ops in ends]
        if all(found):
            return real.placement.share_a_kernel(found[0], found[-1])
    return None
