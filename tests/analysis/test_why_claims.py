"""What an answer claims beyond its reason: costs, hazards, and that nothing can be done."""

import random

import pytest

import explorer as fx
from explorer.analysis.cost import Cost, run_cost, size_text
from explorer.analysis.search.edits import Admit
from explorer.analysis.search.hazards import hazard
from explorer.analysis.why import boundaries
from explorer.fusion.settings import Settings
from explorer.graph.data import table
from tests.recordings import run_folder

LIMIT = "--composite_op_limit_size"


def chain(*types, cluster=True):
    g = fx.GraphBuilder()
    value = g.input("x", (8, 8))
    for op_type in types:
        value = g.op(op_type, value, **({"shape": (64,)} if op_type == "Reshape" else {}))
    return g.build(value, cluster=cluster)


def test_a_launch_reads_and_writes_and_a_lone_reshape_is_free():
    assert run_cost(fx.fuse(chain("Exp", "Neg")).fusion) == Cost(1, 512)
    assert run_cost(fx.fuse(chain("Exp", "Neg"), limit=1).fusion) == Cost(2, 1024)
    assert run_cost(fx.fuse(chain("Erf", "Reshape", "Erf", cluster=False)).fusion) == Cost(2, 1024)


def test_sizes_keep_the_digits_that_tell_them_apart():
    assert [size_text(count) for count in (0, 516, 1250, 3 * 10**9)] == ["0 B", "516 B", "1.25 kB", "3 GB"]
    assert Cost(1, 1_001_000).change_from(Cost(2, 1_002_000)) == "2 → 1 launch, 1.002 MB → 1.001 MB moved"


def test_a_fix_states_the_cost_of_the_whole_model():
    (fix,) = fx.fuse(chain("Exp", "Neg"), limit=1).why("Exp", "Neg").to_json()["fixes"]
    assert (fix["before"], fix["after"]) == ({"launches": 2, "bytes": 1024}, {"launches": 1, "bytes": 512})
    assert (fix["worse"], fix["warnings"]) == (False, ())


def test_a_fix_that_only_moves_the_boundary_says_so():
    (fix,) = fx.fuse(chain("Exp", "Neg", "Abs", "Sqrt", "Log"), limit=3).why("Abs", "Sqrt").fixes
    assert fix.warnings == (
        "Here it only moves the boundary: Sqrt-op0 joins Abs-op0, but is parted from Log-op0.",
    )
    bert = fx.fuse(fx.example("bert-layer"))
    top = bert.boundaries.iloc[0]
    assert any(
        "only moves the boundary" in each
        for each in bert.why(top.producer, top.consumer).proposals[0].warnings
    )


def test_a_reshape_that_was_no_longer_alone_and_the_order_of_its_fixes():
    pair = "att-Attention/Reshape-op0", "att-Attention/Transpose-op0"
    run = fx.fuse(fx.example("bert-layer"))
    answer = run.why(*pair)
    assert (answer.reason.code, answer.reason.rule.pattern) == ("not-alone", "isolate_reshape")
    assert "no pattern" not in str(answer)
    assert [(fix.flags, fix.worse, fix.known_to_fail) for fix in answer.proposals] == [
        ("--disable_expand_ops=BiasAdd --opt_level=2", True, False),
        ("--enable_cluster_ops=MatMul --opt_level=2", False, True),
    ]
    assert answer.fixes == answer.proposals[:1] and "hung" in answer.proposals[1].warnings[0]
    assert all(run.rerun(flags=fix.flags).why(*pair).fused for fix in answer.fixes)


@pytest.mark.parametrize(
    "entry", table("analysis/search/hazards")["hazard"], ids=lambda entry: entry["ops"][0]
)
def test_a_hazard_belongs_to_its_target(entry):
    edit = Admit(entry["ops"][0], entry["stage"])
    assert entry["outcome"] in hazard(edit, Settings.of(entry["target"]))
    assert hazard(edit, Settings.of("ascend-akg")) is None


