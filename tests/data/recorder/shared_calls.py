import numpy as np, mindspore as ms
from mindspore import nn, ops
ms.set_context(mode=0, jit_config={"jit_level":"O1"})
class A(nn.Cell):
    def construct(self, x, y):
        a = ops.softmax(x)
        return a + y
class B(nn.Cell):
    def construct(self, x, y):
        b = ops.softmax(y)
        b = b + x
        return ops.exp(b)
class N(nn.Cell):
    def __init__(self):
        super().__init__(); self.a, self.b, self.c = A(), B(), A(); self.w = ms.Parameter(np.ones((4,8),"f"))
    def construct(self, x, y):
        h = self.a(x * self.w, y)
        h = self.b(h, y)
        h = h + x
        h = ops.exp(h)
        return self.c(h, x).sum()
x=ms.Tensor(np.ones((4,8),"f")); n=N(); nn.TrainOneStepCell(n, nn.SGD(n.trainable_params()))(x,x)
