from itertools import pairwise
from xml.etree import ElementTree

import pytest

from explorer.analysis.sweep import Measurement, sweep
from explorer.drawing.chart import sweep_chart
from explorer.graph import Model
from tests.analysis.tuning import chain, run_of
from tests.recordings import split_case


def marked(svg, kind):
    return ElementTree.fromstring(svg).findall(f".//*[@class='fx-{kind}']")


@pytest.mark.parametrize("limit", [0, 1, 3, 12, 200, 10**15, -1])
def test_the_plateaus_tile_the_axis_and_each_names_its_limit(limit):
    swept = sweep(run_of(chain(12), limit=limit))
    targets = marked(sweep_chart(swept, width=600), "plateau")
    assert [int(each.get("data-limit")) for each in targets] == [each.first for each in swept.plateaus]
    spans = [(float(each.get("x")), float(each.get("x")) + float(each.get("width"))) for each in targets]
    assert all(0 < left < right <= 600 for left, right in spans)
    assert all(below[1] == pytest.approx(above[0], abs=0.02) for below, above in pairwise(spans))
    assert all(each.find("{*}title").text for each in targets)


def test_rises_and_the_dvm_cap_are_marked_only_where_they_occur():
    plain = sweep_chart(sweep(run_of(chain(12))))
    assert marked(plain, "triangle") == marked(plain, "cap") == marked(plain, "diamond") == []
    rising = sweep_chart(sweep(run_of(split_case("box-loss-grad.cpu")[0])))
    assert len(marked(rising, "triangle")) == 2  # the rise, and its key
    assert marked(sweep_chart(sweep(run_of(chain(100), "ascend-dvm", "2.3"))), "cap")


def test_measurements_are_points_and_a_failure_stays_text():
    measured = [Measurement(2, 1.5, 3.0, 0.001, 1), Measurement(900, failure="</title><script>\x1b[0m")]
    svg = sweep_chart(sweep(run_of(chain(4))).with_measurements(measured))
    assert [len(marked(svg, kind)) for kind in ("diamond", "ring", "cross")] == [6, 2, 2]  # with their keys
    assert "<script>" not in svg


def test_a_model_without_clusters_still_draws():
    assert len(marked(sweep_chart(sweep(run_of(Model.of_clusters("empty", [])))), "plateau")) == 1
