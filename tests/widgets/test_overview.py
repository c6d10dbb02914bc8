"""The model by Cell and by source line."""

from dataclasses import replace

import explorer as fx
from explorer.graph import CompiledGraph, Frame, Op
from explorer.widgets.views.viewer import Viewer
from tests.recordings import run_folder


def block(model, panel, kind, **options):
    shown = Viewer(fx.fuse(model).fusion).answer("panel", {"name": panel, "options": options})
    return next(each for each in shown["blocks"] if each["kind"] == kind)


def layers():
    """Three layers of a kernel over two lines and a MatMul, then a gradient, then an update in no Cell."""
    g = fx.GraphBuilder()
    value = x = g.input("x", (8, 8))
    for _ in range(3):
        value = g.op("MatMul", g.op("Abs", g.op("Exp", value)), x)
    model = g.build(g.op("Neg", g.op("MatMul", value, x)), cluster=False)
    graph = model.graphs[0].unfused
    scopes = [f"Default/net-Net/layers-CellList/{n // 3}-Block" for n in range(9)] + [
        "Gradients/Default/net-Net",
        "Default",
    ]
    lines = [10, 11, 14] * 3 + [14, 30]
    ops = (
        replace(op, name=f"{scope}/{op.name}", stack=(Frame("net.py", line, f"line {line}"),))
        for op, scope, line in zip(graph.ops, scopes, lines, strict=True)
    )
    return replace(model, graphs=(CompiledGraph(replace(graph, ops=tuple(ops))),))


def test_repeated_layers_are_shown_once_and_the_phases_apart():
    forward, backward, optimizer = block(layers(), "cells", "tree")["rows"]
    assert [(row["name"], row["figures"][0]) for row in (forward, backward, optimizer)] == [
        ("forward", "6"),
        ("backward", "1"),
        ("optimizer", "1"),
    ]
    (row,) = forward["children"]
    assert (row["name"], row["class"], row["count"]) == ("net › layers › 0 … 2", "Block", 3)
    assert row["own"] == "kernel ×3, MatMul ×3"


def test_every_launch_of_a_real_run_is_in_one_phase():
    model = fx.load(run_folder("encoder.gpu.2.10"))
    rows = block(model, "cells", "tree")["rows"]
    assert [row["name"] for row in rows] == ["forward", "backward", "optimizer"]
    assert sum(int(row["figures"][0]) for row in rows) == fx.fuse(model).totals.launches


def test_lines_share_a_kernels_tag_and_a_boundary_is_marked_where_it_falls():
    (file,) = block(layers(), "source", "source")["files"]
    exp, absolute, matmul = file["lines"]
    assert [(tag["name"], tag["count"]) for line in (exp, absolute) for tag in line["kernels"]] == [
        ("1.1", 3)
    ] * 2
    assert [line["boundaries"] for line in file["lines"]] == [0, 3, 3]
    assert (matmul["kernels"], matmul["plain"][0][0]) == ([], "MatMul")
    assert absolute["cuts"][0]["headline"] == "Abs → MatMul (net.py:14)"


def test_the_source_opens_on_the_phase_of_the_op_that_led_there():
    (file,) = block(layers(), "source", "source", near="Default/Neg-op0")["files"]
    assert [line["number"] for line in file["lines"]] == [30]


def test_a_library_of_models_is_nearer_to_the_user_than_mindspore():
    files = "train.py", "/env/site-packages/mindcv/resnet.py", "/env/site-packages/mindspore/nn/conv.py"
    stack = tuple(Frame(file, 1) for file in files)
    assert [Op("a", "Exp", (), (), stack=stack[n:]).source.file for n in range(3)] == list(files)
