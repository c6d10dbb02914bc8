"""Every panel answers for every kind of result, or says which file it lacks."""

from dataclasses import replace

import pytest

import explorer as fx
from explorer.widgets.report import report_html
from explorer.widgets.views.panels import PANELS
from explorer.widgets.views.viewer import Viewer
from tests.readers.samples import SAMPLES, of_run, text_of, write
from tests.recordings import run_folder


@pytest.mark.parametrize("kind", ["result", "final", "dvm", "clusters", "profile", "not reproduced"])
def test_the_page_takes_it(kind, tmp_path):
    if kind in SAMPLES:
        model = fx.load(write(tmp_path / "input", SAMPLES[kind]))
    else:
        model = replace(fx.load(run_folder("simple.ascend.2.10")), flags="--composite_op_limit_size=3")
    fusion = fx.fuse(model).fusion
    viewer, refused = Viewer(fusion), {}
    assert "recorded" in str(viewer.run_view())
    for name in (entry.name for entry in PANELS.values() if entry.present):
        try:
            assert viewer.answer("panel", {"name": name, "options": {}})
        except fx.ExplorerError as error:
            refused[name] = str(error)
    assert refused.keys().isdisjoint({"overview", "model", "why", "kernels"})
    assert all("shape_ops_splitter" in text for text in refused.values())
    assert model.is_outline or not refused
    assert report_html(fusion)


def test_a_log_alone_gives_no_totals_for_the_model():
    advice = fx.advise(run_folder("train16.ascend.2.10") / "run.log")
    assert (advice.to_json()["shares"], advice.to_json()["before"]) == ({}, None)
    assert not {"costly-op", "library-ops"} & {finding.code for finding in advice.findings}


@pytest.mark.parametrize("kind", ["final", "profile"])
def test_what_is_unknown_is_not_said_to_be_unfusible(kind, tmp_path):
    text = text_of(of_run("graph_build*", "block16.ascend.2.10")) if kind == "final" else SAMPLES[kind]
    run = fx.fuse(write(tmp_path / "input", text))
    (share,) = fx.advise(run).to_json()["shares"].values()
    assert share["unknown"] > 0 == share["fixed"]
    assert "cannot be fused" not in str(
        Viewer(run.fusion).answer("panel", {"name": "overview", "options": {}})
    )
