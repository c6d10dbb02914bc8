"""Holds `tune` against timings that it had no part in, on CPU: python -m benchmarks.tune CHECK MODEL...

answers   tunes each model, and searches widely with five times as many compiles; then times the answer
          beside the best of that search, default fusion and fusion off
null      tunes each model ten times from scratch, and counts the claims of a speed-up

FUSION_EXPLORER_MINDSPORE must have the packages that `tuned_models.py` imports. The later timings keep all
processes alive and wake them in turns, so they share neither the runs nor the clock of `tune`.
"""

import argparse
import os
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain, combinations
from pathlib import Path

from benchmarks.runs_in_turns import Process
from explorer.analysis.search.edits import edited, edits_between
from explorer.analysis.search.goals.shortlist import Shortlist
from explorer.analysis.search.paste import flags_to_paste
from explorer.analysis.tune import tune
from explorer.analysis.tune.candidates import levers
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.live.akg import cores
from explorer.live.capture import capture
from explorer.live.job import Job
from explorer.live.running import FLAGS_VARIABLE
from explorer.readers.stored.measurements import seconds_text
from explorer.readers.stored.tunings import FUSION_OFF_SETTING, THREADS, Setting

PYTHON = os.environ["FUSION_EXPLORER_MINDSPORE"]
SCRIPT = Path(__file__).with_name("tuned_models.py")
DEFAULT = Setting("--opt_level=2")
_TIMEOUT, _FACTOR, _PARTS, _HEAT = 120, 5, 3, 8


def job_of(model: str) -> Job:
    return Job.of(SCRIPT, [model], PYTHON)


class Field:
    """The processes of one model, which share a kernel cache. One that fails is left out."""

    def __init__(self, model: str, keep: Path, stack: ExitStack) -> None:
        self._command, self._stack = [PYTHON, str(SCRIPT), model, "--on-request"], stack
        self._cache, self._processes = str(keep / f"{model}-kernels"), {}
        self.failed: set[Setting] = set()

    def steps(self, settings: list[Setting], turns: int) -> dict[Setting, list[float]]:
        """Returns each setting's step in each turn."""
        missing = [each for each in dict.fromkeys(settings) if each not in self._processes]
        with ThreadPoolExecutor(cores()) as pool:
            self._processes |= zip(missing, pool.map(self._start, missing), strict=True)
        steps = {each: [] for each in settings if self._processes[each].compile_seconds}
        for _ in range(turns):
            for setting in random.sample(list(steps), len(steps)):
                steps[setting].append(self._processes[setting].step())
        steps = {setting: each for setting, each in steps.items() if all(each)}
        self.failed |= set(settings) - set(steps)
        return steps

    def fastest(self, settings: list[Setting], turns: int, count: int) -> list[Setting]:
        """Times the settings in small heats, since fifty processes would not fit into the memory.

        The leaders of one heat run in the next, and the processes of the others are ended.
        """
        settings = list(dict.fromkeys(settings))
        leaders = settings[:count]
        for first in range(count, max(len(settings), count + 1), _HEAT):
            steps = self.steps([*leaders, *settings[first : first + _HEAT]], turns)
            leaders = sorted(steps, key=lambda each: statistics.harmonic_mean(steps[each]))[:count]
            for setting in set(self._processes) - set(leaders):
                self._processes.pop(setting).end()
        return leaders

    def _start(self, setting: Setting) -> Process:
        variables = {FLAGS_VARIABLE: setting.flags, "MS_COMPILER_CACHE_PATH": self._cache}
        return Process(self._command, variables | setting.environment, _TIMEOUT, self._stack)


def ratio(steps: dict[Setting, list[float]], above: Setting, below: Setting) -> str:
    """The ratio of two mean steps, and its range over the thirds of the turns."""

    def over(turns: slice) -> float:
        return statistics.harmonic_mean(steps[above][turns]) / statistics.harmonic_mean(steps[below][turns])

    parts = [over(slice(first, None, _PARTS)) for first in range(_PARTS)]
    return f"{over(slice(None)):.2f} ({min(parts):.2f} to {max(parts):.2f})"


