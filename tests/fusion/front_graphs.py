"""Small graphs and comparisons for the tests of the stages before the splitter."""

from collections import Counter
from dataclasses import replace

from explorer.fusion.cluster.eligibility import Eligibility
from explorer.fusion.cluster.explain import explain_op
from explorer.fusion.pipeline import fuse
from explorer.fusion.prepare import prepare
from explorer.fusion.settings import Settings
from explorer.graph import CompiledGraph, GraphBuilder


def start(shape=(8, 16), dtype="float32", **more):
    g = GraphBuilder()
    return g, g.input("x", shape, dtype, **more)


def predicted(output, flags="", target="cpu", release="2.7"):
    outputs = output if isinstance(output, tuple) else (output,)
    model = outputs[0].builder.build(*outputs, cluster=False)
    return prepare(model, Settings.of(target, release, flags))[0]


def clusters(graph):
    return [[op.type for op in node.body.ops] for node in graph.fused_nodes]


def named(graph, name):
    return next(op for op in (*graph.ops, *graph.leaves()) if op.name == name)


def without_later_dumps(model):
    return replace(model, graphs=tuple(CompiledGraph(unfused=each.unfused) for each in model.graphs))


def structure(node):
    """All that the splitter sees of a cluster."""
    body = node.body
    ops = tuple(
        (op.type, op.output.type_text, reads) for op, reads in zip(body.ops, body.producers, strict=True)
    )
    return body.name, ops, tuple(sorted(body.output_ops)), len(body.inputs)


def why_unfused(op, graph, settings):
    return explain_op(op, Eligibility(graph, settings))


def assert_predicted(model):
    """From the dumps before expansion: the clusters op for op, and the kernels."""
    model = replace(model, graphs=tuple(each for each in model.graphs if each.clustered))
    settings = Settings.for_model(model)
    real, ours = fuse(model, settings), fuse(without_later_dumps(model), settings)
    assert all(each.exact for each in real.prepared)
    assert (real.real_run.misses, ours.fidelity) == ((), "predicted")
    for known, guessed in zip(real.prepared, ours.prepared, strict=True):
        assert structures(guessed.graph.fused_nodes) == structures(known.graph.fused_nodes)
    assert structures(each.node for each in ours.kernels) == structures(each.node for each in real.kernels)


def structures(nodes):
    """Without the number of inputs: a dump does not say which large constants are one."""
    return Counter(structure(node)[:-1] for node in nodes)
