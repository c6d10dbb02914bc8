"""The ops that forced_ops.py tries, with their operands."""

SHAPES = {"x": (48, 40), "row": (40,), "column": (48, 1), "image": (2, 4, 48, 40), "matrix": (40, 1024)}
SHAPES |= {"scalar": (), "weight": (48, 40), "mask": (48, 40), "batch": (2, 4, 40, 600)}
UNARY = """ACos Asin Atan Ceil Cos Cosh Erf Erfc Expm1 Floor Round Sign Sin Sinh Trunc FastGeLU SiLU Sigmoid
HSwish HSigmoid Softplus Softsign Softmax LogSoftmax ZerosLike ZerosLikeExt Identity EluExt"""
BINARY = """Div FloorDiv Greater GreaterEqual NotEqual SquaredDifference ReluGrad SigmoidGrad RsqrtGrad
SiLUGrad FastGeLUGrad SoftplusGrad LogSoftmaxGrad SigmoidCrossEntropyWithLogits
SoftmaxCrossEntropyWithLogits"""
PROBES = {
    **dict.fromkeys(UNARY.split(), ("x", ())),
    **dict.fromkeys(BINARY.split(), ("x x", ())),
    **dict.fromkeys(("LogicalAnd", "LogicalOr"), ("mask mask", ())),
    **dict.fromkeys(("ReduceMean", "ReduceMin", "ReduceMax"), ("image", ((2, 3),))),
    **dict.fromkeys(("MeanExt", "SumExt"), ("image", ((2, 3), True, None))),
    **dict.fromkeys(("AddExt", "SubExt"), ("x row", (2,))),
    **dict.fromkeys(("MaximumGrad", "MinimumGrad"), ("x row x", ())),
    "SigmoidCrossEntropyWithLogitsGrad": ("x x x", ()),
    "Muls": ("x", (3,)),
    "ClampScalar": ("x", (0.4, 0.6)),
    "LeakyReLUExt": ("x", (0.1,)),
    "Addcmul": ("x x x scalar", ()),
    "SoftmaxBackward": ("x x", (-1,)),
    "DropoutGrad": ("x x", ()),
    "LayerNorm": ("x row row", ()),
    "LayerNormGrad": ("x x column column row", ()),
    "RmsNorm": ("x row", ()),
    "RmsNormGrad": ("x x column row", ()),
    "BinaryCrossEntropy": ("x x x", ()),
    "BCEWithLogitsLoss": ("x x x x", ()),
    "BroadcastTo": ("row", ()),
    "Reshape": ("x", ((96, 20),)),
    "ExpandDims": ("x", (0,)),
    "Squeeze": ("column", ()),
    "Slice": ("x", ((8, 4), (16, 20))),
    "StridedSlice": ("x", ((8, 4), (24, 24), (1, 1))),
    "MatMul": ("x matrix", ()),
    "BatchMatMul": ("image batch", ()),
    "Assign": ("weight x", ()),
    "ApplyMomentum": ("weight weight scalar x scalar", ()),
    "AdamWeightDecay": ("weight weight weight scalar scalar scalar scalar scalar x", ()),
}
"""By op type: its tensors, and the constants that follow them."""
ATTRIBUTES = {"BroadcastTo": ((48, 40),), "Squeeze": (1,)}
