"""A cluster as the debug log lists it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from explorer.graph import Graph, InputError, Op, Shape, Tensor
from explorer.graph.graph import UniqueNames
from explorer.readers import limits
from explorer.readers.ir.syntax import (
    closing_bracket,
    dtype_name,
    parse_attrs,
    parse_elements,
    parse_shape,
    split_items,
)
from explorer.readers.kernel_json.composite import read_composite
from explorer.readers.log.debug_log import LoggedCluster
from explorer.readers.text import parse_json

_TYPED = r"\[([-\d,]*)\]\{(\w+?)x([A-Z]\w*)\}"
_TENSOR = re.compile(rf"(\w+){_TYPED}")
_OP = re.compile(rf"(output_\d+){_TYPED} = (\w+)\(")
_JSON_INPUT = re.compile(
    r'"data_type":"(\w+)","format":"\w+","shape":\[([-\d,]*)\],"tensor_name":"input_\d+"}'
)
_HEADER = re.compile(r"([^\s(]*)\(([^()]*)\) -> (.*) \{")
_END = re.compile(r"(?:^|[\s:|>\]])\}$")


class ListedOp(NamedTuple):
    type: str
    dtype: str
    shape: Shape


def listed_ops(cluster: LoggedCluster) -> list[ListedOp]:
    """Returns the cluster's ops, as far as the listing goes."""
    ops = (_OP.search(line) for _, line in cluster.listing[1:])
    return [ListedOp(op[5], dtype_name(op[3]), _lengths(op[2])) for op in ops if op]


def listed_inputs(cluster: LoggedCluster) -> set[tuple[str, Shape]]:
    """Returns the dtype and shape of each tensor that the cluster reads, as far as the log shows them."""
    tensors = (found for _, line in cluster.listing[1:] for found in _TENSOR.finditer(line))
    listed = {(dtype_name(each[3]), each[2]) for each in tensors if each[1].startswith("input_")}
    listed.update(_JSON_INPUT.findall(cluster.gpu_request))
    return {(dtype, _lengths(shape)) for dtype, shape in listed}


def _lengths(shape: str) -> Shape:
    """Unlike `parse_shape`, it accepts a damaged shape, which then simply fits no dump."""
    return tuple(map(int, re.findall(r"-?\d{1,18}", shape)[: limits.RANK]))


def read_cluster(cluster: LoggedCluster, file: Path, names: UniqueNames) -> Op:
    """Returns the cluster as a fused node. Only a complete listing, or complete JSON, is accepted."""
    if cluster.gpu_request:
        try:
            request = parse_json(cluster.gpu_request[: cluster.gpu_request.rfind("}. flag") + 1])
        except InputError:
            raise _not_listed(cluster, file) from None
        return replace(read_composite(request, file, cluster.line, names), name=names.claim(cluster.name))
    header = _HEADER.fullmatch(cluster.listing[0][1]) if cluster.listing else None
    end = next((i for i, (_, line) in enumerate(cluster.listing) if _is_end(line)), None)
    if header is None or end is None:
        raise _not_listed(cluster, file)
    if end > limits.CLUSTER_OPS:
        raise InputError(
            f"the cluster has more ops than the limit of {limits.CLUSTER_OPS:,}", file, cluster.line
        )
    name = names.claim(cluster.name)
    parameters = split_items(header[2])
    tensors: dict[str, Tensor | None] = dict.fromkeys(parameters)
    ops: list[Op] = []
    for number, text in _statements(cluster.listing[1:end]):
        try:
            ops.append(_op(text, len(ops), name, tensors, names))
        except ValueError as error:
            raise InputError(str(error), file, number) from None
    results = split_items(header[3])
    outputs = tuple(dict.fromkeys(t for result in results if (t := tensors.get(result))))
    if not outputs or not all(map(tensors.get, results)):
        raise InputError(f"lines are missing: {cluster.name} lacks an op", file, cluster.listing[0][0])
    inputs = tuple(tensor for parameter in parameters if (tensor := tensors[parameter]))
    return Graph(header[1], inputs, tuple(ops), outputs).as_node(name)


