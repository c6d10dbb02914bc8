"""The rewrites, held against the real compiler's captures of `recorder/rewrite_cases.py`."""

import json
import subprocess
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import product

import pytest

import explorer as fx
from explorer.analysis.cost import is_launched, run_cost
from explorer.analysis.explain import stories
from explorer.analysis.rewrites import best_offers, offers_for, slices
from explorer.analysis.rewrites.offers import REWRITES, candidates, rewritten
from explorer.analysis.rewrites.rewrite import number_as_tensor
from explorer.graph import CompiledGraph, Tensor
from explorer.graph.graph import PLUMBING
from tests.recordings import DATA, mindspore_python, run_folder, unpacked

SCRIPT = DATA / "recorder" / "rewrite_cases.py"
DEVICES, MODES = ("cpu", "ascend"), ("forward", "training")
each_graph = pytest.mark.parametrize(("device", "mode"), list(product(DEVICES, MODES)))


@cache
def recorded(device, mode, form="before"):
    return fx.fuse(unpacked(DATA / "rewrites.tar.xz") / f"{device}-{mode}-{form}")


def launches(fusion):
    """Each kernel or plain op, as the types of its ops."""
    nodes = (node for graph in fusion.launched_graphs for node in graph.ops if is_launched(node))
    bodies = (node.body.ops if node.body else [node] for node in nodes)
    return Counter(tuple(sorted(op.type for op in ops if op.type not in PLUMBING)) for ops in bodies)


def assert_predicted(before, after):
    sites = [site for each in candidates(before.fusion) for site in each.sites]
    predicted = fx.fuse(rewritten(before.model, sites)).fusion
    assert after.fidelity == "exact"
    assert launches(predicted) == launches(after.fusion)
    assert run_cost(predicted) == run_cost(after.fusion) < run_cost(before.fusion)


@each_graph
def test_the_rewritten_code_gave_the_predicted_kernels(device, mode):
    assert_predicted(recorded(device, mode), recorded(device, mode, "after"))
    assert candidates(recorded(device, mode, "after").fusion) == []


@each_graph
def test_each_recorded_rewrite_saves_something_by_itself(device, mode):
    run = recorded(device, mode)
    for each in candidates(run.fusion):
        assert run_cost(fx.fuse(rewritten(run.model, each.sites)).fusion) < run_cost(run.fusion), each.line


@pytest.mark.mindspore
@each_graph
def test_the_rewritten_code_gives_the_predicted_kernels(device, mode):
    before, after = (
        fx.fuse(fx.capture(SCRIPT, [device, mode, form], python=mindspore_python(), device=device))
        for form in ("before", "after")
    )
    assert_predicted(before, after)


@pytest.mark.mindspore
@pytest.mark.parametrize("device", DEVICES)
def test_the_rewritten_code_gives_the_same_values_and_gradients(device, tmp_path):
    command = [mindspore_python(), SCRIPT, device, "values"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900, check=True)
    cases = json.loads(printed.stdout.splitlines()[-1])
    assert {case["mode"] for case in cases} == set(MODES)
    rounding = {"float32": 1e-6, "float16": 2e-3}
    assert [case for case in cases if not case["difference"] <= rounding[case["dtype"]]] == []


def test_each_rewrite_is_recorded_wherever_it_is_offered():
    seen = {
        (each.rewrite, run.target, site.ops[-1].output.dtype, mode)
        for device, mode in product(DEVICES, MODES)
        for run in [recorded(device, mode)]
        for each in candidates(run.fusion)
        for site in each.sites
    }
    offered = {
        (rewrite, target, dtype, mode)
        for rewrite in REWRITES
        for target, dtypes in rewrite.dtypes.items()
        for dtype in dtypes
        for mode in MODES[: 1 + rewrite.covers_gradient]
        if (rewrite.code, mode) != ("rewrite-square", "forward")  # it is only about the gradient
    }
    assert seen == offered


@pytest.mark.parametrize("rewrite", REWRITES, ids=lambda rewrite: rewrite.code)
def test_the_code_to_paste_is_the_code_that_was_compiled(rewrite):
    assert all(line in SCRIPT.read_text() for line in rewrite.help.paste.splitlines())
    assert rewrite.code in stories()


