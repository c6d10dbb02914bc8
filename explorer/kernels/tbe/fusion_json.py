"""The request for a fusion scope: a Data entry for each input, then an entry for each member."""

from collections.abc import Collection, Iterable, Sequence
from itertools import count
from typing import Any

from explorer.graph import DEFAULT_FORMAT, ExplorerError, Tensor
from explorer.kernels.json_diff import JsonPath
from explorer.kernels.tbe import refusals
from explorer.kernels.tbe.kernel import TbeKernel, module_fields, platform_fields, soc_info
from explorer.kernels.tbe.naming import flat_name, kernel_name, without
from explorer.kernels.tbe.nodes import Node, attr_desc, attr_entries, reordered
from explorer.kernels.tbe.op_json import op_kernel
from explorer.kernels.tbe.refusals import Refusal, RefusedError
from explorer.kernels.tbe.shapes import CUBE, byte_size
from explorer.kernels.tbe.view import Source, TbeGraph, on_device

Fields = dict[str, Any]

_RESHAPING_CONVOLUTIONS = {"v0.5": ("Conv2DBackpropInput",), "v1.3": ("Conv2DBackpropInput", "Conv2D")}
_RESHAPED_READERS = {"v0.5": ("AddN", "ReluGradV2"), "v1.3": ("AddN", "ReluGradV2", "Add")}
_NO_L1 = {"L1_addr_offset": 0, "L1_fusion_type": -1, "L1_workspace_size": -1}


def fusion_kernel(
    view: TbeGraph, ops: Iterable[int], *, scope_id: int = 0, use_counted: Collection[int] = ()
) -> TbeKernel | Refusal:
    """The request to build those ops as one kernel. Any set of ops will do; plumbing among them is skipped.

    v0.5 lists an output again for a second use only on the ops in `use_counted`, which its passes pick.
    v1.3 does so on every member but the last.
    """
    numbers = sorted(set(ops))
    if not numbers:
        raise ExplorerError("A fusion scope needs at least one op.")
    members = view.in_order(filter(view.is_kernel, numbers))
    if not members:
        return refusals.NotAKernel(view.names(numbers[:1]))
    counted = use_counted if view.options.is_legacy else frozenset(members[:-1])
    try:
        return _ScopeWriter(view, members, counted).kernel(scope_id)
    except RefusedError as error:
        return error.refusal


