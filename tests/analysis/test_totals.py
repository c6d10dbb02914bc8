import pytest

import explorer as fx
from explorer.analysis.advise.cells import cell_trees, places
from explorer.analysis.advise.sizes import Sizes
from explorer.analysis.cost import Cost, run_cost
from explorer.analysis.totals import launches_of
from tests.recordings import run_folder


def test_the_totals_of_a_small_model():
    g = fx.GraphBuilder()
    x = g.op("Erf", g.op("Neg", g.op("Exp", g.input("x", (4, 8)))))
    run = fx.fuse(g.build(g.op("Reshape", x, shape=(32,)), cluster=False))
    assert str(run.totals) == "4 ops → 2 launches (1 kernel + 1 plain op)"
    assert str(run.totals) in repr(run)
    assert run.totals.bytes == 4 * 128


@pytest.mark.parametrize("name", ["mlp-parallel.gpu.2.10", "encoder.gpu.2.10", "simple.ascend.2.10"])
def test_the_parts_add_up(name):
    run = fx.fuse(run_folder(name))
    totals, launches = run.totals, launches_of(run.fusion)
    made = totals.kernels + totals.zeroing_kernels + totals.plain_ops
    assert totals.launches == made - totals.unneeded_kernels - totals.saved_by_packs
    assert totals.kernels == len(run.kernels)
    assert bool(totals.saved_by_packs) == ("parallel" in name)
    assert Cost(totals.launches, totals.bytes) == run_cost(run.fusion)
    assert {each.node for each in launches} <= {op for graph in run.fusion.final_graphs for op in graph.ops}
    roots = cell_trees(run.fusion, Sizes(), places(run.fusion))
    assert sum(root.launches for root in roots) == totals.launches + totals.saved_by_packs
    assert sum(root.bytes for root in roots) == totals.bytes
