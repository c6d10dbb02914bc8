"""The request for a single op."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

from explorer.graph import DEFAULT_FORMAT, Tensor
from explorer.graph.errors import unknown_name
from explorer.kernels.tbe import refusals
from explorer.kernels.tbe.kernel import TbeKernel, module_fields, platform_fields, soc_info
from explorer.kernels.tbe.naming import flat_name, kernel_name
from explorer.kernels.tbe.nodes import attr_desc, attr_entries, reordered
from explorer.kernels.tbe.refusals import Refusal, RefusedError
from explorer.kernels.tbe.registry import Port
from explorer.kernels.tbe.shapes import byte_size
from explorer.kernels.tbe.view import TbeGraph, on_device

RequestKind = Literal["build", "prebuild", "select-format", "check-supported"]
REQUEST_KINDS: tuple[RequestKind, ...] = get_args(RequestKind)

Group = list[dict[str, Any]]
"""The tensors of one registered input or output."""

_WRITTEN_FORMATS = {DEFAULT_FORMAT: "NCHW", "FracZ": "FRACTAL_Z"}


def op_kernel(view: TbeGraph, number: int, kind: RequestKind = "build") -> TbeKernel | Refusal:
    """The request to build one op, or to ask TBE about it beforehand."""
    if kind not in REQUEST_KINDS:
        raise unknown_name("request kind", kind, REQUEST_KINDS)
    if not view.is_kernel(number):
        return refusals.NotAKernel(view.names([number]))
    try:
        return _OpWriter(view, number, kind).kernel()
    except RefusedError as error:
        return error.refusal


class _OpWriter:
    def __init__(self, view: TbeGraph, number: int, kind: RequestKind) -> None:
        self.number, self.kind, self.options = number, kind, view.options
        self.node = view.node(number)
        self.registration = self.node.registration

    def kernel(self) -> TbeKernel:
        node, registration = self.node, self.registration
        has_tensors = registration.op != "AtomicAddrClean"
        inputs, outputs = (self._inputs(), self._outputs()) if has_tensors else ([], [])
        attrs = attr_entries(node, self.options, is_build=self.kind == "build")
        if self.kind == "select-format" and registration.op == "LayerNorm":
            attrs = [attr for attr in attrs if attr["name"] != "epsilon"]
        info: dict[str, Any] = {
            "name": registration.function,
            "inputs": inputs or None,
            "outputs": outputs or None,
            "attrs": attrs or None,
        }
        request: dict[str, Any] = {"platform": "TBE", "impl_path": registration.impl_path, "op_info": info}
        if self.options.is_legacy:
            request["gen_model"] = "single"
        else:
            request["SocInfo"] = soc_info(self.options)
            info |= platform_fields(self.options) | module_fields(registration.function) | attr_desc(attrs)
            info |= {
                "Type": registration.request_type,
                "full_name": node.op.name,
                "graph_id": node.op.node_attrs.get("graph_id", 0),
                "gen_model": "single",
                "is_dynamic_shape": False,
            }
        if self.kind == "prebuild" and self.options.is_legacy:
            name = flat_name(node.op.name)
        else:
            name = kernel_name(request, registration.name, self.options.device_id)
        info["kernel_name"] = name
        generic = (node.op.type,) if registration.is_generic else ()
        return TbeKernel(name, request, _sizes(inputs), _sizes(outputs), {self.number: ("op_info",)}, generic)

    def _inputs(self) -> list[Group]:
        node = self.node
        groups: list[Group] = []
        sizes, taken = iter(node.group_sizes), 0
        for port in self.registration.inputs:
            count = next(sizes, None) if port.kind == "dynamic" else 1
            if count is None:
                raise RefusedError(refusals.UnsizedDynamicInput(node.name, port.name))
            tensors = node.inputs[taken : taken + count]
            taken += len(tensors)
            if len(tensors) == count:
                groups.append(self._input_group(port, tensors))
            elif port.kind == "optional":
                groups.append([{"name": f"{port.name}_optional_{taken}", "valid": False}])
            else:
                raise RefusedError(refusals.MissingInput(node.name, port.name))
        if taken < len(node.inputs):
            raise RefusedError(refusals.TooManyInputs(node.name, len(node.inputs), taken))
        return reordered(groups, self.registration.input_order)

    def _input_group(self, port: Port, tensors: Sequence[Tensor]) -> Group:
        is_statistic = self.registration.op == "BatchNorm" and port.name in ("mean", "variance")
        if is_statistic and self.node.attrs.get("is_training"):
            return []
        stem = f"{port.name}_dynamic" if port.kind == "dynamic" else port.name
        return [self._tensor(tensor, port, f"{stem}_{index}") for index, tensor in enumerate(tensors)]

    def _outputs(self) -> list[Group]:
        node, ports = self.node, self.registration.outputs
        # An optimizer returns each input that it updates; today's ops declare only the first of them.
        updated = dict(zip((port.name for port in self.registration.inputs), node.inputs, strict=False))
        groups: list[Group] = []
        for index, port in enumerate(ports):
            if port.kind == "dynamic":
                if len(ports) > 1:
                    raise RefusedError(refusals.DynamicOutputNotAlone(node.name, port.name))
                groups.append([self._tensor(tensor, port, port.name) for tensor in node.op.outputs])
            elif index < len(node.op.outputs):
                groups.append([self._tensor(node.op.outputs[index], port, port.name)])
            elif port.kind == "optional":
                groups.append([{"name": port.name, "valid": False}])
            elif port.name in updated:
                groups.append([self._tensor(updated[port.name], port, port.name)])
            else:
                raise RefusedError(refusals.MissingOutput(node.name, port.name))
        return groups

    def _tensor(self, tensor: Tensor, port: Port, name: str) -> dict[str, Any]:
        if self.kind in ("select-format", "check-supported"):  # asked before any format is chosen
            tensor = Tensor(tensor.name, tensor.written_shape, tensor.dtype)
        device = on_device(tensor, port.axes, self.node)
        fields: dict[str, Any] = {
            "name": name,
            "dtype": device.dtype,
            "shape": list(device.shape),
            "format": _WRITTEN_FORMATS.get(device.format, device.format),
            "ori_shape": list(device.logical_shape),
            "ori_format": "NCHW",
            "param_type": port.kind,
            "valid": True,
        }
        if not self.options.is_legacy:
            fields |= {"addr_type": 0, "range": [[length, length] for length in device.shape]}
        return fields


def _sizes(groups: Sequence[Group]) -> tuple[int, ...]:
    return tuple(
        byte_size(each["shape"], each["dtype"]) for group in groups for each in group if each["valid"]
    )
