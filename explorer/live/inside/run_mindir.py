"""Compiles an exported model at O1, on inputs of its own shapes: run_mindir.py FILE

A MindIR file can name Python code and libraries, which MindSpore would load. Such a file is refused.
"""

import re
import sys

import fusion_explorer_hooks as hooks
import mindspore as ms
from google.protobuf.message import DecodeError
from mindspore.train.mind_ir_pb2 import AttributeProto, ModelProto, TensorProto

NAMES_CODE = re.compile(r"PyExecute|PyInterpret|PyFunc|Custom|Hook|[Rr]esolve|getattr|create_instance")
PYTHON_ATTRIBUTES = ("CLASS_TYPE", "NAME_SPACE", "SYMBOL")
DTYPES = {"FLOAT": "float32", "DOUBLE": "float64", "BOOL": "bool_"}


def read(path):
    model = ModelProto()
    with open(path, "rb") as file:
        try:
            model.ParseFromString(file.read())
        except DecodeError:
            sys.exit("It is not a MindIR file, or it is encrypted or cut short.")
    if not model.graph.node:
        sys.exit("It holds no graph.")
    return model


def refuse_code(model):
    parts = [*model.primitives, *(node for graph in (model.graph, *model.functions) for node in graph.node)]
    for part in parts:
        kinds = [AttributeProto.AttributeType.Name(each.type) for each in part.attribute]
        found = NAMES_CODE.search(part.op_type) if not part.op_type.startswith("REF::") else None
        if found or set(kinds) & set(PYTHON_ATTRIBUTES):
            what = found[0] if found else "Python object"
            sys.exit(f"It holds a {what} node, and the explorer runs no code that a file names.")


def placeholder(value):
    if not value.tensor:
        sys.exit(f"Its input {value.name} is not a tensor. Load the file in a script, and capture that.")
    kind = TensorProto.DataType.Name(value.tensor[0].data_type)
    dtype = getattr(ms, DTYPES.get(kind, kind.lower()))
    shape = [None if size < 0 else size for size in value.tensor[0].dims]
    return ms.Tensor(shape=shape, dtype=dtype, init=None if None in shape else ms.common.initializer.Zero())


def main():
    model = read(sys.argv[1])
    refuse_code(model)
    ms.set_context(mode=ms.GRAPH_MODE, jit_config={"jit_level": "O1"})
    if ms.get_context("device_target") != "Ascend":
        ms.set_context(enable_graph_kernel=True)
    network = ms.nn.GraphCell(ms.load(sys.argv[1]))
    inputs = [placeholder(value) for value in model.graph.input]
    hooks.call_as_the_step(network, inputs)


main()