def wide_search(model: str, answer: Setting, compiles: int, field: Field) -> tuple[Setting, int]:
    """Returns the best setting other than the answer, and the number of flag strings that were compiled.

    Three fifths of the compiles go to single changes. The rest combine the fastest of those with each other
    and with the answer, and then add random changes to the answer.
    """
    captured = capture(job_of(model)).model
    start = fuse(captured, Settings.for_model(captured))
    shortlist, threads = Shortlist(start, lambda: True), answer.threads or THREADS[0]
    edits_of, singles = {FUSION_OFF_SETTING: []}, list(chain(*levers(start)))
    random.Random(0).shuffle(singles)

    def add(changes: list[list], most: int) -> list[Setting]:
        known = len(edits_of)
        for edits in changes:
            if len(edits_of) < most and (pick := shortlist.pick(edited(start.settings, edits))):
                edits_of[Setting(flags_to_paste(pick.settings), threads)] = edits
        return list(edits_of)[known:]

    pasted = start.settings.with_flags(flags_to_paste(start.settings))
    tuned = list(edits_between(pasted, start.settings.with_flags(answer.flags)))
    field.steps([DEFAULT], 0)  # it fills the kernel cache
    leaders = field.fastest([FUSION_OFF_SETTING, *add([[], tuned, *singles], compiles * 3 // 5)], 8, 5)
    best_edits = [tuned, *(edits_of[each] for each in leaders)]
    mixes = [*combinations(best_edits, 2), *combinations(best_edits, 3), *((tuned, each) for each in singles)]
    mixes += combinations(singles, 2)
    leaders = field.fastest([*leaders, *add([list(chain(*each)) for each in mixes], compiles)], 10, 5)
    leaders += [Setting(leaders[0].flags, each) for each in (None, *THREADS)]
    return field.fastest([each for each in leaders if each != answer], 20, 1)[0], len(edits_of)


def answers(model: str, options: argparse.Namespace) -> list[object]:
    started = time.monotonic()
    tuning = tune(job_of(model), budget=options.budget, trials=options.keep / f"{model}.json")
    seconds, speedup = time.monotonic() - started, tuning.speedup
    answer = tuning.winner.setting if tuning.winner else DEFAULT
    compiles = len({trial.flags for trial in tuning.trials})
    with ExitStack() as stack:
        field = Field(model, options.keep, stack)
        best, searched = wide_search(model, answer, _FACTOR * compiles, field)
    with ExitStack() as stack:  # new processes, so that no lucky one is carried over
        steps = Field(model, options.keep, stack).steps([DEFAULT, FUSION_OFF_SETTING, answer, best], 45)
    return [
        f"{tuning.record.ending} in {seconds:.0f} s",
        f"{answer.flags} {answer.threads or ''}" if speedup else "no speed-up is claimed",
        f"claimed {speedup.median:.2f} ({speedup.low:.2f} to {speedup.high:.2f})" if speedup else "",
        f"step {seconds_text(statistics.harmonic_mean(steps[answer]))}",
        f"against default {ratio(steps, DEFAULT, answer)}",
        f"against fusion off {ratio(steps, FUSION_OFF_SETTING, answer)}",
        f"{compiles} compiles against {searched}, of which {len(field.failed)} failed",
        f"best other: {best.flags} {best.threads or ''}",
        f"the tuned step over it: {ratio(steps, answer, best)}",
    ]


def null(model: str, options: argparse.Namespace) -> list[object]:
    tunings = [tune(job_of(model), budget=options.budget, fresh=True) for _ in range(10)]
    claims = [f"{each.winner.words}: {each.speedup.median:.2f}" for each in tunings if each.winner]
    finished = sum(each.record.ending == "finished" for each in tunings)
    return [f"{len(claims)} claims in {finished} finished tunings", *claims]


if __name__ == "__main__":
    checks = {check.__name__: check for check in (answers, null)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("check", choices=checks)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--keep", type=lambda text: Path(text).absolute(), required=True, help="a folder")
    parser.add_argument("--budget", type=float, default=600)
    options = parser.parse_args()
    for model in options.models:
        cells = checks[options.check](model, options)
        print(model, *cells, f"load {os.getloadavg()[1]:.1f}", sep=" | ", flush=True)
