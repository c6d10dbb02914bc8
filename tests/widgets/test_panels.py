"""The panels as Python gives them to the page."""

import json
from dataclasses import replace

import pytest

import explorer as fx
from explorer.graph.progress import silent
from explorer.kernels.composite import composite_files
from explorer.widgets.session import Session
from explorer.widgets.views.changed import pasted_flags
from explorer.widgets.views.overview import PLAN
from explorer.widgets.views.panels import PANELS, TABS
from explorer.widgets.views.viewer import Viewer
from tests.recordings import run_folder

PRESENTED = [name for name, entry in PANELS.items() if entry.present and entry.tab in TABS]


def session_of(name, **settings):
    return Session(Viewer(fx.fuse(fx.example(name), **settings).fusion))


def ask(session, name, **options):
    return json.loads(json.dumps(session.viewer.answer("panel", {"name": name, "options": options})))


def of_kind(blocks, kind):
    return [block for block in blocks if block["kind"] == kind]


def words(blocks):
    return " ".join(block.get("text", "") for block in blocks)


def test_a_gain_too_small_to_show_is_not_called_minus_zero():
    g = fx.GraphBuilder()
    small, large = g.input("small", (2,)), g.input("large", (1000, 1000))
    model = g.build(g.op("Div", g.op("Exp", small), small), g.op("Neg", large), cluster=False)
    answer = json.dumps(ask(Session(Viewer(fx.fuse(model).fusion)), "overview", **PLAN), ensure_ascii=False)
    assert '"−33%"' in answer and '"under 0.1%"' in answer


def test_each_tab_has_a_panel_of_its_name():
    assert [PANELS[tab].tab for tab in TABS] == list(TABS)
    assert {entry.tab for entry in PANELS.values()} == {*TABS, "welcome"}


@pytest.mark.parametrize(
    ("example", "place", "tab"),
    [
        ("bert-layer", {}, "overview"),
        ("bert-layer", {"step": 3}, "steps"),
        ("softmax", {}, "steps"),
        ("unlisted-op", {}, "why"),
    ],
)
def test_a_real_model_opens_on_the_overview_and_a_lesson_on_its_panel(example, place, tab):
    assert fx.explore(fx.example(example), **place).tab == tab


@pytest.mark.parametrize("flags", ["", "--opt_level=0"])
@pytest.mark.parametrize("example", ["softmax", "unlisted-op", "bert-layer"])
def test_every_panel_has_something_to_say(example, flags):
    session = session_of(example, flags=flags)
    for name in PRESENTED:
        assert words(ask(session, name)["blocks"]), name


@pytest.mark.parametrize("target", ["cpu", "gpu"])
def test_each_row_of_an_ops_way_leads_to_the_step_that_it_tells(target):
    session, stages = session_of("bert-train", target=target, flags="--enable_parallel_fusion"), set()
    for name, *_ in session.viewer.answer("ops", {})[::7]:
        (way,) = of_kind(session.viewer.answer("op", {"name": name}), "table")
        assert way["rows"][-1][0] == "kernel"
        for (stage, text), link in zip(way["rows"], way["links"], strict=True):
            stages.add(stage)
            if link and "frame" in link:
                told = ask(session, link["panel"], frame=link["frame"])["blocks"][0]["text"]
                assert told[1:] in text
    assert stages >= {"source", "expand", "cluster", "split", "kernel"}


def test_a_kernels_download_is_the_file_that_the_command_writes():
    session = session_of("bert-layer")
    fusion = session.fusion
    files = {f"{each.name}.info": each.text for each in composite_files(fusion, fusion.parallel())}
    shown = [of_kind(ask(session, "kernels", selected=k.name)["blocks"], "json")[0] for k in fusion.kernels]
    assert len(files) < len(shown)
    assert all(files[each["name"]] == each["text"] for each in shown)


def test_compare_warns_of_the_other_runs_flags():
    shown = ask(session_of("layer-norm"), "compare", flags="--disable_fusion_patern=reshape")["blocks"]
    assert shown[0]["tone"] == "warning"
    assert "disable_fusion_pattern?" in shown[0]["text"]


