"""Small graphs for the tests of the TBE backend."""

from explorer.graph import GraphBuilder
from explorer.kernels.tbe import TbeGraph, TbeOptions, fusion_kernel

IMAGE = (2, 20, 8, 8)
IMAGE_BYTES = 2 * 2 * 8 * 8 * 16 * 2


class Net(GraphBuilder):
    def image(self, name="x"):
        return self.input(name, IMAGE, "float16", format="NC1HWC0")

    def conv(self, x, type="Conv2D", **attrs):
        weight = self.input(f"w{len(self._inputs)}", (20, 20, 3, 3), "float16", format="FracZ")
        return self.op(type, x, weight, shape=IMAGE, stride=(1, 1), **attrs)

    def chain(self, x, *types):
        for type in types:
            x = self.op(type, x)
        return x

    def batch_norm(self, x):
        vectors = [self.input(f"v{n}", (20,), format="NC1HWC0") for n in range(6)]
        outputs = [(IMAGE, "float16"), *[((20,), "float32")] * 4]
        return self.results("BNTrainingUpdate", x, *vectors, outputs=outputs, factor=0.1, epsilon=1e-5)

    def relu_with_mask(self, x):
        return self.results("ReLUV2", x, outputs=[(IMAGE, "float16"), (IMAGE, "uint8")])

    def view(self, *outputs, **options):
        return TbeGraph(self.build(*outputs, cluster=False).graphs[0].latest, TbeOptions(**options))


def whole(view):
    return fusion_kernel(view, range(len(view.graph.ops)))


def op_list(kernel):
    return kernel.request["fusion_op"]["op_list"]


def training_step(**options):
    """Its scopes have placeholders, reordered, dynamic and reshaped inputs, and reused outputs."""
    g = Net()
    conv = g.conv(g.image())
    sums = g.results("BNTrainingReduce", conv, outputs=[((20,), "float32")] * 2)
    normal, _, _, mean, variance = g.batch_norm(conv)
    active, _ = g.relu_with_mask(normal)
    gradient = g.op("AddN", g.conv(active, "Conv2DBackpropInput", input_sizes=IMAGE), g.op("Square", active))
    masked = g.op("ReluGradV2", gradient, g.input("mask", (2, 2, 8, 8, 2), "uint8"), shape=IMAGE)
    return g.view(masked, *sums, mean, variance, g.op("Select", mean > 0, mean, variance), **options)
