"""A limit's compile and step time, from its kernels: measured where they were built, else judged by those."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from explorer.analysis.cost import bytes_moved
from explorer.fusion.kernel import Kernel
from explorer.graph import Op
from explorer.kernels.inlining import inlined_size
from explorer.live.akg import cores
from explorer.live.kernel_cache import Built
from explorer.live.overheads import Overheads

_AKG_PROCESSES = 16
"""MindSpore deals the kernels out in turn, last first, to this many processes or one for each core."""
_OVERRUN_FACTOR = 1.5
"""What a compile that was stopped is taken to need, against the time that it had."""
_HOPELESS_SIZE = 10**12
_WORK = {"Sqrt": 3, "Exp": 4, "Rsqrt": 5, "Log": 16, "Tanh": 16, "Pow": 100}
"""For one element, where an Add's is 1. Each was timed in a kernel of three ops on 65,536 floats."""


@dataclass(frozen=True, eq=False)
class Subject:
    """A distinct kernel, with first guesses at its times. Only their ratios to others' matter."""

    kernel: Kernel
    elements: int
    tensors: int
    compile_guess: float
    run_guess: float

    @classmethod
    def of(cls, kernel: Kernel) -> Subject:
        body = kernel.body
        sizes = [op.output.elements or 1 for op in body.ops]
        tensors = len(body.inputs) + len(body.outputs)
        inlined = min(inlined_size(body), _HOPELESS_SIZE)
        # Fitted to the kernels of benchmarks/slow_kernels.py.
        compile_guess = 0.33 + 0.027 * len(body.ops) + 0.0011 * tensors**2 + 0.0012 * inlined
        elements = max(*sizes, *(tensor.elements or 1 for tensor in body.inputs), 1)
        return cls(kernel, elements, tensors, compile_guess, guessed_run_seconds(kernel.node))


@dataclass(frozen=True)
class Workload:
    """What a model launches at one limit."""

    kernels: Sequence[Subject]
    """In the order of execution, with repeats."""
    plain_launches: int
    ops: int


@dataclass
class Estimator:
    overheads: Overheads
    built: Mapping[Subject, Built]
    _compiles: dict[Subject, float] = field(default_factory=dict)
    _runs: dict[Subject, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._compile_pairs: list[tuple[float, float]] = []
        self._run_pairs: list[tuple[float, float]] = []
        for subject, built in self.built.items():
            at_least = built.overran and max(_OVERRUN_FACTOR * built.overran, subject.compile_guess)
            if seconds := built.compile_seconds or at_least:
                self._compiles[subject] = seconds
                self._compile_pairs.append((subject.compile_guess, seconds))
            if built.run_seconds:
                self._runs[subject] = built.run_seconds
                self._run_pairs.append((subject.run_guess, built.run_seconds))

    def kernel_compile_seconds(self, subject: Subject) -> float:
        if subject not in self._compiles:
            self._compiles[subject] = corrected(subject.compile_guess, self._compile_pairs)
        return self._compiles[subject]

    def fixed_seconds(self, workload: Workload) -> float:
        """The part of a compile that no limit changes."""
        return self.overheads.start_seconds + workload.ops * self.overheads.op_seconds

    def compile_seconds(self, workload: Workload) -> float:
        seconds = list(map(self.kernel_compile_seconds, dict.fromkeys(reversed(workload.kernels))))
        processes = min(cores(), _AKG_PROCESSES)
        return self.fixed_seconds(workload) + max(
            sum(seconds[first::processes]) for first in range(processes)
        )

    def step_seconds(self, workload: Workload) -> float:
        """Without the work of plain ops, such as a MatMul's, which is the same at every limit."""
        seconds = self.overheads.step_seconds + workload.plain_launches * self.overheads.small_launch_seconds
        for subject in workload.kernels:
            if subject not in self._runs:
                self._runs[subject] = corrected(subject.run_guess, self._run_pairs)
            seconds += self._runs[subject] + self.overheads.launch_seconds(subject.elements, subject.tensors)
        return seconds


def guessed_run_seconds(node: Op) -> float:
    """Guesses the time of a kernel or a plain op from its arithmetic and its bytes."""
    ops = node.body.ops if node.body else (node,)
    work = sum(_WORK.get(op.type, 1) * (op.output.elements or 1) for op in ops)
    return 5e-11 * work + 2e-11 * bytes_moved(node)


def corrected(guess: float, pairs: Sequence[tuple[float, float]]) -> float:
    """Scaled by how far the guesses were off for measured kernels, above all for those with like guesses."""
    if not pairs:
        return guess
    weights = [1 / (0.1 + math.log(other / guess) ** 2) for other, _ in pairs]
    errors = (math.log(seconds / other) for other, seconds in pairs)
    return guess * math.exp(sum(w * error for w, error in zip(weights, errors, strict=True)) / sum(weights))
