import json
import math
import random
from dataclasses import replace
from pathlib import Path

import pytest

from explorer.fusion.kernel import Kernel, kernel_of
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.graph import GraphBuilder, Model
from explorer.kernels.composite import (
    composite_json,
    composite_names,
    distinct_kernels,
    doubts,
    kernel_identity,
)
from explorer.kernels.composite.names import (
    NameDiffers,
    NameMatches,
    NoHashInName,
    check_name,
    kernel_name,
)
from explorer.kernels.json_text import as_float32, dumps, loads, std_hash
from explorer.readers import load
from explorer.readers.kernel_json.composite import read_composite
from tests.recordings import DATA, public_folder

RUNS = sorted((DATA / "full-run").iterdir())
REAL_FILES = sorted((DATA / "full-run").rglob("*.info"))


def fused(model, **settings):
    return fuse(model, Settings.for_model(model, **settings))


def written(model, **settings):
    """The whole cluster as one kernel, whatever the splitter makes of it."""
    fusion = fuse(model, Settings.of(**settings))
    split = fusion.splits[0]
    whole = split.start[0]._replace(ops=tuple(range(len(split.start))))
    return composite_json(Kernel(split, whole, split.graph), fusion)


def operands(op):
    return [tensor["tensor_name"] for group in op["input_desc"] for tensor in group]


def without_labels(kernel):
    kept = {key: value for key, value in kernel.items() if key not in ("composite_graph", "node_name")}
    return kept | {"op_desc": [op | {"ptr_address": ""} for op in kernel["op_desc"]]}


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.name)
def test_a_real_run_gives_the_real_files(run):
    fusion = fused(load(run))
    ours = [composite_json(kernel, fusion) for kernel in fusion.kernels]
    assert list(composite_names(fusion)) == [each.name for each in ours]
    real = {path.stem: without_labels(json.loads(path.read_text())) for path in run.rglob("*.info")}
    assert {each.name: without_labels(json.loads(each.text)) for each in ours} == real
    assert distinct_kernels(fusion) == len(real)
    assert not any(each.doubts for each in ours)


def test_a_training_run_with_expanded_ops_gives_the_real_names():
    """Recorded from MindSpore 2.10.0 on x86-64."""
    recorded = Path(__file__).with_name("data")
    fusion = fused(load(recorded / "lstm-train.ir.gz"))
    names = {composite_json(kernel, fusion).name for kernel in fusion.kernels}
    assert names == set((recorded / "lstm-train.names.txt").read_text().split())


@pytest.mark.parametrize("path", REAL_FILES, ids=lambda path: path.stem[-8:])
def test_a_real_file_checks_and_gets_its_name_back(path):
    assert check_name(loads(path.read_text())) == NameMatches("C")
    fusion = fused(load(path))
    (split,) = fusion.splits
    assert composite_json(kernel_of(split, split.areas[0]), fusion).name == path.stem


def test_public_files_match_under_the_rule_that_their_index_gives():
    folder = public_folder() / "akg-info"
    rows = [line.split("|") for line in (folder / "SOURCES.md").read_text().splitlines() if ".info |" in line]
    rules = {row[5].strip().rpartition("/")[2]: row[3].strip() for row in rows}
    assert rules.keys() == {path.name for path in folder.glob("*.info")}
    for name, rule in rules.items():
        assert load(folder / name).graphs
        check = check_name(loads((folder / name).read_text()))
        assert isinstance(check, NameDiffers) if rule == "edited" else check == NameMatches(rule)


def test_public_files_under_the_current_rule_get_their_names_back():
    paths = [
        path for path in (public_folder() / "akg-info").glob("*.info") if '"version"' in path.read_text()
    ]
    assert paths
    for path in paths:
        fusion = fused(load(path))
        (split,) = fusion.splits
        whole = split.areas[0]._replace(ops=tuple(range(len(split.graph.ops))), stitches=())
        kernel = composite_json(kernel_of(replace(split, areas=(whole,)), whole), fusion)
        assert (kernel.name, kernel.doubts) == (loads(path.read_text())["op"], ())


def test_an_operand_made_inside_uses_up_a_number():
    g = GraphBuilder("Mul_Add_fusion")
    y, x = g.input("y", (4, 8)), g.input("x", (8,), "float32")
    kernel = written(g.build(x * y + 1))
    assert [operands(op) for op in kernel.json["op_desc"]] == [
        ["input_0", "input_1"],
        ["output_0_0", "input_3"],
    ]
    assert operands(kernel.json) == ["input_1", "input_0"]
    assert (kernel.input_bytes, kernel.output_bytes) == ((128, 32), (128,))
    assert kernel.name == f"Fused_Mul_Add_fusion_{kernel.hash}"
    assert check_name(loads(kernel.text)) == NameMatches("C")


