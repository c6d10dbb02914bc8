"""The passes after the splitter: what is launched, and what waits for what."""

from dataclasses import replace

import pytest

from explorer.analysis.cost import run_cost
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.graph import MONAD, CompiledGraph, Graph, GraphBuilder, Model, Op, Tensor
from explorer.readers import load
from tests.fusion.parallel_graphs import Net, packs
from tests.recordings import RUNS, run_facts, run_folder

START = Tensor("U", (), MONAD, is_constant=True)


def decisions(fusion, code):
    steps = (step for passes in fusion.passes for run in passes for step in run.record.steps)
    return [step.decision for step in steps if step.decision.code == code]


def launched(fusion):
    return [[op.type for op in node.body.ops] for node in fusion.launched_graphs[0].fused_nodes]


def our_result(model):
    """The packs, and the number of fused nodes that are left."""
    fusion = fuse(model, Settings.for_model(model))
    sizes = sorted(len(window.members) for window in fusion.parallel().packed)
    return sizes, sum(len(graph.fused_nodes) for graph in fusion.launched_graphs) - sum(sizes) + len(sizes)


@pytest.mark.parametrize("run", [run for run in RUNS if "akg" not in run])  # AKG's runs end before the names
def test_packs_and_final_kernels_are_the_compilers(run):
    model, facts = load(run_folder(run)), run_facts(run)
    assert our_result(model) == (facts["packs"], len(facts["names"]))
    assert list(fuse(model, Settings.for_model(model)).packs) == facts["packs"]


@pytest.mark.parametrize("run", [run for run in RUNS if run_facts(run)["packs"]])
def test_they_are_also_predicted_from_the_dump_before_expansion(run):
    model, facts = load(run_folder(run)), run_facts(run)
    early = replace(model, graphs=tuple(CompiledGraph(each.unfused) for each in model.graphs))
    assert our_result(early) == (facts["packs"], len(facts["names"]))


def test_launches_count_zeroing_kernels_and_packs():
    model = load(run_folder("mlp-parallel.gpu.2.10"))
    settings = Settings.for_model(model)
    apart = settings.with_flag("enable_parallel_fusion", None)
    uncleaned = apart.with_flag("disable_pass", ("highlevelopt2.atomic_clean",))
    packed, alone, bare = (run_cost(fuse(model, each)).launches for each in (settings, apart, uncleaned))
    assert (alone - bare, alone - packed) == (4, 7)


def test_the_last_dump_alone_gives_as_many_launches_as_the_whole_run():
    folder = run_folder("mlp-parallel.gpu.2.10")
    models = load(folder), load(next(folder.rglob("*add_attr*")))
    assert [run_cost(fuse(model, Settings.for_model(model))).launches for model in models] == [26, 26]


def summed(shape, axis, target, dtype="float32", flags=""):
    g = GraphBuilder()
    total = g.op("ReduceSum", g.op("Exp", g.input("x", shape, dtype)), axis=axis)
    return fuse(g.build(total), Settings.of(target, flags=flags))


@pytest.mark.parametrize(
    ("target", "shape", "axis", "dtype", "cause"),
    [
        ("gpu", (8, 16), 0, "float32", "keeps its last axis"),
        ("gpu", (8, 1024), 1, "float32", "sums 1,024 elements at a time"),
        ("gpu", (8, 1023), 1, "float32", None),
        ("ascend-akg", (31, 64), 1, "float32", "has too few rows for 32 cores"),
        ("ascend-akg", (32, 64), 1, "float32", None),
        ("ascend-akg", (31, 64), 1, "float16", None),
        ("ascend-dvm", (8, 16), 0, "float32", None),
        ("cpu", (8, 16), 0, "float32", None),
    ],
)
def test_which_sums_are_atomic(target, shape, axis, dtype, cause):
    fusion = summed(shape, axis, target, dtype)
    assert [each.cause for each in decisions(fusion, "atomic-clean")] == [cause] * bool(cause)
    assert run_cost(fusion).launches == 1 + bool(cause)