def test_an_offer_names_the_line_and_counts_the_gradient_too():
    run = recorded("ascend", "training")
    offers = {each.message.code: each for each in best_offers(run.fusion)}
    assert {code: each.message.sources[0].text.strip() for code, each in offers.items()} == {
        "rewrite-division": "return a / 11.3 + x",
        "rewrite-half-scale": "return x * 0.088 + y",
        "rewrite-square": "return ops.square(x) + y",
        "rewrite-dense-reshapes": "h = self.up(x)",
        "rewrite-constant": "return (x * y * self.wide + y) * x",
        "rewrite-slices": "first = x[..., :16]",
        "rewrite-cast": "return mask.astype(ms.int64) * y + x",
    }
    division = offers["rewrite-division"]
    assert (division.before, division.after.launches) == (run_cost(run.fusion), 107)


def test_why_offers_the_rewrite_where_no_flag_helps():
    answer = recorded("ascend", "forward").why("Divs-op0")
    assert (answer.fixes, [each.message.code for each in answer.rewrites]) == ((), ["rewrite-division"])
    assert answer.message.help[-1].paste == "ops.RealDiv()(a, b)"
    assert answer.to_json()["rewrites"][0]["after"]["launches"] == 78
    assert recorded("ascend", "forward").why("MatMul-op0").rewrites == []


def test_nothing_is_offered_for_an_op_that_the_flags_already_fuse():
    run = recorded("cpu", "training").rerun(flags="--opt_level=2 --enable_cluster_ops=Div")
    for offers in (
        best_offers(run.fusion),
        best_offers(recorded("cpu", "training").fusion, run.fusion.settings),
    ):
        assert {each.message.code for each in offers} == {"rewrite-slices"}


def test_why_offers_to_cast_a_mask_to_floats():
    run = recorded("ascend", "forward")
    cast = next(
        op for op in run.model.graphs[0].unfused.ops if op.type == "Cast" and op.output.dtype == "int64"
    )
    assert [each.message.code for each in offers_for(run.fusion, [cast])] == ["rewrite-cast"]


@pytest.mark.parametrize("missing", ["StridedSlice", "StridedSliceGrad"])
def test_no_split_is_offered_if_a_slice_or_its_gradient_is_missing(missing):
    graph = recorded("cpu", "training").model.graphs[0].unfused
    dropped = next(op for op in graph.ops if op.type == missing)
    ops = tuple(replace(op, type="Pad") if op is dropped else op for op in graph.ops)
    assert [len(site.ops) for site in slices.REWRITE.sites(graph)] == [4, 2]
    assert [len(site.ops) for site in slices.REWRITE.sites(replace(graph, ops=ops))] == [2]


def test_a_division_inside_a_library_function_is_not_the_users_to_rewrite():
    run = fx.fuse(run_folder("mlp.cpu.2.10"))
    assert any(op.type == "Div" for op in run.model.graphs[0].unfused.ops)
    assert candidates(run.fusion) == []


def test_nothing_is_offered_without_the_graph_before_expansion():
    model = recorded("cpu", "forward").model
    late = replace(model, graphs=tuple(CompiledGraph(clustered=each.clustered) for each in model.graphs))
    assert best_offers(fx.fuse(late).fusion) == []


@pytest.mark.parametrize(("value", "fits"), [(0.088, True), (0, True), (1e-8, False), (1e5, False)])
def test_a_number_that_float16_would_distort_stays_a_number(value, fits):
    number = Tensor("k", (), "float32", is_constant=True, value=value)
    assert (number_as_tensor(number, "float16") is not None) == fits


def test_the_layer_norm_of_a_recorded_bert_layer_is_found_in_both_places():
    (offer,) = best_offers(fx.fuse(fx.example("bert-layer")).fusion)
    assert (offer.message.code, offer.candidate.line.short) == ("rewrite-layer-norm", "nets.py:25")
    assert len(offer.candidate.sites) == 2


def test_advise_shows_the_rewrites_that_its_plan_leaves_to_do():
    run = recorded("ascend", "training")
    shown = [each.message for each in fx.advise(run).findings if each.code.startswith("rewrite-")]
    assert {str(each) for each in shown} == {str(each.message) for each in best_offers(run.fusion)[:3]}
    on_cpu = fx.advise(recorded("cpu", "training"))
    assert "Div" in on_cpu.flags
    assert not any(each.code == "rewrite-division" for each in on_cpu.findings)
