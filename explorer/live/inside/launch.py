"""Runs a user's script, unchanged, under our settings: launch.py SETTINGS SCRIPT [ARGS...]

SETTINGS is JSON:
    pinned      variables that the script may not change
    fusion      switch fusion on, since the flags that did so may have been replaced
    device      the device to compile for, whichever the script names; or null
    stand_ins   that device is not really here
    steps       time the calls of compiled graphs

It reports on stderr, in lines of the form `fusion-explorer: EVENT DETAIL`.
"""

import atexit
import contextlib
import importlib.util
import inspect
import json
import os
import re
import runpy
import statistics
import sys
import time
import traceback
from os import putenv, unsetenv

FLAGS = "MS_DEV_GRAPH_KERNEL_FLAGS"
HERE = os.path.dirname(os.path.abspath(__file__))


def report(event, detail=""):
    os.write(2, f"\nfusion-explorer: {event} {detail}\n".encode())


def pin(names):
    """The script still sees its own values in `os.environ`, but MindSpore's C++ sees ours."""

    def unless_pinned(change):
        def checked(name, *value):
            if os.fsdecode(name) == FLAGS:
                report("sets", FLAGS)
            if os.fsdecode(name) not in names:
                change(name, *value)

        return checked

    os.putenv, os.unsetenv = unless_pinned(putenv), unless_pinned(unsetenv)


class AfterImport:
    """Waits for the script to import MindSpore, since it may set variables first that the import reads."""

    def __init__(self, action):
        self.action = action

    def find_spec(self, name, path=None, target=None):
        if name != "mindspore":
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        sys.meta_path.insert(0, self)  # the script may only be asking whether it is there
        if spec and spec.loader:
            execute = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (execute(module), self.action(module))
        return spec


def wrap(owner, name, around):
    """Run a method within a context manager."""
    method = getattr(owner, name)

    def wrapped(*args, **kwargs):
        with around():
            return method(*args, **kwargs)

    setattr(owner, name, wrapped)


def executors(core):
    return [getattr(core, name) for name in ("GraphExecutor_", "JitExecutor_") if hasattr(core, name)]


@contextlib.contextmanager
def reporting_success():
    started = time.perf_counter()
    yield
    report("compiled", time.perf_counter() - started)


def force_device(mindspore, device, stand_ins, pinned):
    """All Python code sees that device, and cannot choose another."""
    core = mindspore._c_expression
    context, target = core.MSContext.get_instance(), core.ms_ctx_param.device_target
    get, put = core.MSContext.get_param, core.MSContext.set_param
    put(context, target, device)
    core.MSContext.get_param = lambda self, key: device if key == target else get(self, key)
    core.MSContext.set_param = lambda self, key, value: None if key == target else put(self, key, value)
    if hasattr(mindspore, "set_device"):
        choose = mindspore.set_device

        def set_device(device_target, device_id=None):
            return None if stand_ins else choose(device, device_id)

        mindspore.set_device = mindspore.device_manager.set_device = set_device

    def switch(name):
        put(context, target, name)
        # MindSpore works out the flags' defaults for the device only when their text changes.
        flags = pinned.get(FLAGS, os.environ.get(FLAGS)) if name == device else "--opt_level=0"
        return unsetenv(FLAGS) if flags is None else putenv(FLAGS, flags)

    if stand_ins:
        compute_on_cpu(mindspore, device, switch)
        # A device's graph with a branch cannot be scheduled on the one thread that a small machine gets.
        put(context, core.ms_ctx_param.inter_op_parallel_num, 2)
        core.GraphExecutor_.get_instance().set_kernel_build_server_dir(HERE + os.sep)


def compute_on_cpu(mindspore, device, switch):
    """Stand-ins compute nothing, but masks, scales and rates that a script computes eagerly shape its graph.

    So the device is in force only while a graph is compiled or called, and the CPU at all other times.
    """
    core, depth = mindspore._c_expression, [0]

    @contextlib.contextmanager
    def on_device():
        depth[0] += 1
        if depth[0] == 1:
            core.PyNativeExecutor_.get_instance().sync()
            switch(device)
        try:
            yield
        finally:
            depth[0] -= 1
            if not depth[0]:
                switch("CPU")

    for executor in executors(core):
        wrap(executor, "compile", on_device)
        wrap(executor, "__call__", on_device)
    for name in ("train", "fit", "eval"):
        setattr(mindspore.train.Model, name, without_data_sink(getattr(mindspore.train.Model, name)))
    if hasattr(core, "DeviceManagerConf"):
        core.DeviceManagerConf.get_device_target = lambda self: device
        core.DeviceManagerConf.is_device_enable = lambda self: True
    switch("CPU")


def without_data_sink(method):
    """There is no device to queue the data on. The graph then has parameters where it had a GetNext."""

    def fed_from_python(*args, **kwargs):
        call = inspect.signature(method).bind(*args, **kwargs)
        for name in ("dataset_sink_mode", "valid_dataset_sink_mode"):
            if name in call.signature.parameters:
                call.arguments[name] = False
        return method(*call.args, **call.kwargs)

    return fed_from_python


class StepTimer:
    """Times the calls of compiled graphs. The step is the graph that takes most time once it is warm."""

    def __init__(self, core):
        self.seconds, self.wait = {}, core.PyNativeExecutor_.get_instance().sync

    def timing(self, call):
        def timed(executor, args, phase, *others):
            started = time.perf_counter()
            result = call(executor, args, phase, *others)
            self.wait()
            self.seconds.setdefault(phase, []).append(time.perf_counter() - started)
            return result

        return timed

    def report(self):
        warm = max((seconds[1:] for seconds in self.seconds.values()), key=sum, default=None)
        if warm:
            report("step", statistics.median(warm))


def prepare(mindspore, settings):
    core = mindspore._c_expression
    if settings.get("fusion"):
        core.MSContext.get_instance().set_param(core.ms_ctx_param.enable_graph_kernel, True)
    if settings.get("device"):
        force_device(mindspore, settings["device"], settings["stand_ins"], settings["pinned"])
    for executor in executors(core):
        wrap(executor, "compile", reporting_success)
    if settings.get("steps"):
        timer = StepTimer(core)
        for executor in executors(core):
            executor.__call__ = timer.timing(executor.__call__)
        atexit.register(timer.report)


def report_exception(kind, error, stack):
    """MindSpore's messages are long, and start with the cause. The user's own line says where."""
    sys.__excepthook__(kind, error, stack)
    foreign = (__file__, "runpy", f"{os.sep}mindspore{os.sep}")
    own = [
        frame for frame in traceback.extract_tb(stack) if not any(part in frame.filename for part in foreign)
    ]
    place = [f"{os.path.basename(frame.filename)}:{frame.lineno}: {frame.line}" for frame in own[-1:]]
    cause = re.split(r"-{20,}\n- (?:C\+\+ Call Stack|The Traceback)", f"{kind.__name__}: {error}")[0]
    lines = [line for line in cause.splitlines() if line.strip("- ")]
    report("raised", json.dumps(place + lines[:10]))


def main():
    sys.excepthook = report_exception
    settings, sys.argv = json.loads(sys.argv[1]), sys.argv[2:]
    sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
    settings["pinned"] = {name: os.environ[name] for name in settings["pinned"]}
    pin(settings["pinned"])
    sys.meta_path.insert(0, AfterImport(lambda mindspore: prepare(mindspore, settings)))
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
