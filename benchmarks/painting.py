"""Painting a step of a 1,000-op cluster in Chromium, against laying its graph out again."""

import statistics
import tempfile
from pathlib import Path

from benchmarks.splitter import best_of, forces_long
from explorer.drawing.layout import lay_out
from explorer.drawing.render import render
from explorer.drawing.sketch import sketch_cluster
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.graph import Model
from explorer.widgets.report import report_html
from tests.browser.harness import Explorer, chromium, watched_page

OPS, STEPS = 1000, 60

# From the click until the frame that shows the new step has been drawn.
TIME_A_STEP = """async () => {
    const [label, panel] = [".fx-position", ".fx-columns"].map((each) => document.querySelector(each));
    const frame = () => new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
    await frame();
    const [before, start] = [label.textContent, performance.now()];
    document.querySelector('[aria-label^="Next"]').click();
    do await frame(); while (label.textContent === before || panel.hasAttribute("aria-busy"));
    return (performance.now() - start) / 1000;
}"""


def main() -> None:
    graph = forces_long().subgraph(range(OPS), "cluster")
    fusion = fuse(Model.of_graph(graph, cluster=True), Settings.of("cpu"))
    sketch = sketch_cluster(graph, fusion.splits[0].broadcast_edges)
    layout = best_of(3, lambda: (render.cache_clear(), lay_out(sketch)))
    print(f"laying out {OPS:,} ops, without drawing them: {layout * 1000:.0f} ms")
    with tempfile.TemporaryDirectory() as folder, chromium() as browser, watched_page(browser) as page:
        report = Path(folder) / "report.html"
        report.write_bytes(report_html(fusion))
        page.goto(report.as_uri())
        explorer = Explorer(page)
        explorer.tab("Steps")
        explorer.field("show").select_option(label="merges")
        explorer.press("fwd_width")
        for view in ("following the step", "zoomed out"):
            if view == "zoomed out":
                explorer.press("Fit")
            step = statistics.median(page.evaluate(TIME_A_STEP) for _ in range(STEPS))
            ratio = f"{layout / step:.0f} times as fast (target: at least 10)"
            print(f"a step, {view}: {step * 1000:.0f} ms, {ratio}")


if __name__ == "__main__":
    main()