class _ScopeWriter:
    def __init__(self, view: TbeGraph, members: Sequence[int], use_counted: Collection[int]) -> None:
        self.view, self.options, self.use_counted = view, view.options, use_counted
        self.nodes = {number: view.node(number) for number in members}
        self.is_legacy = view.options.is_legacy
        reshaping = _RESHAPING_CONVOLUTIONS[view.options.layout]
        self.convolution = next((n for n in self.nodes.values() if n.registration.op in reshaping), None)
        self._placeholder_numbers = count()
        self._read: set[Tensor] = set()

    def kernel(self, scope_id: int) -> TbeKernel:
        data: list[Fields] = []
        members: dict[int, Fields] = {}
        for number, node in self.nodes.items():
            placeholders = self._placeholders(node)
            data += self._data_entries(node) + [self._placeholder_entry(name) for name in placeholders]
            members[number] = self._member_entry(number, placeholders)
        fusion: Fields = {"op_list": [*data, *members.values()]}
        request: Fields = {"fusion_op": fusion}
        if self.is_legacy:
            request["prebuild_ops"] = [self._prebuild_request(number) for number in members]
        else:
            request["SocInfo"] = soc_info(self.options)
            fusion |= platform_fields(self.options) | {"full_name": self._full_name(scope_id)}
        name = fusion["fusion_op_name"] = kernel_name(request, "", self.options.device_id)
        outputs = [
            entry["output_desc"][output]
            for number, entry in members.items()
            for output in self.view.scope_outputs(number, members)
        ]
        entries: dict[int, JsonPath] = {
            number: ("fusion_op", "op_list", place) for place, number in enumerate(members, len(data))
        }
        generic = dict.fromkeys(node.op.type for node in self.nodes.values() if node.registration.is_generic)
        input_bytes = _sizes(entry["output_desc"][0] for entry in data)
        return TbeKernel(name, request, input_bytes, _sizes(outputs), entries, tuple(generic))

    def _full_name(self, scope_id: int) -> str:
        nodes = list(self.nodes.values())
        name_scope = nodes[-1].op.name.removesuffix(nodes[-1].op.short_name)
        stem = f"{name_scope}FusionOp_{'_'.join(node.registration.name for node in nodes)}-op"
        # The number comes from a counter in the compiler. Only a graph read from this very node knows it.
        graph_name = self.view.graph.name
        return graph_name if graph_name.startswith(stem) else f"{stem}{scope_id}"

    def _prebuild_request(self, number: int) -> Fields:
        kernel = op_kernel(self.view, number, "prebuild")
        if isinstance(kernel, Refusal):
            raise RefusedError(kernel)
        return dict(kernel.request)

    def _placeholders(self, node: Node) -> list[str]:
        """A name for each registered input that the node lacks."""
        lacking = 0 if _is_one_group(node) else len(node.registration.inputs) - len(node.inputs)
        if lacking < 0:
            registered = len(node.registration.inputs)
            raise RefusedError(refusals.TooManyInputs(node.name, len(node.inputs), registered))
        return [f"optional_{next(self._placeholder_numbers)}" for _ in range(lacking)]

    def _placeholder_entry(self, name: str) -> Fields:
        descriptor = {"name": name, "shape": "NULL"} | ({} if self.is_legacy else {"data_type": 0})
        return {"type": "Data", "name": name, "output_desc": [descriptor]}

    def _data_entries(self, node: Node) -> list[Fields]:
        sources = []
        for tensor in node.inputs:
            source = self.view.source(tensor)
            if source.op not in self.nodes:
                if tensor in self._read:
                    raise RefusedError(refusals.InputReadTwice(node.name, source.name.rpartition("/")[2]))
                self._read.add(tensor)
                sources.append(source)
        order = node.registration.scope_input_order
        if len(sources) < len(order):
            raise RefusedError(refusals.TooFewToReorder(node.name, len(sources), len(order)))
        sources = reordered(sources, order)
        descriptors = [self._descriptor(source, node) for source in sources]
        if self.convolution and node.registration.op in _RESHAPED_READERS[self.options.layout]:
            self._merge_height_and_width(node, descriptors, self.convolution)
        return [
            {
                "type": "Data",
                "name": flat_name(source.name) if self.is_legacy else descriptor["name"],
                "output_desc": [descriptor],
            }
            for source, descriptor in zip(sources, descriptors, strict=True)
        ]

    def _merge_height_and_width(self, node: Node, descriptors: Sequence[Fields], convolution: Node) -> None:
        """Merges H and W in the shapes, as a convolution's result is (N, C1, H*W, C0) on the chip."""
        op = node.registration.op
        if not descriptors or (op == "ReluGradV2" and len(descriptors[0]["shape"]) < 4):
            raise RefusedError(refusals.NothingToReshape(node.name, convolution.name))
        for descriptor in descriptors if op == "AddN" else descriptors[:1]:
            shape = descriptor["shape"]
            if op == "ReluGradV2":
                descriptor |= {"shape": [*shape[:2], shape[2] * shape[3], CUBE], "data_type": "bool"}
            elif len(shape) == 5 and (descriptor["format"] == "NC1HWC0" or not self.is_legacy):
                descriptor["shape"] = [*shape[:2], shape[2] * shape[3], shape[4]]

    def _member_entry(self, number: int, placeholders: Sequence[str]) -> Fields:
        node = self.nodes[number]
        registration = node.registration
        inputs = [self._descriptor(self.view.source(tensor), node) for tensor in node.inputs]
        if _is_one_group(node):
            inputs = [descriptor | {"dyn_index": slot} for slot, descriptor in enumerate(inputs)]
        inputs += [{"name": name} | ({} if self.is_legacy else {"shape": "NULL"}) for name in placeholders]
        outputs = self._output_descriptors(number)
        entry: Fields = {
            "type": registration.scope_type,
            "func_name": registration.function,
            "name": self._name(node.op.name),
            "input_desc": reordered(inputs, registration.scope_input_order),
            "output_desc": outputs,
        }
        if not self.is_legacy:
            entry |= module_fields(registration.function) | attr_desc(attr_entries(node, self.options))
            entry |= {"pattern": registration.pattern, "dynamic_compile_static": False, "int64mode": False}
            entry["output_data_desc"] = [
                without(descriptor, "name", "data_type") | {"dtype": descriptor["data_type"]}
                for descriptor in outputs[: len(node.op.outputs)]
            ]
        return entry

    def _output_descriptors(self, number: int) -> list[Fields]:
        node = self.nodes[number]
        descriptors = [self._descriptor(self.view.source(tensor), node) for tensor in node.op.outputs]
        if number not in self.use_counted:
            return descriptors
        # An output with several uses is listed twice. MindSpore deals these labels out by position,
        # so an output after a doubled one bears the wrong index, and the labels left over get blank entries.
        labels = [
            output
            for output in range(len(descriptors))
            for _ in range(2 if len(self.view.users(number, output)) > 1 else 1)
        ]
        for place in range(len(descriptors), len(labels)):
            blank: Fields = {"name": self._name(node.op.name, place), "shape": []}
            if not self.is_legacy:
                blank |= _unsliced() | {"data_type": descriptors[-1]["data_type"]}
            descriptors.append(blank)
        return [each | {"output_index": label} for each, label in zip(descriptors, labels, strict=True)]

    def _descriptor(self, source: Source, reader: Node) -> Fields:
        ports = () if source.op is None else self.view.node(source.op).registration.outputs
        axes = ports[source.output].axes if source.output < len(ports) else ""
        device = on_device(source.tensor, axes, reader)
        format = device.format
        if format == DEFAULT_FORMAT:
            format = "NCHW" if len(device.logical_shape) == 4 else "ND"
        elif format in ("FracZ", "FRACTAL_Z"):
            format = "FracZ" if self.is_legacy else "FRACTAL_Z"
        descriptor = {
            "name": self._name(source.name, source.output),
            "data_type": device.dtype,
            "shape": list(device.shape),
            "format": format,
            "ori_shape": list(device.logical_shape),
            "ori_format": "NCHW",
            "output_index": source.output,
        }
        return descriptor if self.is_legacy else descriptor | _NO_L1 | _unsliced()

    def _name(self, node_name: str, output: int = 0) -> str:
        name = f"{node_name}_{output}" if output else node_name
        return flat_name(name) if self.is_legacy else name


def _is_one_group(node: Node) -> bool:
    is_dynamic = any(port.kind == "dynamic" for port in node.registration.inputs)
    return is_dynamic and node.group_sizes == (len(node.inputs),)


def _unsliced() -> Fields:
    return {"addr_type": 0, "split_index": 0, "slice_offset": [], "total_shape": [], "valid_shape": []}


def _sizes(descriptors: Iterable[Fields]) -> tuple[int, ...]:
    return tuple(
        byte_size(each["shape"], each["data_type"]) for each in descriptors if each["shape"] != "NULL"
    )