def test_ops_are_listed_depth_first_and_repeats_merge():
    g = GraphBuilder()
    x = g.input("x", (4, 8))
    late, first, copy = g.op("Exp", x), g.op("Reshape", x, shape=(4, 8)), g.op("Reshape", x, shape=(4, 8))
    kernel = written(g.build(first * copy + late))
    assert kernel.positions == {"Reshape-op0": 0, "Reshape-op1": 0, "Mul-op0": 1, "Exp-op0": 2, "Add-op0": 3}
    assert operands(kernel.json["op_desc"][1]) == ["output_0_0", "output_0_0"]


@pytest.mark.parametrize(("node_attrs", "second"), [({}, "input_1"), ({"expand_from": "GeLU"}, "input_3")])
def test_equal_scalars_are_shared_unless_a_pass_made_them(node_attrs, second):
    g = GraphBuilder()
    body = g.build((g.input("x", (4,)) + 2) * 2).graphs[0].latest.ops[0].body
    body = replace(body, ops=tuple(replace(op, node_attrs=node_attrs) for op in body.ops))
    assert operands(written(Model.of_graph(body, cluster=True)).json["op_desc"][1]) == ["output_0_0", second]


def test_a_tuple_item_names_its_slot():
    g = GraphBuilder()
    x, gamma = g.input("x", (4, 8)), g.input("gamma", (8,))
    _, mean, _ = g.results("LayerNorm", x, gamma, gamma)
    norm, negate = written(g.build(-mean)).json["op_desc"]
    assert (norm["name"], operands(negate)) == ("LayerNorm", ["output_1_1"])


def test_attributes_keep_their_order_and_group_dynamic_inputs():
    g = GraphBuilder()
    x, y = g.input("x", (4,)), g.input("y", (4,))
    attrs = {"z": 0.1, "dyn_input_sizes": (2,), "input_names": ("x",), "odd": ((1,),), "a": True}
    (op,) = written(g.build(g.op("Concat", x, y, outputs=[((8,), "float32")], **attrs))).json["op_desc"]
    assert [tuple(attr.values()) for attr in op["attr"]] == [
        ("float", "z", as_float32(0.1)),
        ("listInt", "dyn_input_sizes", [2]),
        ("bool", "a", True),
    ]
    assert [len(group) for group in op["input_desc"]] == [2]


@pytest.mark.parametrize(("target", "shape"), [("cpu", [1]), ("ascend-dvm", [4])])
def test_an_assign_among_several_outputs_is_given_one_element(target, shape):
    g = GraphBuilder()
    new = g.input("x", (4,)) + 1
    kernel = written(g.build(g.op("Assign", g.input("w", (4,)), new, shape=(4,)), -new), target=target)
    assert [tensor["shape"] for tensor in kernel.json["output_desc"]] == [shape, [4]]


def test_unknown_dimensions_get_symbols():
    g = GraphBuilder()
    kernel = written(g.build(g.op("Exp", g.input("x", ("n", 8)))), target="gpu-dynamic")
    assert kernel.json["output_desc"][0]["symbolic_shape"] == ["n", "8"]
    assert (kernel.json["symbol_calc_expr"], kernel.input_bytes) == ({"n": "n"}, (None,))


def test_stitches_name_their_tensors():
    g = GraphBuilder()
    x = g.input("x", (64, 1024))
    fusion = fused(g.build(x - g.op("ReduceMax", x, axis=1, keep_dims=True)), target="gpu")
    split = fusion.splits[0]
    plain = Kernel(split, split.areas[0]._replace(stitches=()), split.graph)
    stitched = replace(plain, area=plain.area._replace(stitches=(0,)))
    assert composite_json(stitched, fusion).json["buffer_stitch"] == {"stitch_op": [["output_0_0"]]}
    assert "buffer_stitch" not in composite_json(plain, fusion).json
    assert kernel_identity(stitched) != kernel_identity(plain)


def test_cpu_flags_describe_the_machine():
    g = GraphBuilder()
    kernel = written(g.build(-g.input("x", (4,))), flags="--cpu_arch=aarch64 --cpu_feature=avx")
    assert kernel.json["target_info"] == {"arch": "aarch64", "feature": "neon", "system": "linux"}


def test_doubts_say_why_a_name_is_illustrative():
    g = GraphBuilder()
    fusion = fused(g.build(g.op("ReduceSum", g.input("x", (4, 8)) * 0.123457, axis=1)), target="gpu-dynamic")
    assert composite_json(fusion.kernels[0], fusion).doubts == (
        doubts.MachineUnknown(),
        doubts.LaterPasses("GPU"),
        doubts.LoneItem(1),
    )


def scaled(value, dtype="float32", origin=None, **known):
    """The JSON of `x * value`, as if a dump had printed it so."""
    g = GraphBuilder()
    graph = g.build(g.input("x", (4,), dtype) * value).graphs[0].latest.ops[0].body
    op = replace(graph.ops[0], node_attrs={"expand_from": origin} if origin else {})
    fusion = fused(Model.of_clusters("dump", [replace(graph, ops=(op,)).as_node("cluster")], **known))
    kernel = composite_json(fusion.kernels[0], fusion)
    is_doubted = doubts.RoundedConstant(value) in kernel.doubts
    return kernel.json["op_desc"][0]["input_desc"][1][0]["value"], is_doubted


