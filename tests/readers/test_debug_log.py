import json
import re
from itertools import chain, zip_longest

import pytest

from explorer.fusion.settings import Settings
from explorer.graph import InputError, RecordedMatch
from explorer.readers import load
from tests.readers.samples import clusters, contents, dump_text, log_text, structure, write
from tests.recordings import DATA, SPLIT_CASES


def paths(case):
    return DATA / "split" / f"{case}.ir.gz", DATA / "split" / f"{case}.log.gz"


def as_process(text, process):
    return re.sub(r"\(\d+,", f"({process},", text)


@pytest.mark.parametrize("case", SPLIT_CASES)
def test_a_log_gives_the_settings_and_every_match(case):
    expected = json.loads((DATA / "split" / f"{case}.json").read_text())
    model = load(*paths(case))
    # The GPU's split model was recorded in a CPU process, and the log is that of a CPU.
    assert model.target == expected["target"].replace("gpu-dynamic", "cpu")
    settings = Settings.for_model(model)
    given = Settings.of(flags=expected["flags"]).flags.given
    assert {name: settings[name] for name in given} == given
    assert (model.release, model.notes, model.recorded.keys()) == ("2.7", (), expected["graphs"].keys())
    assert sum(len(split.matches) for split in model.recorded.values()) == log_text(case).count("> matches ")


@pytest.mark.parametrize("case", ["bert-train.ascend-dvm", "box-loss-grad.cpu", "random-1-40-10.cpu"])
def test_a_log_alone_gives_the_clusters_of_the_dump(case):
    from_dump, from_log = (
        {node.name: structure(node.body) for node in clusters(load(p))} for p in paths(case)
    )
    assert from_log == from_dump


def test_a_match_has_its_areas_and_its_line(tmp_path):
    lines = log_text().splitlines()
    number = next(i for i, line in enumerate(lines) if "Run pattern reshape" in line) + 1
    lines.insert(
        number,
        lines[number - 1].split("Run pattern")[0]
        + "Area <4:output_4-output_1> matches Backward{<5:output_5>,<7:output_7-output_6>}",
    )
    first = next(iter(load(write(tmp_path / "log", "\n".join(lines))).recorded.values())).matches[0]
    assert first == RecordedMatch("reshape", (4, (4, 1)), "backward", ((5, (5,)), (7, (7, 6))), number + 1)


def test_a_cut_listing_is_refused_and_the_dump_is_asked_for():
    with pytest.raises(InputError, match="shape_ops_splitter"):
        load(paths("forces.cpu")[1])


def test_the_log_of_another_run_is_refused():
    with pytest.raises(InputError) as refusal:
        load(paths("mixed.cpu")[0], paths("gating.cpu")[1])
    assert refusal.value.file == paths("gating.cpu")[1]


def test_of_runs_appended_to_one_log_the_dumps_own_is_used(tmp_path):
    log = write(
        tmp_path / "log", as_process(log_text(), 1) + as_process(log_text("bert-layer.cpu.limit1"), 2)
    )
    assert contents(load(paths("mixed.cpu")[0], log)) == contents(load(*paths("mixed.cpu")))


def test_ranks_that_print_in_turns_are_kept_apart(tmp_path):
    ranks = [
        [f"[1,{rank}]<stderr>:{line}\n" for line in as_process(log_text(case), rank).splitlines()]
        for rank, case in enumerate(["gating.cpu", "mixed.cpu"])
    ]
    log = write(tmp_path / "log", "".join(chain.from_iterable(zip_longest(*ranks, fillvalue=""))))
    assert contents(load(log)) == contents(load(paths("gating.cpu")[1]))
    assert contents(load(log, rank=1)) == contents(load(paths("mixed.cpu")[1]))


def test_a_log_at_level_one_still_gives_the_settings(tmp_path):
    lines = [line for line in log_text("bert-layer.cpu.limit1").splitlines() if line.startswith("[INFO]")]
    model = load(paths("bert-layer.cpu.limit1")[0], write(tmp_path / "log", "\n".join(lines)))
    assert (model.target, model.flags, model.recorded) == ("cpu", "--composite_op_limit_size=1", {})


@pytest.mark.parametrize(("device", "target"), [("GPU", "gpu-dynamic"), ("CPU", "cpu"), ("", None)])
def test_with_dynamic_shape_fusion_only_a_device_line_tells_the_target(device, target, tmp_path):
    text = log_text().replace('"enable_dynamic_shape_fusion":false', '"enable_dynamic_shape_fusion":true')
    assert load(write(tmp_path / "log", f"{text}device name:{device}\n")).target == target


def test_a_gpu_log_has_no_listings_and_no_matches(tmp_path):
    kept = [line for line in log_text().splitlines() if re.search("all flags|Split|Litegraph", line)]
    log = write(tmp_path / "log", re.sub("Litegraph.*", "use py split model", "\n".join(kept)))
    model = load(write(tmp_path / "dump", dump_text()), log)
    assert (model.target, model.recorded) == ("gpu", {})
    with pytest.raises(InputError, match="shape_ops_splitter"):
        load(log)
