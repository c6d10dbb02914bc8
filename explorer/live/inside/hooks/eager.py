"""Tells the explorer when a step that Python drives op by op has been seen whole."""

import collections
import contextlib

from . import channel, compiles
from .wrapping import wrap

_REPEATS, _REPEATS_IF_IT_MAY_COMPILE = 2, 20


def watch(mindspore):
    repeats, depth = collections.Counter(), [0]
    call_cell = mindspore.nn.Cell.__call__

    def count(what, extra=0):
        repeats[what] += 1
        if repeats[what] in (_REPEATS + extra, _REPEATS_IF_IT_MAY_COMPILE):
            signs = compiles.signs()
            may_do_more = signs["compiles"] or (signs["trains"] and what != "gradient")
            is_certain = compiles.state["compiled_for_eager_gradient"] or not may_do_more
            has_waited = what == "gradient" and repeats[what] == _REPEATS_IF_IT_MAY_COMPILE
            channel.report("eager_step", is_certain=is_certain or has_waited)

    @contextlib.contextmanager
    def gradient_counted(*_):
        mindspore.nn.Cell.__call__ = call_cell
        count("gradient")
        yield

    def counted_call(cell, *args, **kwargs):
        if compiles.state["compiled_own_code"]:
            mindspore.nn.Cell.__call__ = call_cell
        elif not depth[0] and not compiles.state["has_optimizer"] and cell.trainable_params():
            count(id(cell), extra=1)
        depth[0] += 1
        try:
            return call_cell(cell, *args, **kwargs)
        finally:
            depth[0] -= 1

    wrap(mindspore._c_expression.PyNativeExecutor_, "grad", gradient_counted)
    signs = compiles.signs()
    if not (signs["compiles"] or signs["trains"]):  # then only the calls of a network can show the step
        mindspore.nn.Cell.__call__ = counted_call
