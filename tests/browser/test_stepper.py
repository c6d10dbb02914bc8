import json
import re
from xml.etree import ElementTree

import pygraphviz
import pytest
from playwright.sync_api import expect

import explorer as fx
from tests.recordings import DATA

pytestmark = pytest.mark.browser

REACH_CELLS = """canvas => {
    const {ids, kind} = canvas.table;
    return {ids, cells: ids.map(from => ids.map(to => kind(from, to)))};
}"""


def go_to(explorer, step):
    explorer.field("show").select_option(label="every visit")
    explorer.field("step").fill(str(step - 1))
    expect(explorer.position).to_contain_text(f"step {step:,} of")
    explorer.settle()


def first_step(run, **wanted):
    rows = run.decisions
    for column, value in wanted.items():
        rows = rows[rows[column] == value]
    return int(rows.step.iloc[0])


def badges(explorer):
    return explorer.root.locator(".fx-op .fx-badge text").all_text_contents()


def test_buttons_keys_slider_and_play_move_through_the_steps(explorer):
    run = fx.fuse(fx.example("layer-norm"))
    merges = sorted(set(run.decisions.query("verdict == 'taken'").step))
    explorer.field("show").select_option(label="merges")
    expect(explorer.position).to_contain_text(f"step {merges[0]} of")
    slider = explorer.field("step")
    expect(slider).to_have_value(str(merges[0] - 1))
    expect(explorer.position).to_contain_text(f"of {slider.get_attribute('max')}")
    explorer.press("Next")
    expect(explorer.story).to_contain_text(run.explain(merges[1]).partition(": ")[2])
    expect(explorer.root.locator(".fx-tag")).to_have_text(["✓ taken", "● visited"])
    explorer.page.keyboard.press("ArrowRight")
    expect(explorer.position).to_contain_text(f"step {merges[2]} of")
    explorer.press("Back")
    expect(explorer.position).to_contain_text(f"step {merges[1]} of")
    explorer.page.keyboard.press("End")
    expect(explorer.story).to_contain_text("11 ops in 4 areas")
    assert set(map(int, badges(explorer))) == set(run.areas.area)
    explorer.press("bwd_depth")
    expect(explorer.root.locator(".fx-pattern")).to_contain_text("elemwise_broadcast_bwd_depth")
    explorer.press("Play")
    expect(explorer.position).to_have_text("result")
    explorer.press("First")
    expect(explorer.position).to_contain_text(f"step {merges[0]} of")


def test_a_selected_op_shows_its_facts_and_its_areas_json(explorer):
    explorer.press("Last")
    explorer.node("Rsqrt-op0").click()
    expect(explorer.details).to_contain_text("float32[32, 1]")
    expect(explorer.details).to_contain_text("ELEMWISE")
    expect(explorer.details).to_contain_text("basics.py:")
    explorer.tab("Fusion JSON")
    expect(explorer.details.locator(".fx-marked")).to_contain_text('"Rsqrt"')
    expected = fx.fuse(fx.example("layer-norm")).kernel_json("Rsqrt-op0")
    shown = "\n".join(explorer.details.locator(".fx-piece").all_text_contents())
    assert json.loads(explorer.download("Download")) == json.loads(shown) == json.loads(json.dumps(expected))


def test_the_graph_pans_zooms_fits_and_finds(explorer):
    node = explorer.node("Sub-op0")
    start = node.bounding_box()
    explorer.press("Zoom in")
    assert node.bounding_box()["width"] > 1.2 * start["width"]
    explorer.press("Fit")
    explorer.page.mouse.move(60, 400)
    explorer.page.mouse.down()
    explorer.page.mouse.move(160, 400)
    explorer.page.mouse.up()
    assert node.bounding_box()["x"] == pytest.approx(start["x"] + 100, abs=2)
    explorer.type("find an op", "rsqrt")
    expect(explorer.node("Rsqrt-op0")).to_have_class(re.compile("fx-selected"))


def test_settings_change_the_result_and_a_trim_leads_to_its_step(explorer):
    explorer.example("gelu")
    expect(explorer.headline).to_contain_text("9 ops → 1 launch (1 kernel),")
    explorer.type("limit", 4)
    run = fx.fuse(fx.example("gelu"), limit=4)
    expect(explorer.headline).to_contain_text(f"({len(run.kernels)} kernels)")
    expect(explorer.field("flags")).to_have_value("--composite_op_limit_size=4")
    explorer.tab("Size limit")
    explorer.details.locator("tbody tr").last.click()
    trim = run.size_limits.iloc[-1]
    expect(explorer.position).to_contain_text(f"step {trim.step} of")
    expect(explorer.details.locator(".fx-arithmetic")).to_contain_text(trim.reason)
    explorer.field("target").select_option("gpu")
    expect(explorer.root.locator(".fx-chips")).to_contain_text("elemwise_depth")
    explorer.type("flags", "--composite_op_limit=3")
    expect(explorer.root.locator(".fx-notes .fx-warning")).to_contain_text("composite_op_limit_size?")


