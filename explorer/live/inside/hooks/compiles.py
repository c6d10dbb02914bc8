"""Tells the explorer of each call of the compiler, with the facts that show whether it makes the step."""

import collections
import contextlib
import linecache
import re
import sys
import time
from posix import putenv, unsetenv

from . import channel, pinning
from .wrapping import executors, wrap

_SIGNS = {
    "trains": r"\boptim|Optimizer|Adam|Momentum|SGD|value_and_grad|TrainOneStep|[Tt]rainer\b|\.(train|fit)\(",
    "asks_for_fusion": r"O1|enable_graph_kernel\s*=\s*True|opt_level",
    "compiles": r"\bjit\b|GRAPH_MODE",
    "prints_steps": r"fusion-explorer step_seconds=",
}
"""What the job's source suggests that it will do. They decide only how long it is worth waiting."""

calls = {}
"""The name and the occurrence of each compile so far, by MindSpore's name for its graph (the phase)."""
state = {
    "is_the_step": False,
    "depth": 0,
    "has_optimizer": False,
    "compiled_own_code": False,
    "compiled_for_eager_gradient": False,
}
_occurrences = collections.Counter()


def signs():
    """Looks at the user's files that are running at this moment."""
    files, frame = set(), sys._getframe()
    while frame:
        files.add(frame.f_code.co_filename)
        frame = frame.f_back
    from . import settings

    files.update(file for file in settings["files"] if file.endswith(".py"))
    text = "".join(line for file in files if channel.is_users(file) for line in linecache.getlines(file))
    return {name: bool(re.search(pattern, text)) for name, pattern in _SIGNS.items()}


def report_each(mindspore, settings, marker):
    @contextlib.contextmanager
    def reported(executor, source, args, kwargs, phase, *others):
        name = _name_of(source)
        _occurrences[name] += 1
        calls[phase] = [name, _occurrences[name]]
        pinning.lower_o2(others[-1] if others else None, settings)
        is_outermost = not state["depth"]
        if is_outermost:
            channel.report("compiling", call=calls[phase], **_facts(mindspore, source, others))
        started = time.perf_counter()
        state["depth"] += 1
        putenv(marker, "1")
        try:
            yield
        except Exception:
            if is_outermost:
                channel.report("compile_failed")
            raise
        finally:
            state["depth"] -= 1
            if is_outermost:
                unsetenv(marker)
        if is_outermost:
            channel.report("compiled", seconds=time.perf_counter() - started)

    @contextlib.contextmanager
    def optimizer_noted(*_):
        state["has_optimizer"] = True
        yield

    for executor in executors(mindspore):
        wrap(executor, "compile", reported)
    wrap(mindspore.nn.Optimizer, "__init__", optimizer_noted)


def _is_mindspores(source):
    return (getattr(source, "__module__", None) or "").startswith("mindspore.")


def _name_of(source):
    """A wrapper of MindSpore's, such as TrainOneStepCell, is named after the user's Cell inside it."""
    inner = (cell for _, cell in source.cells_and_names()) if hasattr(source, "cells_and_names") else ()
    named = next((cell for cell in inner if not _is_mindspores(cell)), source)
    return getattr(named, "__name__", None) or type(named).__name__.lstrip("_")


def _facts(mindspore, source, others):
    core = mindspore._c_expression
    context = core.MSContext.get_instance()
    is_eager = mindspore.get_context("mode") == mindspore.PYNATIVE_MODE
    is_network = isinstance(source, mindspore.nn.Cell) and not isinstance(source, mindspore.nn.Optimizer)
    is_own = not _is_mindspores(source) or (is_network and not is_eager)
    for_gradient = bool(core.PyNativeExecutor_.get_instance().requires_grad())
    state["compiled_own_code"] |= is_own
    state["compiled_for_eager_gradient"] |= for_gradient and is_own
    options = dict(mindspore.context.get_jit_config()) if hasattr(mindspore.context, "get_jit_config") else {}
    options.update(
        *[
            {key: value for key, value in each.items() if value and value != "off"}
            for each in others
            if isinstance(each, dict)
        ]
    )
    device = mindspore.get_context("device_target")
    flags = pinning.flags_variable() or context.get_param(core.ms_ctx_param.graph_kernel_flags)
    found = signs()
    return dict(
        pinning.noticed,
        is_own=is_own or state["is_the_step"],
        is_the_step=state["is_the_step"],
        is_eager=is_eager,
        in_eager_step=state["compiled_for_eager_gradient"],
        has_optimizer=state["has_optimizer"],
        may_train=found["trains"],
        may_fuse=found["asks_for_fusion"] or "opt_level" in (flags or ""),
        device=device,
        chip=context.get_ascend_soc_version() if device == "Ascend" else None,
        jit_level=options.get("jit_level"),
        backend=options.get("backend"),
        infer_boost=options.get("infer_boost") == "on",
        flags=flags or None,
    )
