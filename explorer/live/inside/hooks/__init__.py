"""Is loaded into every Python process of a job, and goes to work once that process imports MindSpore.

`settings` comes from `live/running.py`:
    exchange    the folder through which the job and the explorer talk
    files       the paths of the job's prepared files
    pinned      environment variables that the job may not change
    given_flags the graph kernel flags in the environment with which the job was started
    own         pinned variables that name a folder which each process gets for itself
    fusion      switch fusion on, since the flags that did so may have been replaced
    lowers_o2   compile at jit_level O1 where the job asks for O2
    device      the device to compile for, whichever the job names; or null
    stand_ins   that device is not really here
    rank        the rank to follow: a number, "all", or null for the lowest
    watch       tell the explorer when the job turns out to run eagerly
    steps       time the job's steps; `steps.py` lists its keys
    values      seed the job and record what its first steps compute; `values.py` lists its keys
"""

import faulthandler
import importlib.machinery
import importlib.util
import os
import sys

from . import channel, pinning

settings = {}
_MOST_CALLS = 100_000
_IS_COMPILERS_CHILD = "FUSION_EXPLORER_COMPILING"
"""Is set during a compile, so that the kernel compilers that MindSpore starts are left alone."""


def start(given):
    if os.environ.get(_IS_COMPILERS_CHILD):
        return
    settings.update(given)
    channel.exchange = settings["exchange"]
    pinning.restore_hidden_flags()
    sys.excepthook = channel.report_exception
    sys.meta_path.insert(0, _ImportOfMindSpore())


def call_as_the_step(network, inputs):
    """Calls a live Cell or an exported model once, or again and again if its steps are timed or compared."""
    from . import compiles

    compiles.state["is_the_step"] = True
    for _ in range(_MOST_CALLS if settings.get("steps") or settings.get("values") else 1):
        network(*inputs)


def run_hidden_sitecustomize(ours):
    """Our `sitecustomize` comes first on the path, so Python would skip that of the user's environment."""
    sys.path[:] = [folder for folder in sys.path if folder != ours]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])


class _ImportOfMindSpore:
    """Waits for the job to import MindSpore, since it may first set variables that the import reads."""

    def find_spec(self, name, path=None, target=None):
        if name != "mindspore":
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        sys.meta_path.insert(0, self)  # the job may only be asking whether it is there
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_with_hooks(module):
                _before_import(os.path.dirname(spec.origin))
                execute(module)
                _after_import(module)

            spec.loader.exec_module = execute_with_hooks
        return spec


def _before_import(folder):
    from . import ranks

    rank = ranks.settle(settings)
    pinning.pin_variables(settings["pinned"], settings["given_flags"])
    channel.join(settings.get("own", {}), mindspore=folder, python=sys.executable, **rank)


def _after_import(mindspore):
    from . import compiles, devices, eager, steps

    faulthandler.enable(2, all_threads=False)  # a crash then shows the user's line
    pinning.pin_context(mindspore, settings)
    if settings.get("device"):
        devices.force(mindspore, settings["device"], settings.get("stand_ins"))
    compiles.report_each(mindspore, settings, _IS_COMPILERS_CHILD)
    if settings.get("watch"):
        eager.watch(mindspore)
    if settings.get("steps"):
        steps.time_them(mindspore, settings["steps"])
    if settings.get("values"):
        from . import values

        values.record_them(mindspore, settings["values"])
