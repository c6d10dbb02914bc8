import pytest

from explorer.fusion import flag_check as found
from explorer.fusion.flag_check import check_flags
from explorer.fusion.flags import RepeatedFlag, UnknownFlag
from explorer.fusion.settings import Settings
from tests.fusion.front_graphs import start


def check(flags, target="cpu", model=None):
    findings = check_flags(Settings.of(target, flags=flags), model)
    assert all(map(str, findings))
    return list(findings)


def test_sound_flags_raise_nothing():
    flags = "--enable_expand_ops=Softmax --enable_cluster_ops=Div --disable_pass=2.4"
    assert check(f"{flags} --composite_op_limit_size=50", "gpu") == []
    assert check(f"{flags} --disable_fusion_pattern=reduce") == []


def test_the_parsers_problems_come_first():
    assert check("--opt_levl=1 --opt_level=2 --opt_level=3") == [
        UnknownFlag("opt_levl", "2.7"),
        RepeatedFlag("--opt_level=3"),
    ]


@pytest.mark.parametrize(
    ("written", "meant"),
    [("Reduce_Max", "ReduceMax"), ("UnSortedSegmentSum", "UnsortedSegmentSum"), ("qqqq", None)],
)
def test_op_names_that_match_nothing(written, meant):
    assert check(f"--enable_cluster_ops={written}") == [found.UnknownOp("enable_cluster_ops", written, meant)]


def test_the_models_own_op_types_are_known():
    g, x = start()
    assert check("--enable_cluster_ops=MyOp", model=g.build(g.op("MyOp", x, shape=(1,)))) == []


@pytest.mark.parametrize(
    ("flags", "flag"),
    [
        ("--enable_expand_ops=Cos", "enable_expand_ops"),
        ("--disable_cluster_ops=Cos", "disable_cluster_ops"),
        ("--enable_cluster_ops=Cos --disable_cluster_ops=Cos", "enable_cluster_ops"),
    ],
)
def test_real_op_names_that_change_nothing(flags, flag):
    assert [(type(each), each.flag, each.name) for each in check(flags)] == [(found.IdleName, flag, "Cos")]


def test_pattern_names_that_match_nothing():
    [finding] = check("--disable_fusion_pattern=reshap_e")
    assert finding == found.UnknownPattern("disable_fusion_pattern", "reshap_e", "reshape")


@pytest.mark.parametrize(
    ("flag", "idle_on", "works_on"),
    [("disable_fusion_pattern=reshape", "gpu", "cpu"), ("enable_parallel_fusion", "cpu", "gpu")],
)
def test_flags_of_other_targets(flag, idle_on, works_on):
    assert check(f"--{flag}", idle_on) == [found.WrongTarget(flag.partition("=")[0], idle_on)]
    assert check(f"--{flag}", works_on) == []


def test_an_only_list_overrides_the_others():
    assert check("--enable_cluster_ops_only=Add --disable_cluster_ops=Mul") == [
        found.Overridden("disable_cluster_ops", "enable_cluster_ops_only")
    ]


@pytest.mark.parametrize("flag", ["path=flags.json", "repository_path=tuned", "disable_pass=preprocess.cse1"])
def test_valid_flags_that_are_not_modelled(flag):
    assert [(type(each), each.flag) for each in check(f"--{flag}", "gpu")] == [
        (found.NotModelled, flag.partition("=")[0])
    ]
