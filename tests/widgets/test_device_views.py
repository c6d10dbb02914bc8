"""The device panels as Python gives them to the page."""

import json
import re

import pytest

import explorer as fx
from explorer.widgets.views.viewer import Viewer

PANELS = ("parallel", "scopes", "build", "select")


def viewer_of(name, **settings):
    return Viewer(fx.fuse(fx.example(name), **settings).fusion)


def ask(viewer, name, **options):
    return json.loads(json.dumps(viewer.answer("panel", {"name": name, "options": options})))


def of_kind(view, kind):
    return [block for block in view["blocks"] if block["kind"] == kind]


@pytest.mark.parametrize("target", ["gpu", "ascend-akg"])
@pytest.mark.parametrize("example", ["parallel-heads", "buffer-fusion", "kernel-build", "bert-layer"])
def test_every_frame_leads_with_a_sentence(example, target):
    viewer = viewer_of(example, target=target, flags="--enable_parallel_fusion --parallel_ops_level=1")
    for name, options in [*((name, {}) for name in PANELS), ("parallel", {"max_num_for_fuse": 1})]:
        frames = ask(viewer, name, **options)["frames"]
        for frame in range(frames["count"] if frames else 1):
            assert ask(viewer, name, frame=frame, **options)["blocks"][0]["tone"] == "lead"


def test_a_step_shows_the_scope_as_it_is_then():
    viewer = viewer_of("buffer-fusion")
    before_reassignment = of_kind(ask(viewer, "scopes", frame=1), "json")[0]
    after_reassignment = of_kind(ask(viewer, "scopes", op="Conv2D-op1"), "json")[0]
    assert [ops for _, ops in before_reassignment["pieces"] if ops] == [["Conv2D-op1"], ["ReLU-op0"]]
    assert [ops for _, ops in after_reassignment["pieces"] if ops] == [["Conv2D-op1"]]


def test_a_kernel_that_is_left_out_links_to_the_step_that_refused_it():
    viewer = viewer_of("parallel-heads")
    (kernel,) = (each for each in viewer.fusion.kernels if each.body.ops[-1].type == "ReduceMax")
    verdict = ask(viewer, "parallel", max_num_for_fuse=3, op=kernel.node.name)["blocks"][1]
    tags = ask(viewer, "parallel", max_num_for_fuse=3, **verdict["link"])["tags"]
    assert [tag["node"] for tag in tags if tag["state"] == "refused"] == [kernel.node.name]


def test_an_edited_file_of_registrations_is_read_again(tmp_path):
    viewer, file = viewer_of("buffer-fusion"), tmp_path / "ops.toml"
    file.write_text("")
    before = ask(viewer, "scopes", registrations=str(file))
    file.write_text('[ops.Exp]\nfusion_type = "OPAQUE"\n')
    assert len(ask(viewer, "scopes", registrations=str(file))["groups"]) == len(before["groups"]) - 1


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("scopes", {"fusion types": "Exp"}),
        ("scopes", {"registrations": "~nobody-at-all/ops.toml"}),
        ("build", {"kernel_meta": "missing"}),
        ("build", {"device id": -1}),
        ("parallel", {"max_num_for_fuse": 0}),
        ("select", {"compute capability": 0}),
    ],
)
def test_a_bad_setting_leaves_the_controls_to_mend_it(name, options):
    view = ask(viewer_of("buffer-fusion"), name, **options)
    assert [block["tone"] for block in view["blocks"]] == ["bad"]
    assert {control["name"] for control in view["controls"]} >= set(options)


@pytest.mark.parametrize("name", ["parallel", "build", "select"])
def test_an_error_calls_a_control_by_its_label(name):
    viewer = viewer_of("parallel-heads")
    (control,) = (each for each in ask(viewer, name)["controls"] if isinstance(each["value"], int))
    with pytest.raises(fx.ExplorerError, match=f"“{control['label']}”"):
        ask(viewer, name, **{control["name"]: "2.5"})


@pytest.mark.parametrize("name", ["scopes", "build"])
@pytest.mark.parametrize("example", ["bert-layer", "bert-train"])
def test_an_empty_panel_says_why_and_offers_a_model_that_fills_it(example, name):
    texts = of_kind(ask(viewer_of(example), name), "text")
    said = " ".join(block["text"] for block in texts)
    assert "need a convolution" in said and "one input" in said
    (offer,) = (block["link"]["example"] for block in texts if block["link"])
    assert ask(viewer_of(offer), name)["groups"]


def test_rows_tell_ops_of_one_short_name_apart():
    g = fx.GraphBuilder()
    x = g.input("x", (16, 16))
    for layer in "query", "key":
        product = g.op("MatMul", x, g.input(layer, (16, 16)), name=f"net/{layer}/MatMul-op0")
        x = g.op("ReLU", product, name=f"net/{layer}/ReLU-op0")
    viewer = Viewer(fx.fuse(g.build(x, cluster=False)).fusion)
    for name in "scopes", "build", "select":
        shown = json.dumps([ask(viewer, name, frame=frame)["blocks"][:5] for frame in range(5)])
        assert "query/MatMul-op0" in shown and "key/MatMul-op0" in shown
        assert not re.search(r'[" ]MatMul-op0', shown)
