"""The list of passes, the steps that they record, and the releases' data."""

import pickle
import re

import pytest

from explorer.fusion.decisions import Step
from explorer.fusion.passes import PHASES, schedule
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.fusion.targets import RELEASES
from explorer.graph.data import table
from explorer.readers import load
from tests.fusion.front_graphs import start, without_later_dumps
from tests.recordings import run_folder


def running(**settings):
    return {each.name for each in schedule(Settings.of(**settings)) if each.is_on}


@pytest.mark.parametrize("release", RELEASES)
def test_every_pass_has_mindspores_name_and_says_what_it_does(release):
    for each in schedule(Settings.of(release=release)):
        assert each.name.endswith(f".{each.definition.run.__name__}")
        assert each.definition.phase in PHASES
        assert each.definition.summary.endswith(".")


@pytest.mark.parametrize("run", ["mlp.cpu.2.10", "mlp.gpu.2.10", "mlp-parallel.gpu.2.10"])
def test_passes_have_the_numbers_and_switches_that_the_compiler_logs(run):
    log = (run_folder(run) / "run.log").read_text()
    found = re.findall(r"pass stage(\d)_([a-z0-9]+)_(\d+)_(\w+) is (en|dis)abled", log)
    logged = {(f"{group}.{name}", f"{stage}.{place}", on == "en") for stage, group, place, name, on in found}
    ours = schedule(Settings.for_model(load(run_folder(run))))
    assert {(each.name, each.number, each.is_on) for each in ours} <= logged


def test_a_pass_is_switched_by_name_or_by_its_number_in_that_release():
    assert running() - running(flags="--disable_pass=highlevelopt1.reorder_ops") == {
        "highlevelopt1.reorder_ops"
    }
    assert "highlevelopt1.reorder_ops" not in running(release="2.10", flags="--disable_pass=2.0")
    assert "highlevelopt1.reorder_ops" in running(release="2.7", flags="--disable_pass=2.0")
    assert "highlevelopt1.reorder_ops" in running(flags="--opt_level=1 --enable_pass=2.1")
    assert running(flags="--opt_level=0 --enable_pass=2.1") == set()


def test_all_phases_record_steps_of_one_kind():
    model = without_later_dumps(load(run_folder("mlp-parallel.gpu.2.10")))
    [passes] = fuse(model, Settings.for_model(model)).passes
    steps = [(run.scheduled.definition.phase, step) for run in passes for step in run.record.steps]
    assert {phase for phase, _ in steps} >= {"expand", "cluster", "simplify", "split", "parallel"}
    assert all(type(step) is Step and step.ops and str(step.decision) for _, step in steps)


def test_a_rewrite_names_the_op_before_and_after():
    g, x = start()
    [passes] = fuse(g.build(g.op("Pow", x, 2), cluster=False), Settings.of()).passes
    [step] = next(run.record.steps for run in passes if run.scheduled.name.endswith("arithmetic_simplify"))
    assert [op.type for op in (*step.ops, *step.made)] == ["Pow", "Mul"]


@pytest.mark.parametrize("release", RELEASES.values(), ids=RELEASES)
def test_a_release_only_uses_switches_and_identities_that_exist(release):
    assert release.data["switches"].keys() == next(iter(RELEASES.values())).data["switches"].keys()
    named = {name for group in release.data["identities"] for name in group["names"].split()}
    assert named - {"-"} <= table("fusion/simplify/identities").keys()
    assert pickle.loads(pickle.dumps(release)) is release


def test_a_run_lists_its_passes_in_the_order_of_the_release():
    g, x = start()
    [passes] = fuse(g.build(-g.op("Exp", x), cluster=False), Settings.of("gpu-dynamic")).passes
    numbers = [tuple(map(int, run.scheduled.number.split("."))) for run in passes]
    assert numbers == sorted(numbers)
    assert numbers[-1] == (6, 2)


@pytest.mark.parametrize("exponent", [-1, 2])
def test_a_power_of_two_constants_is_neither_folded_nor_rewritten(exponent):
    """As MindSpore 2.7.1 and 2.10 leave it."""
    g, x = start()
    power = g.op("Pow", g.constant(3.14), g.constant(exponent))
    fusion = fuse(g.build(g.op("Exp", power * x), cluster=False), Settings.of("ascend-dvm"))
    assert [op.type for kernel in fusion.kernels for op in kernel.body.ops] == ["Pow", "Mul", "Exp"]
