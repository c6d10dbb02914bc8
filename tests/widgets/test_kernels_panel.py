"""The Kernels panel, with what a profile and an earlier build lay over it."""

import json
import shlex
from pathlib import Path

import pytest

import explorer as fx
from explorer.analysis.build import Build, BuiltKernel
from explorer.live.kernel_cache import Built
from explorer.widgets.views import compiler, kernels
from explorer.widgets.views.context import Opened
from explorer.widgets.views.viewer import Viewer


@pytest.fixture(autouse=True)
def nothing_built(monkeypatch):
    monkeypatch.setattr(kernels, "cached_build", lambda fusion: None)


def shown(run, **options):
    """The table's rows, the chosen kernel's facts, and the whole panel."""
    panel = json.loads(
        json.dumps(Viewer(run.fusion).answer("panel", {"name": "kernels", "options": options}))
    )
    table = panel["aside"][-1]
    facts = next(dict(block["pairs"]) for block in panel["blocks"] if block["kind"] == "facts")
    return [dict(zip(table["columns"], row, strict=True)) for row in table["rows"]], facts, panel


def test_with_a_profile_the_slowest_kernel_comes_first_under_mindspores_name():
    run = fx.fuse(fx.example("profiled"))
    rows, facts, _ = shown(run)
    slowest = run.kernels.sort_values("seconds").iloc[-1]
    assert facts["MindSpore's name"] == slowest["kernel"]
    assert rows[0]["time"] == f"{slowest['seconds'] / run.profile['seconds']:.1%}"


def test_a_kernel_that_fails_comes_first_with_the_back_ends_message(monkeypatch):
    run = fx.fuse(fx.example("softmax"))
    first, *_, last = run.fusion.kernels
    found = (
        BuiltKernel("b", (last,), Built(failure="no schedule")),
        BuiltKernel("a", (first,), Built(0.5, 1e-5)),
    )
    monkeypatch.setattr(kernels, "cached_build", lambda fusion: Build(fusion, found, "2.10.0"))
    rows, _, panel = shown(run)
    assert [row["build"] and row["build"][0] for row in rows] == ["✕", "✓", None, None]
    assert "no schedule" in [block.get("text") for block in panel["blocks"]]
    assert {"compiles in", "runs alone in"} <= shown(run, selected=first.name)[1].keys()


def test_without_a_build_it_gives_the_command_for_the_flags_on_screen():
    rows, _, panel = shown(fx.fuse(fx.example("softmax"), flags="--opt_level=2", limit=3))
    command = shlex.split(panel["aside"][1]["blocks"][-1]["text"])
    assert "--flags=--opt_level=2 --composite_op_limit_size=3" in command
    assert not {"time", "build"} & rows[0].keys()


def test_a_profile_alone_gives_names_and_times_but_no_json():
    rows, facts, panel = shown(fx.fuse(Path(fx.example("profiled").profile.file)))
    assert rows[0]["time"] and facts["MindSpore's name"]
    assert "json" not in [block["kind"] for block in panel["blocks"]]


def test_with_an_interpreter_a_click_builds_once_and_the_rows_follow(monkeypatch):
    fusion, builds = fx.fuse(fx.example("gelu")).fusion, []
    done = Build(fusion, (BuiltKernel("a", fusion.kernels, Built(0.5, 1e-5)),), "2.10.0")
    monkeypatch.setattr(compiler, "build", lambda *given, **known: builds.append(done))
    monkeypatch.setattr(kernels, "cached_build", lambda fusion: next(iter(builds), None))
    viewer = Viewer(fusion, Opened(fusion.model, fusion.settings, python="python"))
    link = viewer.answer("panel", {"name": "kernels"})["aside"][1]["link"]
    assert builds == []
    for _ in range(2):
        assert "build" in viewer.answer("panel", {"name": "kernels", **link})["aside"][-1]["columns"]
    assert builds == [done]
