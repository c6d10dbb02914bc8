"""Holds `tune` against timings that it had no part in, on CPU: python -m benchmarks.tune CHECK MODEL...

answers   tunes each model, or goes on from the kept runs; then times the answer beside default fusion and off
wide      times a wide choice of settings beside the answer that `answers` kept
threads   times default fusion under each thread setting
null      tunes each model ten times from scratch, and counts the claims of a speed-up

FUSION_EXPLORER_MINDSPORE must have the packages that `tuned_models.py` imports. The later timings keep all
processes alive and wake them in turns, so they share neither the runs nor the clock of `tune`.
"""

import argparse
import os
import random
import statistics
import time
from itertools import chain, combinations
from pathlib import Path

from benchmarks.runs_in_turns import in_turns
from explorer.analysis.search.edits import edited
from explorer.analysis.search.goals.shortlist import Shortlist
from explorer.analysis.search.paste import flags_to_paste
from explorer.analysis.tune import Tuning, open_tuning, tune
from explorer.analysis.tune.candidates import levers
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.live.capture import capture
from explorer.live.job import Job
from explorer.live.running import FLAGS_VARIABLE
from explorer.readers.stored.measurements import seconds_text
from explorer.readers.stored.tunings import FUSION_OFF_SETTING, THREADS, Setting

PYTHON = os.environ["FUSION_EXPLORER_MINDSPORE"]
SCRIPT = Path(__file__).with_name("tuned_models.py")
DEFAULT = Setting("--opt_level=2")
_AT_ONCE, _FINALISTS, _SCREENING_TURNS, _TIMEOUT = 8, 3, 7, 300


def job_of(model: str) -> Job:
    return Job.of(SCRIPT, [model], PYTHON)


def answer_of(tuning: Tuning) -> Setting:
    return tuning.winner.setting if tuning.winner else DEFAULT


def compiles_of(tuning: Tuning) -> int:
    """The number of different flag strings that were compiled."""
    return len({trial.flags for trial in tuning.trials})


def timed(model: str, settings: list[Setting], keep: Path, **options: int) -> dict[Setting, list[float]]:
    """Returns each setting's step in each turn. A setting that fails is left out."""
    cache = {"MS_COMPILER_CACHE_PATH": str(keep / f"{model}-kernels")}
    variables = {each: {FLAGS_VARIABLE: each.flags, **each.environment, **cache} for each in settings}
    runs = in_turns([PYTHON, str(SCRIPT), model, "--on-request"], variables, _TIMEOUT, compiles=1, **options)
    return {setting: run.steps for setting, run in runs.items()}


def ratio(steps: dict[Setting, list[float]], above: Setting, below: Setting) -> str:
    """The median and the quartiles of the ratio of two step times, turn by turn."""
    low, median, high = statistics.quantiles(a / b for a, b in zip(steps[above], steps[below], strict=True))
    return f"{median:.2f} ({low:.2f} to {high:.2f})"


def answers(model: str, options: argparse.Namespace) -> list[object]:
    started, file = time.monotonic(), options.keep / f"{model}.json"
    tuning = tune(job_of(model), budget=options.budget, trials=file)
    seconds, answer, speedup = time.monotonic() - started, answer_of(tuning), tuning.speedup
    threaded = Setting(DEFAULT.flags, answer.threads)
    steps = timed(model, [DEFAULT, FUSION_OFF_SETTING, threaded, answer], options.keep)
    return [
        f"{tuning.record.ending} in {seconds:.0f} s",
        f"{len(tuning.record.runs)} runs, {compiles_of(tuning)} compiles",
        f"{answer.flags} {answer.threads or ''}" if speedup else "no speed-up is claimed",
        f"claimed {speedup.median:.2f} ({speedup.low:.2f} to {speedup.high:.2f})" if speedup else "",
        f"step {seconds_text(statistics.median(steps[answer]))}",
        f"against default {ratio(steps, DEFAULT, answer)}",
        f"against fusion off {ratio(steps, FUSION_OFF_SETTING, answer)}",
        f"against default with its threads {ratio(steps, threaded, answer)}",
    ]


def wide_choice(model: str, count: int) -> list[str]:
    """Returns flags with different kernels: every single change, and then random pairs of changes."""
    captured = capture(job_of(model)).model
    start = fuse(captured, Settings.for_model(captured))
    singles = list(chain(*levers(start)))
    pairs = [[*first, *second] for first, second in combinations(singles, 2)]
    for edits in (singles, pairs):
        random.Random(0).shuffle(edits)
    shortlist, chosen = Shortlist(start, lambda: True), []
    for edits in [[], *singles, *pairs]:
        if len(chosen) < count and (pick := shortlist.pick(edited(start.settings, edits))):
            chosen.append(flags_to_paste(pick.settings))
    return chosen


def wide(model: str, options: argparse.Namespace) -> list[object]:
    """Screens in groups, each beside the answer. The best are then timed anew, under each thread setting."""
    tuning = open_tuning(options.keep / f"{model}.json")
    answer, flags = answer_of(tuning), wide_choice(model, options.factor * compiles_of(tuning))
    settings = [Setting(each, answer.threads or THREADS[0]) for each in flags] + [FUSION_OFF_SETTING]
    shares = {}
    for first in range(0, len(settings), _AT_ONCE):
        steps = timed(
            model, [answer, *settings[first : first + _AT_ONCE]], options.keep, turns=_SCREENING_TURNS
        )
        shares |= {each: statistics.median(steps[each]) / statistics.median(steps[answer]) for each in steps}
    finalists = sorted(shares.keys() - {answer}, key=shares.get)[:_FINALISTS]
    finalists += [Setting(finalists[0].flags, threads) for threads in (None, *THREADS)]
    steps = timed(model, [answer, *finalists], options.keep)
    best = min(steps.keys() - {answer}, key=lambda each: statistics.median(steps[each]))
    return [
        f"{len(flags) + 1} compiles against {compiles_of(tuning)}",
        f"best other: {best.flags} {best.threads or ''}",
        f"the tuned step over it: {ratio(steps, answer, best)}",
    ]


def threads(model: str, options: argparse.Namespace) -> list[object]:
    settings = [Setting(DEFAULT.flags, each) for each in THREADS]
    steps = timed(model, [DEFAULT, *settings], options.keep)
    return [f"{each.threads} {ratio(steps, DEFAULT, each)}" for each in settings]


def null(model: str, options: argparse.Namespace) -> list[object]:
    tunings = [tune(job_of(model), budget=options.budget, fresh=True) for _ in range(10)]
    claims = [f"{each.winner.words}: {each.speedup.median:.2f}" for each in tunings if each.winner]
    finished = sum(each.record.ending == "finished" for each in tunings)
    return [f"{len(claims)} claims in {finished} finished tunings", *claims]


if __name__ == "__main__":
    checks = {check.__name__: check for check in (answers, wide, threads, null)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("check", choices=checks)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--keep", type=lambda text: Path(text).absolute(), required=True, help="a folder")
    parser.add_argument("--budget", type=float, default=600)
    parser.add_argument("--factor", type=int, default=5, help="the wide search's compiles over those of tune")
    options = parser.parse_args()
    for model in options.models:
        cells = checks[options.check](model, options)
        print(model, *cells, f"load {os.getloadavg()[1]:.1f}", sep=" | ", flush=True)
