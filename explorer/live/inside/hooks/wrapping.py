"""Wraps the methods through which MindSpore compiles and calls graphs."""

import contextlib
import sys


def wrap(owner, name, around):
    """Runs a method inside the context manager that `around` makes from the method's arguments."""
    method = getattr(owner, name)

    def wrapped(*args, **kwargs):
        with around(*args):
            return method(*args, **kwargs)

    setattr(owner, name, wrapped)


def follow_jit_phase(mindspore, follower):
    """Keeps in `follower.jit_phase` the name of the graph that an eager call of `jit` is about to run."""
    eager = mindspore._c_expression.PyNativeExecutor_

    @contextlib.contextmanager
    def noted(*args):
        follower.jit_phase = args[-1]
        yield

    is_before_2_7 = not hasattr(eager, "set_jit_compile_phase")
    wrap(eager, "set_jit_compile_status" if is_before_2_7 else "set_jit_compile_phase", noted)


def executors(mindspore):
    core = mindspore._c_expression
    return [getattr(core, name) for name in ("GraphExecutor_", "JitExecutor_") if hasattr(core, name)]


def replace_everywhere(name, replacement):
    """MindSpore's modules import its functions by name, and the modules differ between releases."""
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith("mindspore.") and name in vars(module):
            setattr(module, name, replacement(getattr(module, name)))
