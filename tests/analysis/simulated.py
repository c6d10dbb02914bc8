"""A simulated clock for the tests of `tune`, and the tunings that it gives."""

import random
from types import SimpleNamespace

from explorer.analysis.tune import Tuning
from explorer.analysis.tune.race import OutOfTimeError, Race
from explorer.readers.stored.tunings import Candidate, JobRun, TuningRecord

OWN = "--opt_level=2"
OFF = "--opt_level=0"
A, B, C = (f"--enable_expand_ops={op} {OWN}" for op in ("Softmax", "LayerNorm", "Sigmoid"))
PASSIVE = "OMP_WAIT_POLICY=passive"


def new_record(device="CPU", own_flags=OWN):
    words = {OWN: "", A: "expand Softmax", B: "expand LayerNorm", C: "expand Sigmoid"}
    candidates = [Candidate(flags, text, 100 - n, 1000) for n, (flags, text) in enumerate(words.items())]
    return TuningRecord("train.py", "", device, own_flags, candidates, 40, "By count, fusion can affect 9%.")


class SimulatedClock:
    """`steps` gives the step time by flags, and `threads` a factor on it. Each run takes 10 s."""

    def __init__(self, steps=(), threads=(), *, noise=lambda: 1, budget=1e6, fails=(), agree=()):
        self.steps, self.threads, self.agree = dict(steps), dict(threads), dict(agree)
        self.noise, self.fails = noise, fails
        self.seconds_left, self.made = budget, []

    def run(self, setting, stage, *, is_cold):
        if self.seconds_left < 10:
            raise OutOfTimeError
        self.seconds_left -= 10
        flags = setting.flags or OWN
        self.made.append((setting, stage))
        if flags in self.fails or (flags, stage) in self.fails:
            return JobRun(setting, stage, 10, failure="train.py crashed while MindSpore compiled it.")
        step = self.steps.get(flags, 1.0) * self.threads.get(setting.threads, 1) * self.noise()
        compile_seconds = (5 if flags == OWN else 8) if is_cold or not setting.flags else None
        agree = self.agree.get(flags, True)
        note = None if agree else "The values differ: output 1 is off by 50%."
        return JobRun(setting, stage, 10, step, compile_seconds, values_agree=agree, values_note=note)

    def side_by_side(self, settings, stage, *, is_cold):
        return []


class SideBySideClock(SimulatedClock):
    """The runs of a group share one draw of `noise`, and each has a draw of `own_noise` besides."""

    def __init__(self, *args, own_noise=lambda: 1, most_groups=100, **options):
        super().__init__(*args, **options)
        self.own_noise, self.groups_left = own_noise, most_groups

    def side_by_side(self, settings, stage, *, is_cold):
        if not self.groups_left:
            return []
        self.groups_left -= 1
        self.made += [(setting, stage) for setting in settings]
        shared = self.noise()
        steps = (
            self.steps.get(each.flags or OWN, 1.0) * self.threads.get(each.threads, 1) for each in settings
        )
        return [
            JobRun(setting, stage, 2, step * shared * self.own_noise(), 8 if is_cold and not place else None)
            for place, (setting, step) in enumerate(zip(settings, steps, strict=True))
        ]


def raced(clock, record=None, combine=lambda _: None):
    record = record or new_record()
    Race(record, clock, SimpleNamespace(combined=combine), save=lambda: None).run()
    return Tuning(record)


def scatter(seed, sigma):
    generator = random.Random(seed)
    return lambda: generator.lognormvariate(0, sigma)


def slow_spells(seed):
    """A machine that is half as fast in spells of a few runs, as when another job comes and goes."""
    generator, is_slow = random.Random(seed), [False]

    def noise():
        is_slow[0] ^= generator.random() < 0.3
        return generator.lognormvariate(0, 0.03) * (1 + is_slow[0])

    return noise
