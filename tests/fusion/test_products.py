"""Which matrix products DVM's splitter leaves alone, against the real one."""

import pytest

from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.fusion.split.reasons import SingleColumn, ThinProduct
from explorer.readers import load
from tests.recordings import DATA, unpacked

FLAGS = "--enable_cluster_ops=MatMul,BatchMatMul"


def refusals(release):
    model = load(unpacked(DATA / "products" / f"products.{release}.tar.xz"))
    fusion = fuse(model, Settings.of("ascend-dvm", release, FLAGS))
    assert (len(fusion.splits), fusion.real_run.misses) == (36, ())
    steps = (step for split in fusion.splits if len(split.areas) > 1 for step in split.steps)
    return [step.refusal for step in steps if isinstance(step.refusal, SingleColumn | ThinProduct)]


def test_up_to_2_8_a_single_column_stays_alone():
    assert refusals("2.8") == [SingleColumn()] * 4


@pytest.mark.parametrize("release", ["2.9", "2.10"])
def test_from_2_9_a_thin_product_does(release):
    found = refusals(release)
    assert len(found) == 11
    assert set(found) == {ThinProduct(*sizes, 16) for sizes in ((15, 15, 600), (600, 15, 15), (600, 8, 1))}
