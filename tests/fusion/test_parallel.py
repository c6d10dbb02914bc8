import json
import random

import networkx as nx
import pytest

from explorer.examples import find_example
from explorer.fusion.parallel import reasons
from explorer.fusion.parallel.cost import cost_model
from explorer.fusion.parallel.parallel_fusion import why_off
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.graph import ExplorerError
from explorer.readers import load
from explorer.readers.kernel_json.composite import read_composite
from tests.fusion.parallel_graphs import Net, left_out, names, packs
from tests.recordings import DATA

COST = json.loads((DATA / "parallel-cost.json").read_text())


@pytest.mark.parametrize("case", COST["cases"], ids=lambda case: case["about"])
def test_the_cost_models_agree_with_the_compiler(case):
    model = cost_model(case["process"])
    loads = [model.load(read_composite(COST["kernels"][name]).body) for name in case["kernels"]]
    blocks, gain, fusion_type, _ = model.estimate(loads)
    assert case["expect"] == {
        "blocks": list(blocks),
        "gain": gain,
        "fusion_type": fusion_type,
        "type_info": None,
        "weights": [each.weight for each in loads],
    }


@pytest.mark.parametrize(
    ("target", "flags", "reason"),
    [
        ("gpu", "", reasons.NotEnabled()),
        ("gpu", "--opt_level=3", None),
        ("gpu", "--opt_level=3 --enable_parallel_fusion=false", reasons.NotEnabled()),
        ("ascend-dvm", "--opt_level=1 --enable_parallel_fusion", None),
        ("gpu", "--opt_level=0 --enable_parallel_fusion", reasons.SwitchedOff("opt_level")),
        ("gpu", "--opt_level=3 --disable_pass=5.2", reasons.SwitchedOff("disable_pass")),
        ("gpu", "--enable_pass=combine.parallel_fusion --disable_pass=5.2", None),
        ("cpu", "--enable_parallel_fusion", reasons.NotOnDevice("CPU", is_forced=False)),
        ("cpu", "--enable_pass=5.2", reasons.NotOnDevice("CPU", is_forced=True)),
    ],
)
def test_the_switch(target, flags, reason):
    assert why_off(Settings.of(target, flags=flags)) == reason


def test_it_can_be_run_where_it_is_off():
    net = Net()
    fusion = net.fuse(net.kernel("a"), net.kernel("b"), target="cpu")
    off = fusion.parallel()
    assert left_out(off) == {"a": off.off, "b": off.off}


def heads(count, **kernel):
    net = Net()
    trunk = net.trunk()
    return net, [net.kernel(f"k{number}", trunk, **kernel) for number in range(count)]


def test_branches_into_a_join_are_packed_round_by_round_heaviest_first():
    net = Net()
    trunk = net.trunk()
    a = net.kernel("a2", net.plain("between", net.kernel("a1", trunk, size=8)), size=8)
    b = net.kernel("b3", net.kernel("b2", net.kernel("b1", trunk)))
    parallel = net.run(net.plain("join", a, b))
    (group,) = parallel.groups
    assert (group.origin, group.anchor.name) == ("join", "join")
    assert list(map(names, group.branches)) == ["a2 a1", "b3 b2 b1"]
    assert packs(parallel) == ["b3 a2", "b2 a1"]
    assert left_out(parallel) == {"b1": reasons.NoPartnerLeft()}
    assert parallel.why_left_out(group.anchor) == reasons.NotAKernel()
    assert [step.kind for step in parallel.decisions] == ["group", "sort", "pack", "sort", "pack"]


def test_branches_from_a_fork():
    net, (a, b) = heads(2)
    parallel = net.run(*(net.plain(f"use{n}", each) for n, each in enumerate((a, a, b, b))))
    assert [(group.origin, group.anchor.name) for group in parallel.groups] == [("fork", "trunk")]
    assert packs(parallel) == ["k1 k0"]


def test_side_feeds_are_cut_and_then_found_from_their_sources():
    net = Net()
    parallel = net.run(net.kernel("sum", net.kernel("a"), net.kernel("b")))
    assert list(map(names, parallel.graphs[0].cuts)) == ["a sum", "b sum"]
    assert ([group.origin for group in parallel.groups], packs(parallel)) == (["sources"], ["a b"])
    assert left_out(parallel) == {"sum": reasons.InNoGroup()}


def test_a_bridged_producer_moves_to_the_end():
    net, (a, b) = heads(2)
    parallel = net.run(net.plain("join", net.plain("view", a, type="Reshape"), b))
    assert (names(parallel.graphs[0].bridged), packs(parallel)) == ("view", ["k1 k0"])


def test_a_reshape_of_a_parameter_still_counts_as_a_producer():
    net = Net()
    a = net.kernel("a", net.plain("view", type="Reshape"))
    parallel = net.run(a, net.kernel("b"))
    assert left_out(parallel) == {"a": reasons.InNoGroup(), "b": reasons.InNoGroup()}


def test_an_update_state_gathers_what_is_attached_to_it():
    net, outputs = heads(2)
    parallel = net.run(net.plain("state", net.x, *outputs, type="UpdateState"))
    assert (parallel.groups[0].anchor.type, packs(parallel)) == ("MakeTuple", ["k0 k1"])


@pytest.mark.parametrize(("most", "sizes"), [(7, [7]), (8, [8]), (3, [3, 3, 2]), (1, [])])
def test_max_num_for_fuse(most, sizes):
    net, outputs = heads(8)
    parallel = net.run(*outputs, most=most)
    assert [len(window.members) for window in parallel.packed] == sizes
    assert set(parallel.left_out.values()) <= {reasons.WindowFull(most)}
    assert len(parallel.left_out) == 8 - sum(sizes)


