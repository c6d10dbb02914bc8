"""The buffer-fusion passes of each layout. A pattern is a chain, written from its last op backwards."""

from dataclasses import dataclass, replace

from explorer.kernels.tbe.registry import Layout


@dataclass(frozen=True)
class Role:
    """What an op must be to take one place in a chain. A field left empty asks nothing."""

    ops: tuple[str, ...] = ()
    except_ops: tuple[str, ...] = ()
    fusion_type: str = ""
    inputs: tuple[int, ...] = ()
    outputs: int = 0
    uses: int = 0
    slot: int = 0
    """Which input of the next op in the chain this op feeds."""
    is_tuple: bool = False
    """Whether it feeds the next op through a tuple item."""
    second_input_is_kernel: bool = False
    may_be_reassigned: bool = False
    is_use_counted: bool = False
    """v0.5 notes how often its outputs are used, even if the rest of the chain then fails."""
    least: int = 1
    most: int = 1
    """How many such ops in a row the chain may take. It takes all that it can, and never backtracks."""


Chain = tuple[Role, ...]


@dataclass(frozen=True)
class Pass:
    name: str
    summary: str
    """What it fuses, as a noun phrase."""
    chains: tuple[Chain, ...]
    """The chains of ops that the pass looks for. The first that fits is taken."""
    runs_backward: bool = False


_ELEMENTWISE = Role(fusion_type="ELEMWISE")
_UNARY = replace(_ELEMENTWISE, inputs=(1,))
_UNARY_OR_BINARY = replace(_ELEMENTWISE, inputs=(1, 2))
_BINARY_LINK = replace(_ELEMENTWISE, inputs=(2,), uses=1)
_CONVOLUTION = Role(fusion_type="CONVLUTION")
_BACKPROP = Role(ops=("Conv2DBackpropInput",))
_DEPTHWISE = "DepthwiseConv2dNative"


def _links(least: int, most: int) -> Role:
    return replace(_UNARY, uses=1, least=least, most=most)


def _any_of(*ops: str) -> Role:
    return Role(ops=ops, may_be_reassigned=True, is_use_counted=True)


def _around(fusion_type: str) -> Chain:
    return _UNARY, _links(0, 2), Role(fusion_type=fusion_type), _links(0, 3)


_BN_UPDATE = replace(_any_of("BNTrainingUpdate"), is_tuple=True)
_ANY_ADD = Role(ops=("Add",), may_be_reassigned=True)

_V05 = (
    Pass(
        "Conv2DBackpropEltwiseEltwise",
        "a convolution's input gradient and the two elementwise ops after it",
        ((_UNARY_OR_BINARY, _BINARY_LINK, _BACKPROP),),
    ),
    Pass(
        "Conv2DBackpropEltwise",
        "a convolution's input gradient and the elementwise op after it",
        ((_UNARY_OR_BINARY, _BACKPROP),),
    ),
    Pass(
        "ConvBnReduce",
        "a convolution and the batch-norm sums of its result",
        ((Role(ops=("BNTrainingReduce",)), _any_of("Conv2D")),),
    ),
    Pass(
        "ConvSingleIn",
        "a convolution and the one-input elementwise ops after it",
        ((_UNARY, _links(0, 2), _CONVOLUTION),),
    ),
    Pass("BnupdateEltwise", "a batch-norm update and its activation", ((_ELEMENTWISE, _BN_UPDATE),)),
    Pass(
        "BnupdateEltwiseEltwise",
        "a batch-norm update, a residual Add and the activation",
        ((_ELEMENTWISE, _ANY_ADD, _BN_UPDATE),),
    ),
    Pass(
        "MatmulEltwise",
        "a matrix product and the elementwise op after it",
        ((_ELEMENTWISE, _any_of("MatMul")),),
    ),
    Pass(
        "ConvDoubleIn",
        "a convolution, a two-input elementwise op and a one-input one",
        ((_UNARY, _BINARY_LINK, _CONVOLUTION),),
    ),
    Pass(
        "ReduceEltwise",
        "a reduction and the elementwise ops on either side",
        (_around("COMMREDUCE"),),
        runs_backward=True,
    ),
    Pass(
        "SegmentEltwise",
        "a segment op and the elementwise ops on either side",
        (_around("SEGMENT"),),
        runs_backward=True,
    ),
    Pass(
        "MultiOutput",
        "four elementwise ops, of which the third has a second use",
        ((_UNARY, replace(_UNARY, uses=2, is_use_counted=True), _links(2, 2)),),
        runs_backward=True,
    ),
    Pass("Eltwise", "a chain of elementwise ops", ((_UNARY, _links(1, 5)),), runs_backward=True),
    Pass(
        "DepthwiseConvEltwise",
        "a depthwise convolution and the activation next to it",
        ((_ELEMENTWISE, _any_of(_DEPTHWISE)), (Role(ops=(_DEPTHWISE,)), _any_of("ReLU", "ReLUV2"))),
    ),
)

_WITH_MASK = replace(_ELEMENTWISE, outputs=2)

_CHAINS_OF_V13: dict[str, tuple[Chain, ...]] = {
    "Conv2DBackpropEltwiseEltwise": (
        (_UNARY_OR_BINARY, _BINARY_LINK, replace(_BACKPROP, slot=1)),
        # MindSpore gives up before it tries the first input, unless the second comes from a kernel.
        (_UNARY_OR_BINARY, replace(_BINARY_LINK, second_input_is_kernel=True), _BACKPROP),
    ),
    "Conv2DBackpropEltwise": ((Role(ops=("ReluGradV2",)), _BACKPROP),),
    "BnupdateEltwise": ((_WITH_MASK, _BN_UPDATE),),
    "BnupdateEltwiseEltwise": ((_WITH_MASK, _ANY_ADD, _BN_UPDATE),),
    "MatmulEltwise": ((_ELEMENTWISE, Role(ops=("MatMul",))),),
    "ConvDoubleIn": ((replace(_UNARY, except_ops=("ReLUV2",)), _BINARY_LINK, _CONVOLUTION),),
    "Eltwise": ((_UNARY, _links(0, 4), _BINARY_LINK), (_UNARY, _links(1, 5))),
}

_V13 = (
    *(replace(each, chains=_CHAINS_OF_V13.get(each.name, each.chains)) for each in _V05),
    Pass(
        "MatmulConfusionTranspose",
        "a matrix product and the transposition of its result",
        ((Role(ops=("ConfusionTransposeD",)), _any_of("MatMul", "BatchMatMul")),),
    ),
    Pass(
        "BatchMatmulFusedMulAdd",
        "a batched matrix product and the multiply-add that scales it",
        ((Role(ops=("FusedMulAdd",)), replace(_any_of("BatchMatMul"), slot=1)),),
    ),
)

PASSES: dict[Layout, tuple[Pass, ...]] = {"v0.5": _V05, "v1.3": _V13}
