import pytest

from explorer.analysis.verify import verify
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.fusion.split.cpp.engine import CppSplitter
from explorer.readers import load
from tests.recordings import DATA, SPLIT_CASES, split_case


def recorded(areas):
    return [(area["mode"], [int(op.removeprefix("output_")) for op in area["ops"]]) for area in areas]


def test_there_are_48_recordings():
    assert len(SPLIT_CASES) == 48


@pytest.mark.parametrize("case", SPLIT_CASES)
def test_a_dump_alone_gives_the_compilers_areas_and_modes(case):
    model, settings, expected = split_case(case)
    fusion = fuse(model, settings)
    assert fusion.fidelity == "exact"
    assert {
        split.name: sorted((area.mode, sorted(area.ops)) for area in split.areas) for split in fusion.splits
    } == {
        name: sorted((mode, sorted(ops)) for mode, ops in recorded(areas)) for name, areas in expected.items()
    }


@pytest.mark.parametrize("case", SPLIT_CASES)
def test_with_its_log_every_match_and_the_order_of_areas_and_ops_agree(case):
    _, told, expected = split_case(case)
    model = load(DATA / "split" / f"{case}.ir.gz", DATA / "split" / f"{case}.log.gz")
    settings = Settings.for_model(model, told.target.name)
    result = verify(model, settings)
    assert (result.clusters, result.divergences) == (len(expected), ())
    assert result.matches > 0
    for node in model.graphs[0].clustered.fused_nodes:
        split = CppSplitter(node.body, settings).record(node.name, model.recorded[node.name].matches)
        assert [(area.mode, list(area.ops)) for area in split.areas] == recorded(expected[node.name])


@pytest.mark.parametrize("network", ["bert-layer", "box-loss"])
def test_a_whole_working_directory_verifies(network):
    model = load(DATA / "full-run" / network)
    result = verify(model, Settings.for_model(model))
    assert (result.divergences, result.unrecorded) == ((), ())
    assert result.matches > 20