@pytest.mark.parametrize(("target", "op"), [("cpu", "HSwish"), ("gpu", "HSigmoid"), ("ascend-dvm", "Cos")])
def test_an_op_that_the_generator_has_no_code_for_is_never_forced(target, op):
    g = fx.GraphBuilder()
    model = g.build(g.op(op, -g.input("x", (8,)), shape=(8,)), cluster=False)
    answer = fx.fuse(model, target).why(op)
    assert not [fix for fix in answer.fixes if "enable_cluster_ops" in fix.changed]
    assert answer.fixes or "has no code" in answer.advice
    assert f"no code for {op}" in hazard(Admit(op, "cluster"), Settings.of(target))


def test_nor_is_an_op_expanded_into_one():
    answer = fx.fuse(fx.load(run_folder("encoder-adam.cpu.2.10"))).why("Dropout-op0")
    assert not answer.fixes and "(a part of " in answer.advice


def test_lines_with_a_fused_and_a_cut_edge_get_both():
    answer = fx.fuse(fx.example("forces")).why("nets.py:84", "nets.py:87")
    assert (answer.fused, answer.reason.code) == (False, "size-limit")
    assert "partly fused: of 4 edges between them, 1 is cut" in answer.headline
    assert answer.headline.endswith("are fused.")


def test_an_expanded_op_is_fused_if_a_part_is_and_the_cut_is_told():
    answer = fx.fuse(chain("Abs", "Softmax", cluster=False), flags="--enable_expand_ops=Softmax").why(
        "Abs", "Softmax"
    )
    assert answer.fused and "partly fused" in answer.headline and "are not: " in answer.headline


def random_model(seed):
    rng, g = random.Random(seed), fx.GraphBuilder()
    values = [g.input("x", (64, 64), "float16")]
    for _ in range(10):
        a, b = rng.choice(values[-3:]), rng.choice(values)
        square = a if a.shape == (64, 64) else values[0]
        make = [
            lambda a=a: g.op("Exp", a),
            lambda a=a, b=b: a + b,
            lambda a=a: g.op("Reshape", a, shape=a.shape[::-1]),
            lambda a=a: g.op("Transpose", a, perm=(1, 0)),
            lambda a=square: g.op("ReduceSum", a, axis=-1, keep_dims=True),
            lambda a=square: g.op("MatMul", a, values[0]),
        ]
        values.append(rng.choice(make)())
    return g.build(*values[-3:], *(value for value in values[1:-3] if rng.random() < 0.3))


@pytest.mark.parametrize("target", ["cpu", "ascend-dvm", "ascend-akg", "gpu"])
def test_where_no_pattern_can_no_setting_does(target):
    claims = 0
    for model in (*map(random_model, range(25)), fx.example("bert-layer"), fx.example("softmax")):
        run = fx.fuse(model, target, flags="--opt_level=3 --enable_horizontal_fusion" * (target == "gpu"))
        rows = [row for row in boundaries(run.fusion) if "no pattern can" in row.reason.text]
        names = [pattern.name for split in run.fusion.splits[:1] for pattern in split.patterns]
        others = [f"{LIMIT}={limit}" for limit in (2, 3, -1)] + ["--enable_cluster_ops=MatMul"]
        others += [f"--disable_fusion_pattern={name}" for name in names if target != "gpu"]
        others += [f"--enable_fusion_pattern_only={name}" for name in names if target != "gpu"]
        for flags in others if rows else ():
            kernels = [{op.name for op in each.body.ops} for each in run.rerun(flags=flags).fusion.kernels]
            fused = [
                row for row in rows if any({row.producer.name, row.consumer.name} <= ops for ops in kernels)
            ]
            assert not [(row.title, row.reason.text) for row in fused], flags
        claims += len(rows)
    assert claims > 20
