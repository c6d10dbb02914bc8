"""Makes the job compile for the device that was asked for, even where only stand-ins for it exist."""

import contextlib
import os
import types

from . import absent_peers, compiles, pinning
from .wrapping import executors, replace_everywhere, wrap

_INSIDE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def force(mindspore, device, stand_ins):
    """All Python code sees that device, and cannot choose another."""
    core = mindspore._c_expression
    context, target = core.MSContext.get_instance(), core.ms_ctx_param.device_target
    get, put = core.MSContext.get_param, core.MSContext.set_param
    put(context, target, device)
    ignored = [target, core.ms_ctx_param.device_id] if stand_ins else [target]
    core.MSContext.get_param = lambda self, key: device if key == target else get(self, key)
    core.MSContext.set_param = lambda self, key, value: None if key in ignored else put(self, key, value)
    if hasattr(mindspore, "set_device"):
        choose = mindspore.set_device

        def set_device(device_target, device_id=None):
            return None if stand_ins else choose(device, device_id)

        mindspore.set_device = mindspore.device_manager.set_device = set_device

    def switch(name):
        put(context, target, name)
        # MindSpore works out the flags' defaults for the device only when their text changes.
        pinning.hide_flags(name != device)

    if stand_ins:
        on_device = _compute_on_cpu(mindspore, device, switch)
        _queue_no_data(mindspore)
        absent_peers.simulate_communication(mindspore, on_device)
        absent_peers.answer_eager_collectives(mindspore)
        absent_peers.allow_more_data_workers_than_cores()
        # A device's graph with a branch cannot be scheduled on the one thread that a small machine gets.
        put(context, core.ms_ctx_param.inter_op_parallel_num, 2)
        core.GraphExecutor_.get_instance().set_kernel_build_server_dir(_INSIDE + os.sep)


def _compute_on_cpu(mindspore, device, switch):
    """Stand-ins compute nothing, but masks, scales and rates that a job computes eagerly shape its graph.

    So the device is in force only while a graph is compiled or called, and the CPU at all other times.
    """
    core, depth = mindspore._c_expression, [0]

    @contextlib.contextmanager
    def on_device(*_):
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

    def if_it_compiles(*_):
        return on_device() if compiles.state["compiled_for_eager_gradient"] else contextlib.ExitStack()

    for executor in executors(mindspore):
        wrap(executor, "compile", on_device)
        wrap(executor, "__call__", on_device)
    wrap(core.PyNativeExecutor_, "grad_jit", on_device)
    wrap(core.PyNativeExecutor_, "grad", if_it_compiles)
    if hasattr(core, "DeviceManagerConf"):
        core.DeviceManagerConf.get_device_target = lambda self: device
        core.DeviceManagerConf.is_device_enable = lambda self: True
    switch("CPU")
    return on_device


def _queue_no_data(mindspore):
    """There is no device to queue the data on. The graph keeps its GetNext, as it would on the device."""
    from mindspore.dataset.engine.datasets import TransferDataset

    TransferDataset.send = lambda self, num_epochs=-1: None
    TransferDataset.get_offload_model = lambda self: types.SimpleNamespace(transform_list=[])
    TransferDataset.get_data_info = lambda self: (
        self.children[0].output_types(),
        self.children[0].output_shapes(),
    )
    replace_everywhere("init_exec_dataset", lambda _: lambda *args, **kwargs: True)
