"""Lets one rank of a distributed job run on a small machine, without its peers and without the device."""

import os
import types

from . import ranks
from .wrapping import replace_everywhere

_STARTS_OF_COMMUNICATION = ("init_hccl", "init_cluster", "_init_hccl_with_store", "_init_cluster_with_store")
_FINISHED = types.SimpleNamespace(wait=lambda: None)


def simulate_communication(mindspore, on_device):
    """Starts MindSpore's simulation of one rank, and checks that it took the right rank and size."""
    mindspore.communication.management.GlobalComm.CHECK_ENVS = False

    def simulated(start):
        def start_simulation(*args):
            ranks.simulate()
            with on_device():
                start(*args)
            manager = mindspore._c_expression.CollectiveManager.get_instance()
            group = "hccl_world_group" if "hccl" in start.__name__ else "nccl_world_group"
            taken = manager.get_rank_id(group), manager.get_group_size(group)
            wanted = ranks.place["rank"] or 0, ranks.place["size"] or 1
            if taken != wanted:
                raise RuntimeError("MindSpore simulates rank %d of %d, not rank %d of %d." % (taken + wanted))

        return start_simulation

    for name in _STARTS_OF_COMMUNICATION:
        replace_everywhere(name, simulated)


def answer_eager_collectives(mindspore):
    """A collective outside a graph gives what it would if every rank held the same values as this one."""
    ops, size_of = mindspore.ops, mindspore.communication.get_group_size

    def reduced(tensor, kind, group):
        return tensor * size_of(group) if kind == "sum" else tensor

    def gathered(tensor, size):
        return ops.concat([tensor] * size)

    def written(target, value):
        target.assign_value(value.reshape(target.shape))
        return target, _FINISHED

    def gathered_into_list(targets, tensor):
        for target in targets:
            written(target, tensor)
        return tensor, _FINISHED

    results = {
        "AllReduce": lambda op, x: reduced(x, op.op, op.group),
        "AllGather": lambda op, x: gathered(x, op.rank_size),
        "Broadcast": lambda op, tensors: tensors,
        "Barrier": lambda op: None,
        "InnerCommAllReduce": lambda op, x, kind, group, *_: (reduced(x, kind, group), _FINISHED),
        "InnerCommAllGather": lambda op, x, size, *_: (gathered(x, size), _FINISHED),
        "DistCommAllReduce": lambda op, x, kind, group, *_: written(x, reduced(x, kind, group)),
        "DistCommAllGather": lambda op, targets, x, *_: gathered_into_list(targets, x),
        "DistCommAllGatherIntoTensor": lambda op, target, x, size, *_: written(target, gathered(x, size)),
        "DistCommBroadcast": lambda op, x, *_: (x, _FINISHED),
        "DistCommBarrier": lambda op, *_: (None, _FINISHED),
    }
    for name, result in results.items():
        primitive = getattr(ops.operations.comm_ops, name, None) or getattr(ops.auto_generate, name, None)
        if primitive:
            primitive.__call__ = result


def allow_more_data_workers_than_cores():
    """MindSpore refuses the worker counts of a server on a laptop. They have no effect on the graph."""
    from mindspore.dataset.engine.datasets import Dataset

    make = Dataset.__init__

    def make_with_fewer_workers(dataset, *args, **kwargs):
        make(dataset, *args, **kwargs)
        if dataset.num_parallel_workers:
            dataset.num_parallel_workers = min(dataset.num_parallel_workers, os.cpu_count())

    Dataset.__init__ = make_with_fewer_workers
    replace_everywhere("check_num_parallel_workers", lambda _: lambda count: None)
