"""Rebuilds a Cell or function that `live/cell_pickle.py` has pickled, and calls it as one graph at O1."""

import importlib
import json
import marshal
import os
import sys
import types

import fusion_explorer_hooks as hooks

FILES = {os.path.basename(path): path for path in hooks.settings["files"]}

with open(FILES["settings.json"]) as file:
    SETTINGS = json.load(file)
sys.path[:1] = []
sys.path += [folder for folder in SETTINGS["path"] if folder not in sys.path]
RUNNER, sys.modules["__main__"] = sys.modules["__main__"], types.ModuleType("__main__")

import dill  # noqa: E402
import mindspore as ms  # noqa: E402


def globals_of(module):
    return vars(importlib.import_module(module))


def code(marshalled, file):
    """MindSpore quotes a line only from a file on disk, so the code is moved to the cell's file."""

    def moved(old):
        constants = tuple(moved(each) if isinstance(each, types.CodeType) else each for each in old.co_consts)
        return old.replace(co_filename=FILES[file], co_consts=constants)

    return moved(marshal.loads(marshalled))


def function(its_code, its_globals):
    return types.FunctionType(
        its_code, its_globals, closure=tuple(types.CellType() for _ in its_code.co_freevars)
    )


def fill_function(made, state):
    for holder, content in zip(made.__closure__ or (), state[0]):
        holder.cell_contents = content
    for name, value in state[1].items():
        setattr(made, name, value)


def cell(kind):
    return kind.__new__(kind)


def fill_cell(made, state):
    made.__setstate__(state[:2])
    made.set_mixed_precision_type(ms._c_expression.MixedPrecisionType(state[2]))


def tensor(shape, dtype, data, init, marks=None):
    if data is None:
        made = ms.Tensor(shape=shape, dtype=dtype, init=init)
    else:
        made = ms.Tensor(ms._c_expression.TensorPy.convert_bytes_to_tensor(data, tuple(shape), dtype))
    for name, value in (marks or {}).items():
        setattr(made, name, value)
    return made


def parameter(shape, dtype, data, init, name, requires_grad):
    return ms.Parameter(tensor(shape, dtype, data, init), name=name, requires_grad=requires_grad)


def primitive(kind, arguments, attributes, instance_name):
    made = kind(**arguments)
    for name in attributes.keys() - arguments.keys():
        made.add_prim_attr(name, attributes[name])
    return made.set_prim_instance_name(instance_name) if instance_name else made


def multitype_graph(entries):
    made = ms.ops.MultitypeFuncGraph("multitype_graph")
    for signature, overload in entries:
        made.register(*signature)(overload)
    return made


def instance(kind, options):
    return kind(**options)


class Unpickler(dill.Unpickler):
    def persistent_load(self, key):
        builder = getattr(RUNNER, key[0])
        return builder(*key[1:]) if key[1:] else builder


def load():
    with open(FILES["cell.pickle"], "rb") as stream:
        unpickler = Unpickler(stream, ignore=True)
        target, inputs = unpickler.load()
        while stream.tell() < os.fstat(stream.fileno()).st_size:
            setattr(sys.modules["__main__"], *unpickler.load())
    return target, inputs


def as_graph(target):
    if isinstance(target, ms.nn.Cell):
        ms.set_context(mode=ms.GRAPH_MODE)
        return target
    if hasattr(target, "__wrapped_by_jit__"):  # its own level may be O0
        inner = target.__wrapped__
        target = types.MethodType(inner, target.__self__) if isinstance(target, types.MethodType) else inner
    return ms.jit(target, jit_level="O1")


def main():
    context = {key: value for key, value in SETTINGS["context"].items() if value not in (None, "")}
    ms.set_context(jit_config={"jit_level": "O1"}, **context)
    if ms.get_context("device_target") != "Ascend":
        ms.set_context(enable_graph_kernel=True)
    if SETTINGS["seed"] is not None:
        ms.set_seed(SETTINGS["seed"])
    target, inputs = load()
    inputs = [ms.Tensor(each) if type(each).__name__ == "ndarray" else each for each in inputs]
    hooks.call_as_the_step(as_graph(target), inputs)


main()
