"""The two cost models: what a kernel weighs, and what a launch of several gains."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from explorer.fusion.parallel.reasons import NoGain, TooManyBlocks, TooManyOps, TooManyParameters
from explorer.fusion.reason import Reason
from explorer.fusion.split.op_classes import BROADCAST, ELEMWISE, REDUCE, gpu_class
from explorer.graph import MONAD, Graph, Op, Tensor
from explorer.graph.graph import PLUMBING
from explorer.graph.tensor import DTYPE_BYTES

BLOCK_FUSION = "block_fusion"


class Load(NamedTuple):
    """One kernel, as a cost model sees it."""

    weight: int
    blocks: int
    ops: int
    parameters: int


class Estimate(NamedTuple):
    """What a cost model says of packing several kernels. It accepts them unless it has a refusal."""

    blocks: tuple[int, ...]
    gain: int
    fusion_type: str
    refusal: Reason | None


class CostModel(Protocol):
    name: str

    def load(self, body: Graph) -> Load: ...

    def estimate(self, loads: Sequence[Load]) -> Estimate: ...


class CudaModel:
    """The cost model on GPU. The kernels share the blocks of one grid, so only the heaviest takes time."""

    name = "CUDA"
    _MAX_PARAMETERS = 512
    _MAX_LAUNCH_BLOCKS = 2560
    _MAX_KERNEL_BLOCKS = 256
    _INJECTIVE_BLOCK = 1024
    _OTHER_BLOCK = 128

    def load(self, body: Graph) -> Load:
        ops = _computing_ops(body)
        written = sum(_size(op.output) * _width(op.output) for op in ops)
        stored, read = set(body.outputs), {tensor for op in ops for tensor in op.inputs}
        last = [op for op in ops if op.output in stored or op.output not in read] or ops
        reduces = any(gpu_class(op.type) == REDUCE for op in ops)
        if not reduces and gpu_class(last[0].type) in (ELEMWISE, BROADCAST):
            tiles = _pieces(max(_size(op.output) for op in last), self._INJECTIVE_BLOCK)
            blocks = min(tiles, self._MAX_KERNEL_BLOCKS)
            weight = written // tiles * _pieces(tiles, self._MAX_KERNEL_BLOCKS)
        else:
            largest = max(_size(t) for op in last for t in (op.output, *op.operands) if not t.is_constant)
            blocks = min(_pieces(largest, self._OTHER_BLOCK), self._MAX_KERNEL_BLOCKS)
            weight = written // blocks
        return Load(weight, blocks, len(ops), _parameters(body))

    def estimate(self, loads: Sequence[Load]) -> Estimate:
        weights, blocks, _, parameters = zip(*loads, strict=True)
        if sum(blocks) > self._MAX_LAUNCH_BLOCKS:
            return Estimate((0,) * len(loads), 0, "none", TooManyBlocks(sum(blocks), self._MAX_LAUNCH_BLOCKS))
        gain = sum(weights) - max(weights)
        refusal: Reason | None = None if gain > 0 else NoGain(weights)
        if sum(parameters) > self._MAX_PARAMETERS:
            refusal = TooManyParameters(sum(parameters), self._MAX_PARAMETERS)
        return Estimate(blocks, gain, BLOCK_FUSION, refusal)


class DvmModel:
    """The cost model on Ascend, in which only the number of ops counts."""

    name = "DVM"
    _MAX_OPS = 96
    _WEIGHT = 1000

    def load(self, body: Graph) -> Load:
        return Load(self._WEIGHT, 1, len(_computing_ops(body)), _parameters(body))

    def estimate(self, loads: Sequence[Load]) -> Estimate:
        if (ops := sum(load.ops for load in loads)) > self._MAX_OPS:
            return Estimate((0,) * len(loads), 0, BLOCK_FUSION, TooManyOps(ops, self._MAX_OPS))
        return Estimate((1,) * len(loads), self._WEIGHT, BLOCK_FUSION, None)


def cost_model(process: str) -> CostModel:
    return DvmModel() if process == "aicore" else CudaModel()


def _computing_ops(body: Graph) -> list[Op]:
    return [op for op in body.ops if op.type not in PLUMBING] or list(body.ops)


def _parameters(body: Graph) -> int:
    return sum(tensor.dtype != MONAD for tensor in (*body.inputs, *body.outputs))


def _size(tensor: Tensor) -> int:
    return tensor.elements or 0


def _width(tensor: Tensor) -> int:
    # MindSpore reads the width from the digits in the dtype's name, and `bool` has none.
    return 0 if tensor.dtype == "bool" else DTYPE_BYTES.get(tensor.dtype, 0)


def _pieces(total: int, each: int) -> int:
    return max(-(-total // each), 1)