def test_the_other_run_follows_this_one_in_all_that_the_user_has_not_changed():
    session = session_of("forces")
    own = ask(session, "compare", release="2.3")["options"]
    changed = session.configured({"target": "gpu", "limit": 30}, silent)
    values = [control["value"] for control in ask(changed, "compare", **own)["controls"]]
    assert values == ["gpu", "2.3", 30, "--composite_op_limit_size=30", ""]


def test_compare_links_to_this_run_when_the_other_is_predicted():
    session = session_of("bert-layer")
    view = ask(session, "compare", flags="--enable_expand_ops=Softmax --disable_expand_ops=GeLU")
    links = [each["link"] for each in (of_kind(view["aside"], "text")[0], *of_kind(view["aside"], "message"))]
    assert len(links) > 2
    assert {link["op"] for link in links} <= {name for name, *_ in session.viewer.answer("ops", {})}


def test_the_line_to_paste_follows_the_limit_and_the_advice_does_not():
    session = session_of("size-limit")
    advice = fx.sweep(fx.example("size-limit")).recommend().advice
    for limit in (1, 3):
        shown = ask(session.configured({"limit": limit}, silent), "tune")["blocks"]
        assert of_kind(shown, "code")[0]["text"].endswith(f"--composite_op_limit_size={limit} --opt_level=2'")
        assert advice in words(shown)


def test_a_users_pattern_stays_through_other_models_and_targets():
    mine = fx.Pattern(
        "mine", visits=lambda area: True, takes=lambda area, other: True, before="bind_virtual_node"
    )
    session = session_of("softmax", patterns=[mine]).with_model(fx.example("layer-norm"), silent)
    on_gpu = session.configured({"target": "gpu"}, silent)
    assert "mine" in [pattern.name for pattern in on_gpu.fusion.splits[0].patterns]
    assert "mine runs last" in on_gpu.view()["remarks"][0]["headline"]
    assert on_gpu.configured({"target": "cpu"}, silent).fusion.splits[0].patterns[0].name == "mine"


def test_a_final_graph_shows_its_kernels_but_makes_up_no_json():
    session = Session(Viewer(fx.fuse(next(run_folder("simple.ascend.2.10").glob("ir/graph_build*"))).fusion))
    (split, *_), shown = session.fusion.splits, ask(session, "kernels")
    assert of_kind(shown["aside"], "table")[0]["rows"]
    area = {"cluster": 0, "step": 0, "area": split.areas[0].id, "form": "composite"}
    assert of_kind([*shown["blocks"], *session.viewer.answer("json", area)], "json") == []
    assert "Recorded:" in words(session.viewer.answer("cluster", {"cluster": 0})["result"])


@pytest.mark.parametrize(
    "pasted",
    [
        "'--opt_level=2 --enable_expand_ops=A,B'",
        "“--opt_level=2 --enable_expand_ops=A,B”",
        'export MS_DEV_GRAPH_KERNEL_FLAGS="--opt_level=2 --enable_expand_ops=A,B"',
        'graph_kernel_flags="--opt_level=2 --enable_expand_ops=A,B",',
        '"--opt_level=2" "--enable_expand_ops=A,B"',
    ],
)
def test_flags_are_read_however_they_were_copied(pasted):
    assert pasted_flags(pasted) == "--opt_level=2 --enable_expand_ops=A,B"


def test_a_changed_setting_reminds_of_the_compile_cache():
    session = Session(Viewer(fx.fuse(replace(fx.example("gelu"), uses_compile_cache=True)).fusion))
    assert session.view()["change"] is None
    change = session.configured({"limit": 3}, silent).view()["change"]
    assert "--composite_op_limit_size=3" in change["line"] and "compile cache" in change["reminders"][0]


def test_the_page_welcomes_only_a_user_who_names_nothing():
    assert [fx.explore(**given).tab for given in ({}, {"limit": 3}, {"step": 2})] == [
        "welcome",
        "steps",
        "steps",
    ]


def test_the_plain_ops_of_the_whole_graph_add_up_to_the_totals():
    run = fx.fuse(fx.example("bert-layer"))
    _, plain = of_kind(ask(Session(Viewer(run.fusion)), "model")["blocks"], "table")
    assert sum(count for _, count, _ in plain["rows"]) == run.totals.plain_ops
