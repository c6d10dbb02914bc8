"""The Values panel, on a job with a planted fault."""

import json
from dataclasses import replace

from explorer.widgets.views.context import Opened
from explorer.widgets.views.viewer import Viewer
from tests.analysis.planted import plant, turning
from tests.analysis.tuning import run_of


def page(model, job):
    fusion = run_of(model)
    viewer = Viewer(fusion, Opened(model, fusion.settings, job=job))
    return lambda **options: viewer.answer("panel", {"name": "values", "options": options})


def test_a_click_marks_the_culprit_on_the_graph_and_offers_the_flags(monkeypatch):
    panel = page(turning(), plant(monkeypatch, turning(), "Transpose", 2.0))
    shown = panel(**panel()["blocks"][-1]["link"]["options"])
    assert [tag["node"].rpartition("/")[2] for tag in shown["tags"]] == ["Transpose-op0"]
    assert shown["blocks"][2]["help"][0]["link"] == {
        "settings": {"flags": "--disable_cluster_ops=Transpose --opt_level=2"}
    }
    assert panel()["tags"] == shown["tags"]


def test_a_run_from_stand_ins_is_refused(monkeypatch):
    model = replace(turning(), is_from_stand_ins=True)
    shown = json.dumps(page(model, plant(monkeypatch, model, "Transpose", 2.0))())
    assert "compute nothing" in shown
    assert "Bisect" not in shown
