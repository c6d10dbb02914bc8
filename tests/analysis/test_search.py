"""Edits, trials and lines to paste, and what every goal may and may not offer."""

import shlex
from dataclasses import replace

import pytest
from click.testing import CliRunner

import explorer as fx
from explorer.analysis.search.edits import (
    Admit,
    Exclude,
    SetFlag,
    SetLimit,
    SwitchPass,
    TogglePattern,
    edits_between,
)
from explorer.analysis.search.paste import command_on_run, flags_to_paste
from explorer.analysis.search.proposal import Confirmation
from explorer.analysis.search.trials import Trials
from explorer.analysis.why import boundaries, paying_fixes
from explorer.cli import main
from explorer.fusion.settings import Settings
from tests.recordings import run_folder

FAILURE = "Unsupported fused op: TensorMove"


@pytest.fixture(autouse=True)
def no_kernel_was_built(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def chain(*types, dtype="float32", size=8, **known):
    g = fx.GraphBuilder()
    value = x = g.input("x", (size, size), dtype)
    for name in types:
        value = g.op(name, value, *[x] * (name in ("Div", "MatMul")), shape=(size, size))
    return replace(g.build(value, cluster=False), **known)


@pytest.mark.parametrize(
    ("before", "edit", "after"),
    [
        ("", Admit("Div", "cluster"), "--enable_cluster_ops=Div"),
        ("--disable_cluster_ops=Exp,Neg", Admit("Exp", "cluster"), "--disable_cluster_ops=Neg"),
        ("--enable_cluster_ops_only=Exp", Admit("Neg", "cluster"), "--enable_cluster_ops_only=Exp,Neg"),
        ("", Exclude("GeLU", "expand"), "--disable_expand_ops=GeLU"),
        ("--enable_cluster_ops=Div", Exclude("Div", "cluster"), ""),
        ("--enable_cluster_ops=Exp", Exclude("Exp", "cluster"), "--disable_cluster_ops=Exp"),
        ("", SetLimit(7), "--composite_op_limit_size=7"),
        ("", TogglePattern("reshape", on=False), "--disable_fusion_pattern=reshape"),
        ("--disable_fusion_pattern=reshape", TogglePattern("reshape", on=True), ""),
        ("", SwitchPass("cluster.cse", on=False), "--disable_pass=cluster.cse"),
        ("--disable_pass=cluster.cse", SwitchPass("cluster.cse", on=True), ""),
        ("", SetFlag("enable_stitch_fusion", True), "--enable_stitch_fusion"),
    ],
)
def test_an_edit_makes_the_smallest_change_and_can_be_read_back(before, edit, after):
    old = Settings.of(flags=before)
    new = edit.applied_to(old)
    assert (new.flags.text, list(edits_between(old, new))) == (after, [edit])


def test_searches_of_one_model_share_their_trials():
    fusion = fx.fuse(chain("Exp", "Div")).fusion
    trial = Trials(fusion).under(Admit("Div", "cluster"))
    assert Trials(fusion).under(Admit("Div", "cluster")) is trial
    assert (Trials(fusion).own.cost.launches, trial.cost.launches) == (2, 1)


@pytest.mark.parametrize(
    ("target", "flags", "pasted"),
    [
        ("cpu", "", "--opt_level=2"),
        ("ascend-dvm", "--opt_level=3", "--opt_level=3"),
        ("ascend-akg", "", "--opt_level=2 --kernel_generator=AKG"),
        ("gpu", "--dump_as_text --disable_pass=build.graph_kernel_build", "--opt_level=2"),
        ("gpu", "--disable_pass=build.graph_kernel_build,a.b", "--disable_pass=a.b --opt_level=2"),
    ],
)
def test_flags_to_paste_switch_fusion_on_and_leave_out_what_served_a_recording(target, flags, pasted):
    assert flags_to_paste(Settings.of(target, flags=flags)) == pasted


@pytest.mark.parametrize("has_cache", [False, True])
def test_every_line_to_paste_has_the_level_and_the_compile_cache_is_named(has_cache):
    run = fx.fuse(chain("Exp", "Neg", "Abs", "Div", uses_compile_cache=has_cache))
    for shown in map(repr, (run.why("Abs", "Div"), fx.advise(run), fx.sweep(run).recommend(max_kernel=2))):
        (line,) = (line for line in shown.splitlines() if "export " in line)
        assert "--opt_level=2" in line and ("compile cache" in shown) == has_cache


def test_a_printed_command_opens_the_same_run():
    model = replace(fx.load(run_folder("simple.ascend.2.10")), paths=(str(run_folder("simple.ascend.2.10")),))
    fusion = fx.fuse(model, limit=3).fusion
    _, *words = shlex.split(command_on_run("why", fusion, "--json", names=("Exp",)))
    assert f'"flags": "{fusion.settings.flags.text}"' in CliRunner().invoke(main, words).stdout


def test_a_change_that_does_not_pay_is_not_called_a_fix():
    paying, futile = fx.fuse(chain("Exp", "Div")).why("Div"), fx.fuse(chain("Softmax")).why("Softmax")
    assert paying.fixes[0].pays and paying.message.help[0].text.startswith("The fix is to let Div into")
    assert not futile.fixes[0].pays and "fix" not in str(futile) and "not likely to pay" in str(futile)


def test_an_op_that_fails_is_no_fix_by_whichever_flag_it_is_admitted():
    answer = fx.fuse(chain("Exp", "TensorMove", "Neg"), "ascend-dvm").why("TensorMove")
    assert answer.fixes == () and "export" not in str(answer) and "unsupported fused op" in str(answer)
    assert len(answer.proposals) == 2 and all(each.known_to_fail for each in answer.proposals)


def test_an_op_that_is_not_known_to_build_is_a_fix_once_the_compiler_has_built_it():
    answer = fx.fuse(chain("Exp", "Div", dtype="float16")).why("Exp", "Div")
    assert answer.fixes == () and "not known to build Div" in str(answer) and "--confirm" in str(answer)
    for builds, count in ((True, 1), (False, 0), (None, 0)):
        tried = replace(answer.proposals[0], confirmed=Confirmation(True, builds))
        assert len(answer.with_proposals([tried]).fixes) == count


@pytest.mark.parametrize("flags", ["--enable_cluster_ops=TensorMove", "--fusion_ops_level=2"])
def test_a_failed_compile_comes_first_and_its_flag_is_not_kept(flags):
    model = chain("Exp", "TensorMove", "Neg", target="ascend-dvm", flags=flags, compile_failure=FAILURE)
    advice = fx.advise(model)
    assert (advice.findings[0].code, advice.flags) == ("compile-failed", "--opt_level=2")
    assert FAILURE in advice.findings[0].text
    assert "compile-failed" not in [each.code for each in fx.advise(model, flags="").findings]


def test_a_failed_compile_takes_back_a_forced_op_that_no_trial_has_seen_fail():
    model = chain("Exp", "Div", "Cos", flags="--enable_cluster_ops=Div,Cos", compile_failure="no 'Cos' here")
    assert fx.advise(model).flags == "--enable_cluster_ops=Div --opt_level=2"


def test_a_failed_compile_with_no_flag_to_blame_gets_no_plan():
    advice = fx.advise(chain("Exp", "Div", flags="", compile_failure="It crashed."))
    assert advice.flags == "" and "First make it build" in repr(advice)


def test_a_risky_op_is_not_planned():
    advice = fx.advise(chain("MatMul", "Exp", dtype="float16", size=1024), target="ascend-dvm")
    assert "MatMul" not in advice.flags and "--enable_cluster_ops=MatMul is left out" in repr(advice)


def test_large_copies_get_their_bytes_lines_and_cause():
    advice = fx.advise(chain("Exp", "TensorMove", "Neg", "TensorMove"), target="ascend-dvm")
    (copies,) = (each for each in advice.findings if each.code == "costly-op")
    assert (copies.bytes, len(copies.ops)) == (4 * 256, 2) and copies.message.sources
    assert "copies a parameter" in copies.text


def test_a_name_that_fits_several_ops_with_one_answer_gets_it():
    answer = fx.fuse(chain("Cos", "Exp", "Cos", "Cos")).why("Cos")
    assert answer.reason.code == "not-listed" and "fits 3 ops" in answer.notes[0]
    with pytest.raises(fx.ExplorerError, match="fits 2 ops"):
        fx.fuse(chain("Exp", "Neg", "Cos", "Exp")).why("Exp")


def test_the_boundaries_with_a_fix_that_pays():
    fusion = fx.fuse(chain("Exp", "Div", "Neg", "Div", "MatMul", "Abs")).fusion
    fixes = paying_fixes(fusion)
    marked = [row for row in boundaries(fusion) if (row.producer, row.consumer) in fixes]
    assert sorted((row.producer.type, row.consumer.type) for row in marked) == [
        ("Div", "Neg"),
        ("Exp", "Div"),
        ("Neg", "Div"),
    ]
    assert {fix.words for fix in fixes.values()} == {"let Div into clusters"}


def test_a_collective_is_never_forced_in():
    answer = fx.fuse(chain("Exp", "AllReduce", "Neg"), "ascend-dvm").why("AllReduce")
    assert (answer.reason.code, answer.proposals) == ("collective", ())


@pytest.mark.parametrize("flags", ["", None])
def test_an_optimizers_ops_get_one_answer_whether_or_not_they_are_expanded(flags):
    answer = fx.fuse(run_folder("encoder-adam.cpu.2.10"), flags=flags).why("AdamWeightDecay")
    assert answer.fused == (flags is None) and "fits 12 ops" in answer.notes[0]