def is_listed_whole(cluster: LoggedCluster) -> bool:
    return any(_is_end(line) for _, line in cluster.listing)


def _is_end(line: str) -> bool:
    return bool(_END.search(line)) and not _OP.search(line)


def _not_listed(cluster: LoggedCluster, file: Path) -> InputError:
    if cluster.gpu_request:
        cause = f"MindSpore cut off the JSON of {cluster.name}"
    elif cluster.uses_python_splitter:
        cause = "the GPU splitter does not list its clusters in the log"
    else:
        cause = f"the listing of {cluster.name} is cut off after {len(listed_ops(cluster))} ops"
    return InputError(
        f"{cause}; add this run's dump, *stage3_split_*_shape_ops_splitter*.ir", file, cluster.line
    )


def _statements(lines: Sequence[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Each op's text without the launcher's prefix. A constant matrix takes further lines."""
    starts = [(i, op.start()) for i, (_, line) in enumerate(lines) if (op := _OP.search(line))]
    for (first, column), (after, _) in zip(starts, [*starts[1:], (len(lines), 0)], strict=False):
        rest = [line[max(column - 2, 0) :] for _, line in lines[first + 1 : after]]
        yield lines[first][0], " ".join([lines[first][1][column:], *rest])


def _op(text: str, number: int, cluster: str, tensors: dict[str, Tensor | None], names: UniqueNames) -> Op:
    head = _OP.match(text)
    end = closing_bracket(text, head.end() - 1) if head else None
    if head is None or end is None:
        raise ValueError("the op is cut short")
    if head[1] != f"output_{number}":
        raise ValueError(f"output_{number} should be here; lines are missing or out of order")
    operands = [_operand(each, tensors) for each in split_items(text[head.end() : end])]
    output = tensors[head[1]] = _tensor(head)
    data = [operand for operand in operands if isinstance(operand, Tensor)]
    dtype = (data or [output])[-1].dtype
    inputs = tuple(each if isinstance(each, Tensor) else _constant(each, dtype, head[5]) for each in operands)
    attrs = re.match(r"\s*// attr \{(.*)\}", text[end + 1 :])
    name = names.claim(f"{cluster}/{head[5]}-op{number}")
    return Op(name, head[5], inputs, (output,), parse_attrs(attrs[1]) if attrs else {})


def _operand(text: str, tensors: dict[str, Tensor | None]) -> Tensor | str:
    """A constant stays text."""
    if not text.startswith(("input_", "output_")):
        return text
    match = _TENSOR.fullmatch(text)
    if match is None or match[1] not in tensors:
        raise ValueError(f"{text[:80]} is neither an input nor an earlier result")
    tensor = tensors[match[1]] = tensors[match[1]] or _tensor(match)
    return tensor


def _tensor(match: re.Match[str]) -> Tensor:
    return Tensor(match[1], parse_shape(match[2]), dtype_name(match[3]), match[4])


def _constant(text: str, data_dtype: str, op_type: str) -> Tensor:
    """The log prints no type: whole numbers in brackets are axes or sizes, and the rest is like the data."""
    is_index = op_type == "TupleGetItem" or re.fullmatch(r"[\[(][-\d\s,]*[\])]", text)
    if text.strip("[] ") in ("True", "False"):
        dtype = "bool"
    elif is_index:
        dtype = "int64"
    else:
        dtype = data_dtype if "float" in data_dtype or text.lstrip("-").isdigit() else "float32"
    value = parse_elements(text.replace("(", "[").replace(")", "]"), dtype)
    shape = (len(value),) if isinstance(value, tuple) else ()
    return Tensor(text, shape, dtype, is_constant=True, value=value)
