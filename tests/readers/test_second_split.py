"""Dynamic-shape fusion. Recorded on CPU, with the GPU's second split forced on by enable_pass."""

import re
import shutil

import pytest

from explorer.analysis.verify import verify
from explorer.analysis.why import boundaries
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.readers import load
from tests.readers.samples import OWN_DATA, clusters, text_of, write

RUN = OWN_DATA / "second-split"
LOG = RUN / "run.log.gz"
FIRST, SECOND = (next(RUN.glob(f"*stage{stage}*")) for stage in (3, 6))


def sizes(model):
    return sorted(len(node.body.ops) for node in clusters(model))


@pytest.mark.parametrize(
    ("paths", "ops", "matches"),
    [([RUN], [3, 4, 7], 9), ([SECOND, LOG], [3, 4, 7], 9), ([FIRST, LOG], [7], 5)],
)
def test_each_split_is_verified_against_its_own_part_of_the_log(paths, ops, matches):
    model = load(*paths, every_pass=True)
    result = verify(model, Settings.for_model(model))
    assert (model.target, sizes(model), result.matches) == ("cpu", ops, matches)
    assert not result.divergences and not result.unrecorded


def test_the_dump_alone_is_taken_for_a_gpus():
    model = load(SECOND)
    assert (model.target, sizes(model)) == ("gpu-dynamic", [3, 4, 7])
    assert fuse(model, Settings.for_model(model)).fidelity == "exact"


def test_a_gpus_log_gives_each_split_its_target(tmp_path):
    def on_gpu(start):
        return f"{start[0]}\n{start[1]}use py split model"

    log = write(tmp_path / "log", re.sub(r"(.*)Split process node: .*", on_gpu, text_of(LOG), count=1))
    assert [load(dump, log).target for dump in (FIRST, SECOND)] == ["gpu", "gpu-dynamic"]


def test_a_run_without_a_second_split_keeps_to_the_first(tmp_path):
    run = shutil.copytree(RUN, tmp_path / "run")
    (run / LOG.name).unlink()
    model = load(run)
    assert sizes(model) == [7]
    write(run / "0031_stage6_build_4_dyn_graph_kernel_splitter_0357.ir", text_of(SECOND))
    assert sizes(load(run)) == [3, 4, 7]


def test_kernels_of_the_first_split_are_not_blamed_on_circles():
    model = load(RUN)
    rows = boundaries(fuse(model, Settings.for_model(model)))
    assert {row.reason.code for row in rows if row.cluster is None} == {"split-earlier"}


def test_a_level_that_was_written_is_kept_since_it_may_be_the_switch():
    assert load(LOG).flags.split()[0] == "--opt_level=2"
