"""One op for each recipe that MindSpore can expand on CPU. Recorded with 2.7.1 and the flags in flags.txt."""
import sys, numpy as np, mindspore as ms
from mindspore import nn, ops, Tensor, Parameter
from mindspore.ops.operations import _grad_ops as G
ms.set_context(mode=ms.GRAPH_MODE, device_target="CPU", enable_graph_kernel=True)
def t(*s, d=np.float32): return Tensor(np.ones(s, d))
class Recipes(nn.Cell):
    def __init__(self):
        super().__init__()
        self.w, self.m, self.v, self.n, self.w2, self.m2, self.v2, self.w3, self.a3 = (Parameter(t(8, 16), name=f"p{i}") for i in range(9))
    def construct(self, x, y, z, g, b, s, img, c, col, h, var, s1, s2, s3, s4, s5):
        return (ops.Softmax()(x), ops.LogSoftmax()(y), G.LogSoftmaxGrad()(x, y), ops.LayerNorm(1, 1)(x, g, b),
            G.LayerNormGrad(1, 1)(x, y, var, col, g), ops.GeLU()(x), G.GeLUGrad()(x, y, z), G.GeLUGrad()(h, h, h), ops.Sigmoid()(x), ops.Sigmoid()(h),
            G.SigmoidGrad()(x, y), G.TanhGrad()(x, y), G.SqrtGrad()(x, y), G.RsqrtGrad()(x, y), G.ReluGrad()(x, y), ops.ReLU()(x),
            ops.Softplus()(x), G.SoftplusGrad()(x, y), ops.Softsign()(x), ops.BiasAdd()(img, c), ops.BiasAdd()(x, g), G.BiasAddGrad()(img),
            ops.ReduceMean()(img, (2, 3)), ops.Square()(x), ops.SquaredDifference()(x, y), ops.AddN()((x, y, z)), ops.Tile()(col, (1, 4)), ops.Tile()(x, (1, 2)),
            ops.ExpandDims()(x, 1), ops.Squeeze(1)(col), ops.OnesLike()(x), ops.ZerosLike()(y), G.MaximumGrad()(x, col, y), G.MinimumGrad()(x, g, y),
            ops.SigmoidCrossEntropyWithLogits()(x, y), G.SigmoidCrossEntropyWithLogitsGrad()(x, y, z), ops.SoftmaxCrossEntropyWithLogits()(x, y),
            ops.Erfc()(x), ops.Slice()(x, (0, 2), (4, 4)), ops.FastGeLU()(x), G.FastGeLUGrad()(x, y), ops.HSigmoid()(x), ops.HSwish()(x), ops.Tanh()(z), ops.Cosh()(z),
            ops.SquareSumAll()(x, y), ops.Addcmul()(x, y, z, s), ops.ArgMaxWithValue(1)(z)[1], ops.ReduceSum()(ops.Neg()(h), 1),
            ops.AssignAdd()(self.n, x), ops.Adam()(self.w, self.m, self.v, s, s1, s2, s3, s4, s5, x),
            ops.AdamWeightDecay()(self.w2, self.m2, self.v2, s, s1, s2, s3, s4, x), ops.ApplyMomentum()(self.w3, self.a3, s, x, s1))
print("COMPILE", file=sys.stderr, flush=True)
Recipes().compile(t(8, 16), t(8, 16), t(8, 16), t(16), t(16), t(), t(2, 3, 4, 4), t(3), t(8, 1), t(8, 16, d=np.float16), t(8, 1), t(), t(), t(), t(), t())
