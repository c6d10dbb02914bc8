"""Has DVM generate each kernel's code, by compiling its ops as a graph: generate_kernels.py JOB

JOB is a JSON file with a list of kernels. For each it prints `begins`, and then `generated FACTS`, which are
null if MindSpore's Python has no such graph, or does not hand it to DVM.
"""

import glob
import inspect
import json
import os
import shutil
import sys

os.chdir(os.path.dirname(sys.argv[1]))
os.environ.update(
    MS_DEV_SAVE_GRAPHS="2",
    MS_DEV_SAVE_GRAPHS_PATH="ir",
    MS_DEV_DUMP_IR_PASSES="convert_call_to_prim",
    MS_COMPILER_CACHE_ENABLE="0",
)

import mindspore as ms  # noqa: E402
from mindspore.ops import auto_generate, operations  # noqa: E402

SEQUENCES = ("axis", "shape", "begin", "end", "strides", "size", "input_perm")


def dtype_of(tensor):
    return getattr(ms, {"bool": "bool_"}.get(tensor["data_type"], tensor["data_type"]))


def parameters(function):
    found = list(inspect.signature(function).parameters.values())[1:]
    return [each.name for each in found if each.kind == each.POSITIONAL_OR_KEYWORD]


def constant(name, value, tensor, op):
    if name == "dtype":
        return dtype_of(op["output_desc"][0])
    if name in SEQUENCES:
        return tuple(value) if isinstance(value, list) else (value,)
    return value if tensor is None else ms.Tensor(value, dtype_of(tensor))


class Kernel(ms.nn.Cell):
    """Its values are the inputs, then the ops' results. An operand is a value's number, or a constant."""

    def __init__(self, kernel):
        super().__init__()
        numbers = {slot[0]["tensor_name"]: number for number, slot in enumerate(kernel["input_desc"])}
        count, steps = len(numbers), []
        for op in kernel["op_desc"]:
            if op["name"] == "Assign":  # it takes a Parameter, and DVM only stores the value
                numbers[op["output_desc"][0]["tensor_name"]] = numbers[op["input_desc"][1][0]["tensor_name"]]
            else:
                numbers[op["output_desc"][0]["tensor_name"]] = count + len(steps)
                steps.append(self.step_of(op, numbers))
        self.steps = tuple(steps)
        self.results = tuple(numbers[tensor["tensor_name"]] for tensor in kernel["output_desc"])

    @staticmethod
    def step_of(op, numbers):
        """A node's inputs are the primitive's operands, and then the arguments of its constructor."""
        kind = getattr(auto_generate, op["name"], None) or getattr(operations, op["name"])
        assert issubclass(kind, ms.ops.Primitive)
        tensors = [slot[0] for slot in op["input_desc"]]
        operands = parameters(kind.__call__) or [f"input{number}" for number in range(len(tensors))]
        options = parameters(kind.__init__) if "__init__" in vars(kind) else []
        given = {attr["name"]: (None, attr["value"]) for attr in op["attr"] or ()}
        for name, tensor in zip(operands + options, tensors):
            value = (
                constant(name, tensor["value"], tensor if name in operands else None, op)
                if "value" in tensor
                else None
            )
            given[name] = (numbers.get(tensor["tensor_name"]) if value is None else None, value)
        primitive = kind(**{name: given[name][1] for name in options if name in given})
        return primitive, tuple(given[name] for name in operands if name in given)

    def construct(self, *inputs):
        values = inputs
        for primitive, operands in self.steps:
            values += (
                primitive(*[value if number is None else values[number] for number, value in operands]),
            )
        return [values[number] for number in self.results]


def placeholder(tensor):
    shape = [None if size < 0 else size for size in tensor["shape"]]
    return ms.Tensor(
        shape=shape, dtype=dtype_of(tensor), init=None if None in shape else ms.common.initializer.One()
    )


def generate(kernel):
    types = ",".join(sorted({op["name"] for op in kernel["op_desc"]}))
    os.environ["MS_DEV_GRAPH_KERNEL_FLAGS"] = (
        f"--opt_level=2 --enable_cluster_ops_only={types} --enable_expand_ops_only=None "
        "--composite_op_limit_size=1000000"
    )
    shutil.rmtree("ir", ignore_errors=True)
    facts = {"is_dry_run": True}
    try:
        Kernel(kernel).compile(*[placeholder(slot[0]) for slot in kernel["input_desc"]])
    except Exception as error:
        facts["failure"] = str(error).strip().partition("\n")[0][:600]
    for dump in glob.glob("ir/**/*.ir", recursive=True):
        with open(dump) as file:
            if "GraphKernel_" in file.read():
                return facts
    return None


def main():
    ms.set_context(mode=ms.GRAPH_MODE, jit_config={"jit_level": "O1"})
    with open(sys.argv[1]) as file:
        kernels = json.load(file)
    for kernel in kernels:
        print("\nbegins", flush=True)
        print("\ngenerated", json.dumps(generate(kernel)), flush=True)


if __name__ == "__main__":
    main()