PI = as_float32(math.pi)


@pytest.mark.parametrize(
    ("value", "known", "exact", "is_doubted"),
    [
        (3.14159, {"is_built": True}, 3.141590118408203, False),
        (0.797885, {"is_built": True}, as_float32(0.797885), False),
        (3.14159, {}, 3.141590118408203, True),
        (0.333333, {}, as_float32(0.333333), True),
        (3.14159, {"origin": "Muls"}, 3.141590118408203, True),
        (3.14159, {"constants": frozenset({PI, 2.5})}, PI, False),
        (3.14159, {"constants": frozenset({PI, 3.141590118408203})}, 3.141590118408203, True),
        (0.797885, {"origin": "GeLU"}, as_float32(math.sqrt(2 / math.pi)), False),
        (0.00130208, {"origin": "LayerNormGrad"}, as_float32(1 / 768), False),
        (0.797852, {"dtype": "float16"}, 0.7978515625, False),
        (0.851562, {"dtype": "bfloat16"}, 0.8515625, False),
    ],
)
def test_digits_are_restored_only_from_a_known_origin(value, known, exact, is_doubted):
    assert scaled(value, **known) == (exact, is_doubted)


def test_an_attribute_may_have_lost_digits_too():
    g = GraphBuilder()
    model = replace(g.build(g.op("Exp", g.input("x", (4,)), scale=3.14159) + 1), is_built=False)
    assert doubts.RoundedConstant(3.14159) in written(model).doubts
    restored = written(replace(model, constants=frozenset({PI})))
    assert restored.json["op_desc"][0]["attr"][0]["value"] == PI
    assert doubts.RoundedConstant(3.14159) not in restored.doubts


def test_a_run_lends_the_constants_of_its_kernel_files():
    assert as_float32(1e-5) in load(DATA / "full-run" / "bert-layer").constants


def random_cluster(rng):
    g = GraphBuilder()
    values = [g.input(name, (4, 4)) for name in "ab"]
    for _ in range(rng.randint(1, 6)):
        x, y = rng.choice(values), rng.choice([*values, 1.0, 2.0])
        choices = (lambda x=x, y=y: x + y, lambda x=x: g.op("Reshape", x, shape=(4, 4)))
        values.append(rng.choice(choices)() if rng.random() < 0.8 else g.op("Transpose", x, perm=(1, 0)))
    return g.build(values[-1], rng.choice(values[2:])).graphs[0].latest.ops[0]


@pytest.mark.parametrize("target", ["cpu", "gpu", "gpu-dynamic", "ascend-dvm", "ascend-akg"])
def test_identities_are_equal_exactly_when_hashes_are(target):
    rng = random.Random(7)
    clusters = [replace(random_cluster(rng), name=f"cluster{number}") for number in range(150)]
    fusion = fused(Model.of_clusters("random", clusters), target=target)
    kernels = [kernel_of(split, area) for split in fusion.splits for area in split.areas]
    pairs = {(kernel_identity(kernel), composite_json(kernel, fusion).hash) for kernel in kernels}
    assert len(kernels) > len(pairs) == len(dict(pairs)) == len({number for _, number in pairs}) > 20
    for kernel in kernels:
        assert read_composite(loads(composite_json(kernel, fusion).text)).outputs


@pytest.mark.parametrize(
    ("stem", "short"),
    [
        ("A" * 74 + "_split", None),
        ("A" * 75 + "_split", "A" * 74 + "_more_split"),
        ("A" * 81, "A" * 80 + "_more"),
    ],
)
def test_long_stems_are_shortened(stem, short):
    assert kernel_name(stem, 5) == f"Fused_{short or stem}_5"


def test_older_rules_hash_fewer_keys():
    core = {"input_desc": None, "op_desc": [], "output_desc": []}
    whole = core | {"process": "cuda", "id": 3}
    by_a, by_b = std_hash(dumps(core)), std_hash(dumps(core | {"process": "cuda"}))
    assert check_name(whole | {"op": f"Fused_A_{by_a}"}) == NameMatches("A")
    assert check_name(whole | {"op": f"Fused_A_{by_b}"}) == NameMatches("B")
    assert check_name(whole | {"op": f"Fused_A_{by_a + 1}"}) == NameDiffers(by_a + 1, by_a)
    assert check_name(whole | {"op": "Fused_A_12"}) == NoHashInName()


def test_a_lone_op_hashes_its_own_keys():
    op = {"name": "Abs", "input_desc": [], "output_desc": [], "attr": None, "process": "cpu"}
    name = f"Abs_{std_hash(dumps(op))}"
    assert check_name(op | {"op": name, "id": 0, "composite": False, "platform": "AKG"}) == NameMatches(
        "lone op"
    )
