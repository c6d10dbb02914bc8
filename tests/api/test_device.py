"""The four device stages, through the public API."""

import hashlib
import json

import pytest

import explorer as fx
from explorer.fusion.parallel.parallel_fusion import why_off
from explorer.fusion.parallel.reasons import InNoGroup, WindowFull
from explorer.fusion.settings import Settings
from explorer.graph import Op
from explorer.graph.naming import labeller, op_named
from explorer.widgets.views.parallel import switched_on


def run_of(name):
    return fx.fuse(fx.example(name))


def chain(*op_types, name="x"):
    g = fx.GraphBuilder()
    value = g.input(name, (8, 8))
    for op_type in op_types:
        value = g.op(op_type, value, shape=(8, 8))
    return g.build(value, cluster=False)


@pytest.fixture(autouse=True)
def no_tune_dump(monkeypatch):
    monkeypatch.delenv("ENABLE_TUNE_DUMP", raising=False)


@pytest.fixture(scope="module")
def layers():
    return run_of("kernel-build").tbe()


def outcomes(build):
    return build.table["outcome"].tolist()


def test_max_num_for_fuse_bounds_a_launch():
    run = run_of("parallel-heads")
    assert run.parallel().table["launch"].value_counts().to_dict() == {1: 4}
    pairs = run.parallel(2)
    assert pairs.table["launch"].value_counts().to_dict() == {1: 2, 2: 2}
    assert next(step.window for step in pairs.decisions if step.window).stop == WindowFull(2)
    assert pairs.left_out["1.2"] == InNoGroup()
    assert pairs.steps["step"].tolist() == list(range(1, len(pairs.decisions) + 1))
    assert len(pairs.json(2)["parallel_fusion"]["sub_graph"]) == 2


@pytest.mark.parametrize(
    ("target", "flags", "wanted"),
    [
        ("cpu", "", {"target": "gpu", "flags": "--enable_parallel_fusion"}),
        ("cpu", "--opt_level=3", {"target": "gpu", "flags": "--opt_level=3"}),
        ("ascend-akg", "--opt_level=0", {"target": "ascend-akg", "flags": "--enable_parallel_fusion"}),
        (
            "gpu",
            "--opt_level=3 --disable_pass=5.2,1.1",
            {"target": "gpu", "flags": "--opt_level=3 --disable_pass=1.1"},
        ),
    ],
)
def test_the_offered_settings_switch_parallel_fusion_on_and_keep_the_rest(target, flags, wanted):
    settings = Settings.of(target, flags=flags)
    assert why_off(settings) is not None
    assert switched_on(settings) == wanted
    assert why_off(settings.changed(**wanted)) is None


def test_selection_works_on_the_ops_before_expansion():
    selection = run_of("kernel-selection").selection()
    table = selection.table.set_index("op")
    assert table["kernel"][["ReLU-op0", "Sub-op0", "Sqrt-op0"]].tolist() == ["native", "AKG", "none"]
    assert (
        table["error"].notna().tolist()
        == table["fix"].notna().tolist()
        == (table["kernel"] == "none").tolist()
    )
    tried = selection.supported_types("Sub")
    assert tried["registry"][tried["verdict"] == "selected"].tolist() == ["AKG"]
    assert selection.parameters.set_index("parameter")["set by"]["weight"] == "MatMul-op0"


def test_scopes_show_the_reassignment_and_the_drop():
    tbe = run_of("buffer-fusion").tbe()
    *_, later, drop = tbe.decisions
    assert [(reassignment.name, reassignment.scope) for reassignment in later.reassignments] == [
        ("ReLU-op0", 2)
    ]
    assert drop.circle.names == ("MatMul-op0", "ReduceMax-op0", "Sub-op0")
    assert list(tbe.scopes) == tbe.table["scope"].tolist() == [1, 2, 4, 5]
    assert tbe.kernel(tbe.scopes[4]).name == tbe.kernel(4).name == tbe.json(4)["fusion_op"]["fusion_op_name"]


def test_registrations_and_fusion_types_change_the_scopes(tmp_path):
    run = fx.fuse(chain("Exp", "Swish"))
    file = tmp_path / "ops.toml"
    file.write_text('[ops.Swish]\nfusion_type = "ELEMWISE"\n')
    assert run.tbe().scopes == {}
    assert run.tbe().kernel("Swish").generic == ("Swish",)
    assert run.tbe(registrations=file).kernel(1).generic == ()
    assert run.tbe(fusion_types={"swish": "ELEMWISE"}).scopes == {1: ["Exp-op0", "Swish-op0"]}


