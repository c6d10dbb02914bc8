import pytest

import explorer as fx
from explorer.fusion.flags import BadValue, Flags, RepeatedFlag, UnknownFlag, with_flag
from explorer.fusion.settings import NO_LIMIT, Settings, flags_from_values
from explorer.fusion.targets import RELEASES


@pytest.mark.parametrize(
    ("text", "given"),
    [
        ("--dump_as_text  --opt_level=+1", {"dump_as_text": True, "opt_level": 1}),
        ("--dump_as_text=off", {"dump_as_text": False}),
        ("--enable_cluster_ops=A,,B,", {"enable_cluster_ops": ("A", "B")}),
        ("--composite_op_limit_size=-", {"composite_op_limit_size": 0}),
        ("--composite_op_limit_size=" + "9" * 5000, {"composite_op_limit_size": 2**63 - 1}),
    ],
)
def test_valid_flags(text, given):
    flags = Flags.parse(text, RELEASES["2.7"])
    assert (flags.given, flags.problems) == (given, ())


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("--opt_level=5x", BadValue("opt_level", "5x")),
        ("--opt_level=0x10", BadValue("opt_level", "0x10")),
        ("--opt_level", BadValue("opt_level", "")),
        ("--dump_as_text=TRUE", BadValue("dump_as_text", "TRUE")),
        ("--enable_pass=,", BadValue("enable_pass", ",")),
        ("--limit=5", UnknownFlag("limit", "2.3")),
        ("--disable_fusion_pattern=x", UnknownFlag("disable_fusion_pattern", "2.3")),
    ],
)
def test_a_fault_is_noted_and_leaves_the_default(text, problem):
    flags = Flags.parse(text, RELEASES["2.3"])
    assert (flags.given, flags.problems) == ({}, (problem,))


@pytest.mark.parametrize("text", ["opt_level=1", "--opt_level=", "--a=b=c", "-- opt_level=1", "--a=1\t--b=2"])
def test_invalid_tokens(text):
    flags = Flags.parse(text, RELEASES["2.7"])
    assert (flags.given, [problem.code for problem in flags.problems]) == ({}, ["invalid-flag"])


def test_the_first_of_a_repeat_wins():
    flags = Flags.parse("--opt_level=1 --opt_level=3", RELEASES["2.7"])
    assert (flags.given, flags.problems) == ({"opt_level": 1}, (RepeatedFlag("--opt_level=3"),))


def test_setting_a_flag_keeps_its_place_and_drops_its_repeats():
    assert with_flag("--a=1 --b --a=2", "a", ("x", "y")) == "--a=x,y --b"
    assert with_flag("--a=1 --b", "a", None) == "--b"
    assert with_flag("--ab=1", "a", False) == "--ab=1 --a=false"


def test_defaults_follow_the_target_and_the_level():
    assert Settings.of("cpu")["fusion_ops_level"] == 1
    assert Settings.of("ascend-dvm")["fusion_ops_level"] == 0
    assert Settings.of(flags="--opt_level=-1")["enable_parallel_fusion"] is True
    assert Settings.of(flags="--opt_level=1")["enable_recompute_fusion"] is False
    assert Settings.of(flags="--enable_dynamic_shape_fusion")["kernel_generator"] == "AKG_V2"
    assert Settings.of("ascend-dvm", flags="--kernel_generator=AKG").target.name == "ascend-akg"
    assert Settings.of(flags="--composite_op_limit_size=-1").limit == NO_LIMIT


def test_the_caller_wins_over_the_input_and_the_limit_over_the_flags():
    model = fx.example("dvm-budget")
    told = Settings.for_model(model)
    assert (told.target.name, told.release.name, told.limit, told.assumed) == ("ascend-dvm", "2.3", 6, ())
    asked = Settings.for_model(model, "cpu", "2.10", "--composite_op_limit_size=9 --dump_as_text", 7)
    assert (asked.target.name, asked.flags.text) == ("cpu", "--composite_op_limit_size=7 --dump_as_text")


def test_logged_values_give_back_the_shortest_string():
    text = "--opt_level=3 --composite_op_limit_size=50 --enable_cluster_ops=MatMul,Tile"
    assert flags_from_values(Settings.of("ascend-akg", flags=text).values, "ascend-akg") == text
