"""Seeds the job, and records what its first steps compute. `live/values.py` reads the record.

Its settings:
    call    the name and occurrence of the compile that makes the step; or null for the graph called most
    steps   how many steps to record
    nudge   the relative size of a random change to the weights before the first step; or 0 for none

The record holds the outputs of every compiled graph, and every Parameter, which includes the optimizer's
state. Parameters are read when the next step begins, so that an optimizer outside the step's graph counts.
"""

import atexit
import collections
import itertools
import json
import os
import random
import weakref

import numpy

from . import channel, compiles, ranks
from .steps import GRADIENT
from .wrapping import executors, follow_jit_phase

_SEED = 1
_KEPT_OF_OUTPUT, _KEPT_OF_PARAMETER = 2**16, 2**13
"""How many elements of a tensor are kept. Those that are NaN or infinite are counted in the whole tensor."""


class Recorder:
    def __init__(self, mindspore, settings):
        self._mindspore, self._settings = mindspore, settings
        self._parameters, self._held, self._nudged = [], [], set()
        self._entries, self._arrays = [], []
        self._calls = collections.Counter()
        self._step, self._is_busy, self._is_done = 0, False, False
        self._process = os.getpid()
        self.jit_phase = None

    def note_parameter(self, parameter):
        if not self._is_done:
            self._parameters.append(weakref.ref(parameter))

    def call(self, phase, inputs, run):
        """Calls a compiled graph through `run`, and records what goes in and what comes out."""
        if self._is_done or self._is_busy or compiles.state["depth"]:
            return run()
        self._is_busy = True
        try:
            name, occurrence = compiles.calls.get(phase) or ("the gradient", 1)
            self._calls[name] += 1
            if self._settings["nudge"] and not self._step and phase != GRADIENT:
                self._nudge_weights()
            if self._is_step(phase, name, occurrence):
                self._begin_step(name, inputs)
            result = run()
            if not self._is_done and self._calls[name] <= self._settings["steps"]:
                self._keep_all("output", name, self._calls[name], result)
            return result
        finally:
            self._is_busy = False

    def _is_step(self, phase, name, occurrence):
        if compiles.state["compiled_for_eager_gradient"]:
            return phase == GRADIENT
        wanted = self._settings["call"]
        # Inputs of a new shape make MindSpore compile the same step again.
        return name == wanted[0] and occurrence >= wanted[1] if wanted else self._calls[name] > self._step

    def _begin_step(self, name, inputs):
        if self._step == self._settings["steps"]:
            self.finish()
            return
        self._keep_parameters()
        if not self._step:
            self._keep_all("input", name, 0, inputs)
        self._step += 1

    def _living_parameters(self):
        """Yields each Parameter that has data, with a number that is the same in every run of the job."""
        self._held = [reference() for reference in self._parameters]  # they must outlive the job's `main`
        return [(n, each) for n, each in enumerate(self._held) if each is not None and not each.has_init]

    def _nudge_weights(self):
        for number, parameter in self._living_parameters():
            if number not in self._nudged and parameter.requires_grad and "Float" in str(parameter.dtype):
                self._nudged.add(number)
                values = self._as_array(parameter)
                signs = numpy.random.RandomState(number).randint(-1, 2, values.shape, numpy.int8)
                nudged = values + values * signs * values.dtype.type(self._settings["nudge"])
                parameter.set_data(self._mindspore.Tensor(nudged, parameter.dtype))

    def _keep_parameters(self):
        for number, parameter in self._living_parameters():
            self._keep("parameter", parameter.name, number, self._step, parameter, _KEPT_OF_PARAMETER)

    def _keep_all(self, kind, name, step, nested):
        for number, tensor in enumerate(_tensors_in(nested)):
            self._keep(kind, name, number, step, tensor, _KEPT_OF_OUTPUT)

    def _keep(self, kind, name, number, step, tensor, most):
        flat = self._as_array(tensor).reshape(-1)
        if flat.dtype.kind == "c":
            flat = numpy.concatenate([flat.real, flat.imag])
        if flat.dtype.kind not in "biuf":
            return
        not_finite = int(flat.size - numpy.count_nonzero(numpy.isfinite(flat)))
        if flat.size > most:  # a fixed stride could fall on the same column of every row
            flat = flat[numpy.random.RandomState(0).randint(flat.size, size=most)]
        dtype = str(getattr(tensor, "dtype", flat.dtype)).lower()
        self._entries.append([kind, name, number, step, dtype, not_finite])
        self._arrays.append(flat.copy())

    def _as_array(self, tensor):
        if not hasattr(tensor, "asnumpy"):
            return numpy.asarray(tensor)
        is_beyond_numpy = str(tensor.dtype) == "BFloat16"
        return (tensor.astype(self._mindspore.float32) if is_beyond_numpy else tensor).asnumpy()

    def finish(self):
        if self._is_done or not self._step or os.getpid() != self._process:
            return
        self._is_done = True
        self._keep_parameters()
        file = os.path.join(channel.exchange, f"values-{os.getpid()}.npz")
        numpy.savez(file, *self._arrays, entries=json.dumps(self._entries))
        self._arrays, self._held = [], []
        channel.report("values", file=file)


def _tensors_in(nested):
    if isinstance(nested, (tuple, list, dict)):
        for each in nested.values() if isinstance(nested, dict) else nested:
            yield from _tensors_in(each)
    elif hasattr(nested, "asnumpy") or isinstance(nested, (int, float)):
        yield nested


def _seed(mindspore):
    """Seeds that the job sets itself come later, and so they win."""
    random.seed(_SEED)
    mindspore.set_seed(_SEED)  # this also seeds numpy.random and the datasets
    if hasattr(mindspore, "manual_seed"):
        mindspore.manual_seed(_SEED)
    new_generator, seeds = numpy.random.default_rng, itertools.count(_SEED)
    numpy.random.default_rng = lambda seed=None: new_generator(next(seeds) if seed is None else seed)


def record_them(mindspore, settings):
    """Must be set up after `steps.py`, so that the recording lies outside the time of a step."""
    _seed(mindspore)
    if not ranks.place["is_followed"]:
        return
    eager, recorder = mindspore._c_expression.PyNativeExecutor_, Recorder(mindspore, settings)

    def record(owner, name, phase_and_inputs):
        method = getattr(owner, name)

        def recorded(executor, *args, **kwargs):
            return recorder.call(*phase_and_inputs(*args), lambda: method(executor, *args, **kwargs))

        setattr(owner, name, recorded)

    def new_parameter(*args, make=mindspore.Parameter.__new__, **kwargs):
        parameter = make(*args, **kwargs)
        recorder.note_parameter(parameter)
        return parameter

    for executor in executors(mindspore):
        record(executor, "__call__", lambda inputs, phase, *_: (phase, inputs))
    record(eager, "grad_jit", lambda *inputs: (recorder.jit_phase, inputs))
    record(eager, "grad", lambda *_: (GRADIENT, ()))
    follow_jit_phase(mindspore, recorder)
    mindspore.Parameter.__new__ = staticmethod(new_parameter)
    atexit.register(recorder.finish)