@pytest.mark.parametrize("most", [0, 2.5, True, "7"])
def test_a_bad_maximum_is_refused(most):
    net, outputs = heads(2)
    with pytest.raises(ExplorerError):
        net.run(*outputs, most=most)


def test_weightless_kernels_gain_nothing():
    net, outputs = heads(3, dtype="bool")
    parallel = net.run(*outputs)
    assert set(parallel.left_out.values()) == {reasons.NoGain((0, 0))}
    assert [names(window.members) for window in parallel.groups[0].rounds[0].dropped] == ["k0", "k1"]


@pytest.mark.parametrize(("inputs", "refusal"), [(255, None), (256, reasons.TooManyParameters(514, 512))])
def test_a_gpu_launch_has_at_most_512_parameters(inputs, refusal):
    net = Net()
    read = [net.plain(f"x{number}") for number in range(inputs)]
    trunk = net.trunk()
    parallel = net.run(*(net.kernel(name, trunk, *read[1:]) for name in "ab"))
    assert left_out(parallel).get("a") == refusal


def test_giving_up_a_kernel_frees_the_one_behind_it():
    net = Net()
    trunk = net.trunk()
    big = net.kernel("big", net.kernel("small", trunk), ops=49)
    parallel = net.run(big, net.kernel("other", trunk, ops=48), target="ascend-dvm")
    assert (packs(parallel), left_out(parallel)) == (["small other"], {"big": reasons.TooManyOps(97, 96)})


@pytest.mark.parametrize(
    ("kernel", "settings", "reason"),
    [
        ({"stitch": "common"}, {}, reasons.Stitched()),
        ({"size": -1, "ops": 1}, {"target": "ascend-dvm"}, reasons.DynamicShape("Ascend")),
    ],
)
def test_kernels_that_are_no_candidates(kernel, settings, reason):
    net, outputs = heads(2, **kernel)
    assert left_out(net.run(*outputs, **settings)) == {"k0": reason, "k1": reason}


@pytest.mark.parametrize(("release", "is_barred"), [("2.3", False), ("2.7", True), ("2.10", True)])
def test_ascend_bars_a_matmul_after_release_2_3(release, is_barred):
    net, outputs = heads(2, type="MatMul", ops=1)
    parallel = net.run(*outputs, target="ascend-akg", release=release)
    assert (left_out(parallel).get("k0") == reasons.HoldsMatMul("MatMul")) == is_barred


def test_the_level_search_can_pack_a_kernel_with_its_own_user_and_we_say_so():
    net = Net()
    user = net.kernel("user", net.plain("between", net.kernel("feed")), net.plain("other"))
    assert packs(net.run(user)) == []
    parallel = net.run(user, flags="--parallel_ops_level=1")
    assert packs(parallel) == ["user feed"]
    ((window, defect),) = parallel.defects.items()
    assert (window, defect) == (parallel.packed[0], reasons.ClosesCycle(window.members[1].name, "between"))


def random_run(seed, flags):
    rng, net = random.Random(seed), Net()
    values, read, reach = [net.x], set(), rng.choice((1, 2, 6))
    for number in range(rng.randint(5, 40)):
        inputs = dict.fromkeys(rng.choice([net.x, *values[-reach:]]) for _ in range(rng.choice((1, 1, 2))))
        read.update(inputs)
        if rng.random() < 0.3:
            values.append(net.plain(f"n{number}", *inputs, type=rng.choice(("Sort", "Reshape"))))
        else:
            values.append(net.kernel(f"n{number}", *inputs, dtype=rng.choice(("float32", "float16", "bool"))))
    fusion = net.fuse(*(value for value in values[1:] if value not in read), flags=flags)
    return fusion.final_graphs[0], fusion.parallel(rng.randint(2, 7))


@pytest.mark.parametrize("level", [0, 1])
def test_packed_kernels_are_independent_or_flagged(level):
    packed = flagged = 0
    for seed in range(120):
        graph, parallel = random_run(seed, f"--parallel_ops_level={level}")
        members = [node for window in parallel.packed for node in window.members]
        assert sorted(map(id, [*members, *parallel.left_out])) == sorted(map(id, parallel.kernels))
        node = {op: op for op in graph.ops} | {op: each for each in parallel.packed for op in each.members}
        edges = [
            (graph.ops[tail], graph.ops[head]) for tail, users in enumerate(graph.users) for head in users
        ]
        launches = nx.DiGraph((node[tail], node[head]) for tail, head in edges)
        for window in (each for each in parallel.packed if each in launches):
            waits_for_itself = any(nx.has_path(launches, user, window) for user in launches[window])
            assert waits_for_itself == (window in parallel.defects)
        assert all(parallel.sentence(step).endswith(".") for step in parallel.decisions)
        packed, flagged = packed + len(parallel.packed), flagged + len(parallel.defects)
    assert packed > 50
    assert bool(flagged) == bool(level)


def test_a_real_model_is_packed_without_fault():
    model = load(DATA / "split" / "bert-train.ascend-dvm.ir.gz")
    parallel = fuse(model, Settings.of("ascend-dvm", flags="--enable_parallel_fusion")).parallel()
    assert parallel.packed
    assert not parallel.defects


def test_the_example_packs_its_heads():
    model = find_example("parallel-heads").model()
    parallel = fuse(model, Settings.for_model(model)).parallel()
    assert [len(window.members) for window in parallel.packed] == [4]
    assert parallel.left_out