def test_a_run_that_arrives_leaves_half_typed_flags_alone(explorer):
    explorer.field("flags").press_sequentially("--dump_as")
    explorer.field("limit").evaluate("field => { field.value = 1; }")
    explorer.field("limit").dispatch_event("change", {"bubbles": False})
    expect(explorer.headline).to_contain_text("11 kernels")
    expect(explorer.field("flags")).to_have_value("--dump_as")


def test_the_reach_table_is_the_engines_with_changes_and_circles_marked(explorer):
    canvas = explorer.root.locator("canvas")
    for name, wanted, mark in (
        ("circle", {"code": "circle"}, "circle"),
        ("broadcast-to-two", {"verdict": "taken"}, "gone"),
    ):
        explorer.example(name)
        run = fx.fuse(fx.example(name))
        step = first_step(run, **wanted)
        go_to(explorer, step)
        shown, expected = canvas.evaluate(REACH_CELLS), run.reach_table(step)
        assert shown["ids"] == list(expected.index)
        assert [
            [cell not in ("unset", "new") for cell in row] for row in shown["cells"]
        ] == expected.values.tolist()
        assert any(mark in row for row in shown["cells"])
        assert explorer.root.locator(".fx-hot").count() == (2 if mark == "circle" else 0)


def test_a_large_reach_table_gains_exactly_the_cells_marked_as_new(explorer):
    explorer.example("forces")
    explorer.tab("Steps")
    run = fx.fuse(fx.example("forces"))
    largest = run.areas.groupby("cluster").ops.sum().idxmax()
    step = first_step(run, cluster=largest, pattern="elemwise_broadcast_fwd_width", verdict="taken")
    go_to(explorer, step)
    explorer.field("areas shown").select_option("all")
    shown = explorer.root.locator("canvas").evaluate(REACH_CELLS)
    before, after = run.reach_table(step), run.reach_table(step + 1)
    gained = (after & ~before.loc[after.index, after.columns]).stack()
    cells = {
        (a, b): cell
        for a, row in zip(shown["ids"], shown["cells"], strict=True)
        for b, cell in zip(shown["ids"], row, strict=True)
    }
    assert {pair for pair, cell in cells.items() if cell == "new"} == set(gained[gained].index) != set()


def test_an_upload_opens_and_a_bad_one_leaves_the_model_in_place(explorer, tmp_path):
    case = DATA / "split" / "mixed.ascend-dvm"
    explorer.upload(f"{case}.ir.gz", f"{case}.log.gz")
    expect(explorer.root).to_have_attribute("data-model", "uploaded files")
    headline = explorer.headline.text_content()
    expect(explorer.field("target")).to_have_value("ascend-dvm")
    cut = tmp_path / "cut short.ir"
    cut.write_bytes((DATA / "whole-graph/mlp/1-before-expand.ir").read_bytes()[:6000])
    explorer.upload(cut)
    expect(explorer.error).to_contain_text(re.compile(r"^error cut short\.ir:\d+"))
    explorer.open(tmp_path / "absent")
    expect(explorer.error).to_contain_text("absent")
    expect(explorer.headline).to_have_text(headline)
    explorer.tab("Steps")
    explorer.press("Last")
    expect(explorer.position).to_have_text("result")


def test_a_cluster_of_2419_ops_opens_and_steps(explorer):
    explorer.open(DATA / "split/forces-long.cpu.ir.gz")
    explorer.is_on("overview")
    explorer.tab("Steps")
    expect(explorer.field("cluster")).to_contain_text("2,419 ops")
    explorer.field("show").select_option(label="trims")
    for _ in range(3):
        explorer.press("Next")
    expect(explorer.root.locator(".fx-tag.fx-trimmed").first).to_be_in_viewport()
    explorer.tab("Size limit")
    explorer.field("step").press("End")
    explorer.press("Back")
    expect(explorer.details.locator("tr[aria-current]")).to_be_in_viewport()
    explorer.press("Last")
    expect(explorer.story).to_contain_text("2,419 ops in")

    explorer.type("find an op", "Neg-op5")
    expect(explorer.selected).to_have_attribute("data-name", re.compile("Neg-op5$"))
    explorer.press("Fit")
    frame = explorer.root.locator(".fx-canvas").bounding_box()
    graph = explorer.root.locator(".fx-canvas > svg > g").bounding_box()
    assert frame["y"] <= graph["y"] < graph["y"] + graph["height"] <= frame["y"] + frame["height"]
    assert explorer.selected.locator(".fx-ring").bounding_box()["height"] > 10


