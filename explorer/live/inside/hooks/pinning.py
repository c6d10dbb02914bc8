"""Keeps the job from undoing our settings, and notes which of them it tried to set."""

import functools
import os
from posix import putenv, unsetenv

FLAGS = "MS_DEV_GRAPH_KERNEL_FLAGS"
_HIDDEN_FLAGS = "FUSION_EXPLORER_HIDDEN_FLAGS"
_FUSION_OFF = "--opt_level=0  "
"""The spaces tell it from a user's own."""
_CACHE_SWITCH = "MS_COMPILER_CACHE_ENABLE"

pinned = {}
noticed = {"sets_flags": False, "uses_compile_cache": False, "asks_for_o2": False, "overruled": []}
"""`overruled` lists the pinned variables that the job has tried to change."""


def pin_variables(ours, given_flags):
    """The job still sees its own values in `os.environ`, but MindSpore's C++ and child processes see ours."""
    noticed["sets_flags"] = os.environ.get(FLAGS) != given_flags
    noticed["uses_compile_cache"] = os.environ.get(_CACHE_SWITCH) == "1"
    noticed["overruled"] += [name for name, value in ours.items() if os.environ.get(name) != value]
    pinned.update(ours)
    for name, value in ours.items():
        putenv(name, value)

    def unless_pinned(change):
        def checked(name, *value):
            text = os.fsdecode(name)
            noticed["sets_flags"] |= text == FLAGS
            noticed["uses_compile_cache"] |= text == _CACHE_SWITCH and value == (b"1",)
            if text not in pinned:
                change(name, *value)
            elif value != (os.fsencode(pinned[text]),) and text not in noticed["overruled"]:
                noticed["overruled"].append(text)

        return checked

    os.putenv, os.unsetenv = unless_pinned(putenv), unless_pinned(unsetenv)


def flags_variable():
    return pinned.get(FLAGS, os.environ.get(FLAGS))


def hide_flags(hidden):
    """Switches fusion off for what runs on the CPU in place of the device, or puts the job's flags back."""
    flags = flags_variable()
    for name, value in ((FLAGS, _FUSION_OFF if hidden else flags), (_HIDDEN_FLAGS, flags)):
        unsetenv(name) if value is None else putenv(name, value)


def restore_hidden_flags():
    """A process that a launcher starts inherits the launcher's variables, with the flags hidden."""
    flags = os.environ.pop(_HIDDEN_FLAGS, None)
    if os.environ.get(FLAGS) == _FUSION_OFF:
        os.environ.pop(FLAGS) if flags is None else os.environ.update({FLAGS: flags})


def lower_o2(jit_config, settings):
    """At O2 the Graph Engine compiles the graph, and MindSpore's own fusion does not run."""
    if not settings.get("lowers_o2") or not isinstance(jit_config, dict):
        return
    if jit_config.get("backend") == "GE":
        jit_config.update(backend="ms_backend", jit_level="O2")
    if jit_config.get("jit_level") == "O2":
        noticed["asks_for_o2"], jit_config["jit_level"] = True, "O1"


def pin_context(mindspore, settings):
    ignored = {"enable_compile_cache", "compile_cache_path", "save_graphs", "save_graphs_path"}
    if settings["fusion"]:
        core = mindspore._c_expression
        core.MSContext.get_instance().set_param(core.ms_ctx_param.enable_graph_kernel, True)
        ignored.add("enable_graph_kernel")
    set_all = mindspore.context.set_context

    @functools.wraps(set_all)
    def set_context(**options):
        noticed["uses_compile_cache"] |= bool(options.get("enable_compile_cache"))
        lower_o2(options.get("jit_config"), settings)
        set_all(**{name: value for name, value in options.items() if name not in ignored})

    mindspore.set_context = mindspore.context.set_context = set_context
