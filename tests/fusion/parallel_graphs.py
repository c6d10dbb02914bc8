"""Whole graphs in which each kernel is a cluster of its own."""

from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.graph import CompiledGraph, Graph, Model, Op, Tensor


class Net:
    def __init__(self):
        self.x = Tensor("x", (1024,))
        self.ops = []

    def plain(self, name, *inputs, type="Sort"):
        self.ops.append(Op(name, type, inputs or (self.x,), (Tensor(name, (1024,)),)))
        return self.ops[-1].output

    def kernel(self, name, *inputs, size=1024, dtype="float32", ops=2, type="Add", **attrs):
        """On GPU its weight grows with `size`, up to 1,024."""
        read, body = inputs or (self.x,), []
        for number in range(ops):
            result = Tensor(f"{name}.{number}", (size,), dtype)
            body.append(Op(result.name, type, body[-1].outputs if body else read, (result,), attrs))
        self.ops.append(Graph(name, read, tuple(body), body[-1].outputs).as_node(name))
        return self.ops[-1].output

    def trunk(self):
        """A vertex that is no side feed, whatever follows it."""
        return self.plain("trunk", self.plain("left"), self.plain("right"))

    def fuse(self, *outputs, target="gpu", release="2.7", flags=""):
        graph = Graph("net", (self.x,), tuple(self.ops), outputs)
        settings = Settings.of(target, release, f"--enable_parallel_fusion {flags}")
        return fuse(Model("net", (CompiledGraph(clustered=graph),)), settings)

    def run(self, *outputs, most=7, **settings):
        return self.fuse(*outputs, **settings).parallel(most)


def names(nodes):
    return " ".join(node.name.partition("/")[0] for node in nodes)


def packs(parallel):
    return [names(window.members) for window in parallel.packed]


def left_out(parallel):
    return {names([node]): reason for node, reason in parallel.left_out.items()}