def test_find_searches_the_whole_model_and_returns_to_the_selection(explorer):
    explorer.example("bert-layer")
    explorer.tab("Steps")
    explorer.type("find an op", "Rsqrt")
    expect(explorer.selected).to_contain_text("Rsqrt")
    explorer.type("find an op", "nn.Softmax")
    explorer.is_on("model")
    expect(explorer.selected).to_contain_text("Softmax")
    explorer.root.locator(".fx-canvas").drag_to(explorer.root.locator(".fx-brand"))
    expect(explorer.selected).not_to_be_in_viewport()
    explorer.field("find an op").press("Enter")
    expect(explorer.selected).to_be_in_viewport()

    explorer.tab("Compare")
    explorer.side.get_by_label("flags").fill("--disable_cluster_ops=Tanh --disable_expand_ops=GeLU")
    explorer.side.get_by_label("flags").press("Enter")
    explorer.root.locator(".fx-message", has_text="kernel of").filter(has_text="Tanh").get_by_role(
        "button", name="Open"
    ).first.click()
    expect(explorer.field("cluster").locator(":checked")).to_contain_text("Tanh")
    expect(explorer.selected).to_be_in_viewport()


def test_the_json_on_offer_is_the_finished_kernels(explorer):
    explorer.example("softmax")
    explorer.node("Sub-op0").click()
    explorer.tab("Fusion JSON")
    finished = fx.fuse(fx.example("softmax")).kernel_json("Sub-op0")
    assert json.loads(explorer.download("Download"))["op"] == finished["op"]
    explorer.press("as it is at this step")
    expect(explorer.details.locator(".fx-warning")).to_contain_text("is not finished")
    expect(explorer.details.locator(".fx-file")).to_contain_text("unfinished")


def test_predict_mode_hides_the_verdict_until_it_is_guessed(explorer):
    explorer.example("chain")
    explorer.field("predict").check()
    expect(explorer.story).to_contain_text("Tick the neighbours")
    expect(explorer.root.locator(".fx-tag")).to_have_text(["● visited"])
    explorer.tab("Fusion JSON")
    expect(explorer.details).to_contain_text("would give the answers away")
    explorer.node("Exp-op0").click()
    explorer.tab("Op")
    expect(explorer.details).to_contain_text("ELEMWISE")
    expect(explorer.details).not_to_contain_text(re.compile("ends in|Follow this op"))
    explorer.story.get_by_role("checkbox").check()
    explorer.press("Check")
    expect(explorer.story).to_contain_text("Right. 1 of 1")
    explorer.press("Next")
    explorer.press("Check")
    expect(explorer.story).to_contain_text("1 of 2")


def test_a_step_exports_as_svg_and_dot_and_a_table_as_csv(explorer):
    picture = ElementTree.fromstring(explorer.download("SVG"))
    drawn = ElementTree.fromstring(
        pygraphviz.AGraph(string=explorer.download("DOT")).draw(format="svg", prog="dot")
    )
    for words in ("Rsqrt", "✕ refused", "● visited", "does not merge with"):
        assert words in "".join(picture.itertext()) and words in "".join(drawn.itertext())
    explorer.press("Last")
    expect(explorer.position).to_have_text("result")
    assert len(pygraphviz.AGraph(string=explorer.download("DOT")).subgraphs()) == 4
    assert explorer.download("CSV").splitlines()[1] == '0,"composite","REDUCE",1,"ReduceSum"'
    explorer.type("limit", 2)
    explorer.download("SVG")
    assert explorer.saved == [
        "layer-norm-cluster1-step24.svg",
        "layer-norm-cluster1-step24.dot",
        "layer-norm-cluster1-result.dot",
        "layer-norm-Areas.csv",
        "layer-norm-limit_200_2-cluster1-result.svg",
    ]


def test_a_recomputed_op_is_shown_in_both_kernels(explorer):
    explorer.example("gpu-recompute")
    explorer.press("Last")
    expect(explorer.root.locator(".fx-tag.fx-copied").first).to_contain_text("also in")