def test_an_atomic_sum_adds_into_a_buffer_that_another_kernel_zeroes():
    fusion = summed((8, 16), 0, "gpu", "float16")
    assert launched(fusion) == [["Cast", "BroadcastTo"], ["Exp", "ReduceSum", "Assign"]]
    zeroing, adding = fusion.parallel().kernels.values()
    assert (zeroing.short_name, zeroing.label) == (
        f"{adding.short_name}z",
        "Cast_BroadcastTo_inplace_assign_builder",
    )
    assert launched(summed((8, 16), 0, "gpu", flags="--opt_level=1")) == [["Exp", "ReduceSum"]]


def test_copies_of_a_reshape_in_one_kernel_are_merged_again():
    g = GraphBuilder()
    flat = g.op("Reshape", g.op("Exp", g.input("x", (4, 4))), shape=(16,))
    fusion = fuse(g.build(g.op("Abs", flat) + g.op("Neg", flat), cluster=False), Settings.of("cpu"))
    [kernel] = fusion.kernels
    assert [
        sum(op.type == "Reshape" for op in body.ops) for body in (kernel.body, fusion.final_body(kernel))
    ] == [2, 1]


class Training(Net):
    def wait(self, name, state, *awaited):
        self.ops.append(Op(name, "UpdateState", (state, *awaited), (Tensor(name, (), MONAD),)))
        return self.ops[-1].output

    def update(self, name, *inputs, weight=None, shows_value=False):
        """A kernel that adds its inputs and assigns the sum."""
        weight = weight or Tensor(f"{name}.weight", (1024,))
        value, done = Tensor(f"{name}.value", (1024,)), Tensor(f"{name}.done", (1024,))
        ops = (Op(value.name, "Add", inputs, (value,)), Op(done.name, "Assign", (weight, value), (done,)))
        outputs = (value, done) if shows_value else (done,)
        self.ops.append(Graph(name, tuple(dict.fromkeys((*inputs, weight))), ops, outputs).as_node(name))
        return outputs

    def finish(self, state, **settings):
        return self.fuse(self.plain("end", self.x, state, type="Depend"), **settings)


def test_optimizer_kernels_are_packed_once_their_chain_is_folded():
    net = Training()
    state = net.wait("loads", START, net.trunk())
    for name in "abc":
        gradient = net.plain(f"{name}.gradient", net.x, state, type="Depend")
        state = net.wait(f"{name}.state", state, *net.update(name, gradient))
    fusion = net.finish(state)
    assert packs(fusion.parallel()) == ["c a b"]
    assert [len(each.folded) for each in decisions(fusion, "updatestates-folded")] == [3]
    assert packs(net.finish(state, flags="--disable_pass=combine.fold_updatestates").parallel()) == []


@pytest.mark.parametrize("is_read_before", [False, True])
def test_a_kernel_that_overwrites_its_first_input_still_waits_for_its_readers(is_read_before):
    net, weight = Training(), Tensor("weight", (1024,))
    state = net.wait("loads", START, net.plain("forward", weight if is_read_before else net.x))
    gradient = net.plain("gradient", net.x, state, type="Depend")
    fusion = net.finish(net.wait("last", state, *net.update("a", weight, gradient, weight=weight)))
    assert bool(decisions(fusion, "depends-dropped")) != is_read_before


def test_an_assigned_value_is_read_from_its_parameter_unless_it_is_a_result():
    net = Training()
    value, done = net.update("a", net.x, shows_value=True)
    reader = net.plain("reader", value)
    fusion = net.finish(net.wait("last", START, done, reader))
    ops = fusion.launched_graphs[0].ops
    assert [op.type for op in ops] == ["GraphKernel", "UpdateState", "Load", "Sort", "UpdateState", "Depend"]
    assert (ops[0].outputs, ops[2].inputs[0].name) == ((done,), "a.weight")
    assert net.fuse(value, done).launched_graphs[0].ops[0].outputs == (value, done)


def test_the_later_passes_run_once_and_only_when_asked_for():
    graph = Graph("g", (), (), ())
    fusion = fuse(Model("m", (CompiledGraph(clustered=graph),)), Settings.of("gpu", flags="--opt_level=3"))
    assert "_finished" not in vars(fusion)
    assert fusion.parallel() is fusion.passes[0][-1].record