def test_the_largest_graph_is_taken_unless_one_is_named():
    run = fx.fuse(
        fx.Model("two", (*chain("Exp", "Sqrt").graphs, *chain("Abs", "Log", "Tanh", name="y").graphs))
    )
    assert len(run.tbe().scopes[1]) == 3
    assert run.tbe(graph=1).scopes == {1: ["Exp-op0", "Sqrt-op0"]}
    assert len(run.selection().table) == 5


def test_a_second_build_hits_the_cache_and_leaves_the_first_as_it_was(layers):
    first = layers.build(fail=3)
    assert outcomes(first) == ["compiled", "duplicate", "failed", "refused"]
    assert first.single_ops["scope"].tolist() == [3, 3, 4, 4]
    assert (
        outcomes(first.again()) == outcomes(first.again()) == ["cache-hit", "cache-hit", "failed", "refused"]
    )
    assert outcomes(layers.build())[0] == "compiled"


@pytest.mark.parametrize(
    ("tune_dump", "outcome"), [(None, "compiled"), (True, "compiled"), (False, "cache-hit")]
)
def test_tuning_passes_the_cache_by(layers, tune_dump, outcome):
    assert outcomes(layers.build(tune_mode="RL", tune_dump=tune_dump).again())[0] == outcome


def test_a_compiler_of_your_own_sees_the_names_of_its_device(layers):
    build = layers.build(lambda kernel: not kernel.name.endswith("_3"), device_id=3)
    assert outcomes(build) == ["failed", "duplicate", "failed", "refused"]
    assert not build.decisions[0].outcome.is_simulated


def test_a_name_that_fails_nothing_is_noted(layers):
    assert layers.build(fail="*tanh*").notes == []
    assert len(layers.build(fail="*tahn*").notes) == 1


def test_a_real_folder_starts_the_cache_and_is_only_read(layers, tmp_path):
    built, lost = layers.kernel(1), layers.kernel(3)
    for kernel in (built, lost):
        (tmp_path / f"{kernel.name}.info").write_text(kernel.info_text)
    (tmp_path / f"{built.name}.o").write_bytes(b"code")
    (tmp_path / f"{built.name}.json").write_text(json.dumps({"sha256": hashlib.sha256(b"code").hexdigest()}))
    build = layers.build(kernel_meta=tmp_path)
    assert outcomes(build) == ["cache-hit", "cache-hit", "compiled", "refused"]
    assert build.kernel_meta["state"].tolist() == ["loads", "no-result"]
    assert len(list(tmp_path.iterdir())) == 4


def test_differences_are_those_that_change_the_name(layers):
    assert layers.differences(1, 2).empty
    assert ['"relu"', '"tanh"'] in layers.differences(1, 3)[["first", "second"]].to_numpy().tolist()


@pytest.mark.parametrize(
    "request_",
    [
        lambda run: run.parallel(0),
        lambda run: run.parallel().json(1),
        lambda run: run.selection("7"),
        lambda run: run.selection().supported_types("Conv2D"),
        lambda run: run.tbe("v2"),
        lambda run: run.tbe(graph=0),
        lambda run: run.tbe(fusion_types={"Nothing": "OPAQUE"}),
        lambda run: run.tbe(fusion_types={"Tanh": "FAST"}),
        lambda run: run.tbe(registrations="missing.toml"),
        lambda run: run.tbe().json(4),
        lambda run: run.tbe().json(9),
        lambda run: run.tbe().json([]),
        lambda run: run.tbe().json([1]),
        lambda run: run.tbe().json(1, "prebuild"),
        lambda run: run.tbe().json("Tanh", "compile"),
        lambda run: run.tbe().build(fail=9),
        lambda run: run.tbe().build(print, fail=1),
        lambda run: run.tbe().build("te_*"),
        lambda run: run.tbe().build(tune_mode="FAST"),
        lambda run: run.tbe().build(tune_dump="yes"),
    ],
)
def test_a_bad_request_is_an_error_for_the_user(request_):
    run = run_of("kernel-build")
    with pytest.raises(fx.ExplorerError):
        request_(run)


def test_names_stay_text_in_a_notebook():
    run = fx.fuse(chain("Exp", "<img>"))
    tbe = run.tbe(fusion_types={"<img>": "ELEMWISE"})
    for result in (run.selection(), tbe, tbe.build()):
        assert "&lt;img&gt;" in result._repr_html_()
        assert "<img" not in result._repr_html_()


def test_a_short_label_finds_its_op():
    ops = [Op(name, "Add", (), ()) for name in ("net/a/Add-op0", "net/b/Add-op0", "net/b/Add-op1", "Add-op0")]
    label = labeller(ops)
    labels = {op: label(op) for op in ops}
    assert list(labels.values()) == ["a/Add-op0", "b/Add-op0", "Add-op1", "Add-op0"]
    assert [op_named(ops, label) for label in labels.values()] == ops
