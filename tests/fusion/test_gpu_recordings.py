import gzip
import json

import pytest

from explorer.fusion.settings import Settings
from explorer.fusion.split.gpu.engine import split_on_gpu
from explorer.readers.kernel_json.composite import read_composite
from tests.recordings import DATA

CASES = [
    json.loads(line) for line in gzip.decompress((DATA / "gpu-split.jsonl.gz").read_bytes()).splitlines()
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["composite"]["op"])
def test_areas_and_modes_are_mindspores(case):
    graph = read_composite(case["composite"]).body
    split = split_on_gpu("case", graph, Settings.of("gpu", flags=case["flags"]))
    assert [{"mode": area.mode, "ops": sorted(set(area.ops))} for area in split.areas] == case["areas"]
    assert tuple(split.before(len(split.steps)).areas.values()) == split.areas
