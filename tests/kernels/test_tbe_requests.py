import pytest

from explorer.graph import ExplorerError, InputError
from explorer.kernels.json_text import dumps, std_hash
from explorer.kernels.tbe import (
    LAYOUTS,
    Refusal,
    TbeGraph,
    TbeOptions,
    form_scopes,
    fusion_kernel,
    name_differences,
    op_kernel,
    refusals,
)
from explorer.kernels.tbe.registry import Registry
from explorer.kernels.tbe.shapes import device_shape
from explorer.readers.runs.loading import load
from tests.kernels.tbe_graphs import IMAGE, IMAGE_BYTES, Net, op_list, training_step, whole
from tests.recordings import DATA


def info(view, kind="build"):
    return op_kernel(view, 0, kind).request["op_info"]


def names(groups):
    return [[tensor["name"] for tensor in group] for group in groups]


def attrs(op_info):
    return {attr["name"]: attr["value"] for attr in op_info["attrs"] if attr["valid"]}


def registry(tmp_path, text):
    (tmp_path / "ops.toml").write_text(text)
    return Registry.built_in().extended(tmp_path / "ops.toml")


@pytest.mark.parametrize(
    ("shape", "format", "axes", "expected"),
    [
        ((), "DefaultFormat", "", (1,)),
        ((2, 20, 3, 5), "NHWC", "", (2, 3, 5, 20)),
        ((2, 20, 3, 5), "HWCN", "", (3, 5, 20, 2)),
        ((2, 20, 3, 5), "NC1HWC0", "", (2, 2, 3, 5, 16)),
        ((2, 3, 3, 5), "NC1HWC0_C04", "", (2, 1, 3, 5, 4)),
        ((33, 20, 3, 5), "FracZ", "", (30, 3, 16, 16)),
        ((33, 3, 3, 5), "FRACTAL_Z_C04", "", (4, 3, 16, 16)),
        ((1, 20, 3, 5), "C1HWNCoC0", "", (2, 3, 5, 1, 16, 16)),
        ((7, 20, 40), "FRACTAL_NZ", "", (7, 3, 2, 16, 16)),
        ((32,), "FRACTAL_NZ", "", (32,)),
        ((20,), "FRACTAL_NZ", "", None),
        ((20,), "NC1HWC0", "NC", (1, 2, 1, 1, 16)),
        ((4, 20), "NC1HWC0", "", (1, 1, 20, 1, 16)),
        ((4, 20), "NC1HWC0", "NC", (4, 2, 1, 1, 16)),
        ((1, 2, 3, 4, 5), "NC1HWC0", "", None),
    ],
)
def test_device_shapes(shape, format, axes, expected):
    assert device_shape(shape, format, axes) == expected


def test_a_legacy_request_in_full():
    g = Net()
    kernel = op_kernel(g.view(g.op("Abs", g.input("x", ())), layout="v0.5"), 0)
    tensor = (
        '[[{"dtype":"float32","format":"NCHW","name":"%s","ori_format":"NCHW","ori_shape":[1],'
        '"param_type":"required","shape":[1],"valid":true}]]'
    )
    text = f'{{"attrs":null,"inputs":{tensor % "x_0"},"name":"abs","outputs":{tensor % "y"}}}'
    assert (kernel.name, kernel.info_text) == (f"abs_{std_hash(text)}", text + "\n")
    assert kernel.request.keys() == {"platform", "gen_model", "impl_path", "op_info"}


def test_optional_inputs_defaults_and_sizes():
    g = Net()
    view = g.view(g.conv(g.image(), group=1))
    assert names(info(view)["inputs"]) == [
        ["x_0"],
        ["filter_0"],
        ["bias_optional_2"],
        ["offset_w_optional_2"],
    ]
    assert attrs(info(view)) == {"stride": [1, 1], "groups": 1, "offset_x": 0}
    assert op_kernel(view, 0).input_bytes == (IMAGE_BYTES, 18 * 2 * 256 * 2)


def test_inputs_are_reordered_after_naming():
    g = Net()
    view = g.view(g.conv(g.image(), "Conv2DBackpropInput"))
    assert names(info(view)["inputs"]) == [["filter_0"], ["out_backprop_0"]]


def test_a_training_batch_norm_has_no_statistics():
    g = Net()
    vectors = [g.input(f"v{n}", (20,)) for n in range(4)]
    y, *_ = g.results("BatchNorm", g.image(), *vectors, outputs=[(IMAGE, "float16")] * 3, is_training=True)
    request = info(g.view(y))
    assert request["inputs"][3:] == [[], []]
    assert request["outputs"][3] == [{"name": "reserve_space_1", "valid": False}]


def test_constant_operands_become_attributes_and_scalars_stay_inputs():
    g = Net()
    x = g.input("x", (4, 8))
    assert attrs(info(g.view(g.op("ReduceSum", x, axis=-1)))) == {"axis": [1], "keep_dims": False}
    assert attrs(info(g.view(g.op("Gather", x, g.input("i", (2,), "int32"), axis=1)))) == {"axis": 1}
    assert attrs(info(g.view(g.op("Cast", x, dtype="bool")))) == {"dst_type": 12}
    concat = info(g.view(g.op("Concat", x, x, g.constant(1, "int64"), shape=(4, 16))))
    assert names(concat["inputs"]) == [["input_values_dynamic_0", "input_values_dynamic_1"]]
    assert attrs(concat) == {"axis": 1}
    assert op_kernel(g.view(x * 2), 0).input_bytes == (128, 4)


def test_the_four_request_kinds():
    g = Net()
    y = g.op("LayerNorm", g.image(), g.input("g", (8,)), g.input("b", (8,)), name="Net/Norm-op1", epsilon=0.1)
    view = g.view(y, layout="v0.5")
    assert info(view)["inputs"][0][0]["format"] == "NC1HWC0"
    assert info(view, "prebuild") == info(view) | {"kernel_name": "Net_Norm_op1"}
    for kind in ("select-format", "check-supported"):
        x = info(view, kind)["inputs"][0][0]
        assert (x["format"], x["shape"]) == ("NCHW", list(IMAGE))
    assert attrs(info(view, "select-format")) == {}
    assert attrs(info(view, "check-supported")) == {"epsilon": 0.10000000149011612}


def test_modern_names_reach_old_registrations():
    g = Net()
    y = g.op("GeLU", g.image() + g.image("y"))
    kernel = whole(g.view(y, layout="v0.5"))
    assert [(entry["type"], entry["func_name"]) for entry in op_list(kernel)[2:]] == [
        ("Add", "add"),
        ("Gelu", "gelu"),
    ]
    assert kernel.generic == ()


def test_an_unregistered_op_is_flagged_and_keeps_its_settings():
    g = Net()
    kernel = op_kernel(g.view(g.op("Reshape", g.input("x", (4, 8)), shape=(32,))), 0)
    assert kernel.generic == ("Reshape",)
    assert attrs(kernel.request["op_info"]) == {"shape": [32]}


def test_a_file_of_registrations_adds_a_custom_op(tmp_path):
    ops = registry(tmp_path, '[ops.Leaky]\nimpl_path = "leaky.py"\nattrs = ["slope: float"]')
    g = Net()
    x = g.input("x", (4,))
    kernel = op_kernel(g.view(g.op("Leaky", x, shape=(4,), slope=0.5), registry=ops), 0)
    assert (kernel.generic, kernel.request["impl_path"]) == ((), "leaky.py")
    unset = g.view(g.op("Leaky", x, shape=(4,), name="a"), registry=ops)
    assert op_kernel(unset, 0) == refusals.MissingAttr("a", "slope")
    assert not isinstance(op_kernel(unset, 0, "check-supported"), Refusal)


@pytest.mark.parametrize(
    "text",
    [
        "[ops",
        "ops = 1",
        "[opps.A]",
        "[ops.A]\ninput = 'x'",
        "[ops.A]\ninputs = 3",
        "[ops.A]\ninputs = 'x!'",
        "[ops.A]\nfusion_type = 'CONVOLUTION'",
        "[ops.A]\nattrs = ['axis: long']",
        "[ops.A]\nattrs = ['mode: str = same']",
        "[ops.A]\ninput_order = [1, 0]",
    ],
)
def test_a_bad_file_of_registrations_is_refused(tmp_path, text):
    with pytest.raises(InputError):
        registry(tmp_path, text)


@pytest.mark.parametrize(
    "options", [{"layout": "v2"}, {"tune_mode": "rl"}, {"device_id": -1}, {"fusion_types": {"a": "ELT"}}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(ExplorerError):
        TbeOptions(**options)


def test_refusals_of_single_ops(tmp_path):
    ops = registry(tmp_path, '[ops.Zip]\ninputs = "a* b*"\n[ops.Fan]\noutputs = "a* b"')
    g = Net()
    x = g.input("x", (20,))
    cases = [
        (g.op("Mul", x, shape=(20,), name="a"), refusals.MissingInput("a", "y")),
        (g.op("Abs", x, x, outputs=[((20,), "float16")], name="b"), refusals.TooManyInputs("b", 2, 1)),
        (g.op("ReLUV2", x, shape=(20,), name="c"), refusals.MissingOutput("c", "mask")),
        (g.op("Zip", x, x, shape=(20,), name="d"), refusals.UnsizedDynamicInput("d", "a")),
        (g.op("Fan", x, shape=(20,), name="e"), refusals.DynamicOutputNotAlone("e", "a")),
        (
            g.op("Softmax", x, axis="last", shape=(20,), name="f"),
            refusals.WrongAttrType("f", "axis", "listInt", "last"),
        ),
        (g.op("Abs", g.input("n", (-1,)), name="g"), refusals.UnknownShape("g", (-1,))),
        (g.op("Cast", x, dtype="bfloat16", name="h"), refusals.UnsupportedDtype("h", "bfloat16")),
        (g.op("Abs", x, format="FRACTAL_NZ", name="i"), refusals.NoDeviceShape("i", (20,), "FRACTAL_NZ")),
        (g.op("Load", x, name="j"), refusals.NotAKernel("j")),
    ]
    for result, refusal in cases:
        assert op_kernel(g.view(result, registry=ops), 0) == refusal
        assert refusal.op in str(refusal)


def test_data_entries_come_member_by_member_with_placeholders():
    g = Net()
    kernel = whole(g.view(g.conv(g.image()) + g.image("y")))
    expected = ["x", "w1", "optional_0", "optional_1", "y", "Conv2D-op0", "Add-op0"]
    assert [entry["name"] for entry in op_list(kernel)] == expected
    assert kernel.entries == {0: ("fusion_op", "op_list", 5), 1: ("fusion_op", "op_list", 6)}
    assert (len(kernel.input_bytes), kernel.output_bytes) == (3, (IMAGE_BYTES,))


@pytest.mark.parametrize(("layout", "shape"), [("v1.3", [2, 2, 64, 16]), ("v0.5", [2, 2, 8, 8, 16])])
def test_only_the_newer_layout_reshapes_beside_a_forward_convolution(layout, shape):
    g = Net()
    kernel = whole(g.view(g.conv(g.image()) + g.image("y"), layout=layout))
    assert op_list(kernel)[4]["output_desc"][0]["shape"] == shape


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_backward_convolution_swaps_and_reshapes_inputs(layout):
    kernel = form_scopes(training_step(layout=layout)).kernel(1)
    weight, _, addend, mask = (entry["output_desc"][0] for entry in op_list(kernel)[:4])
    assert weight["format"] == {"v1.3": "FRACTAL_Z", "v0.5": "FracZ"}[layout]
    assert addend["shape"] == mask["shape"] == [2, 2, 64, 16]
    assert (mask["data_type"], kernel.input_bytes[3]) == ("bool", 8 * 2 * 2 * 8 * 8 * 2)
    assert [each["dyn_index"] for each in op_list(kernel)[5]["input_desc"]] == [0, 1]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_reused_outputs_are_listed_twice_and_mislabelled(layout):
    kernel = form_scopes(training_step(layout=layout)).kernel(3)
    outputs = op_list(kernel)[-2]["output_desc"]
    assert [each["output_index"] for each in outputs] == [0, 1, 2, 3, 3, 4, 4]
    assert [each["shape"] for each in outputs[5:]] == [[], []]
    assert kernel.output_bytes == (128, 128, 128, 128, IMAGE_BYTES)


def test_refusals_of_scopes():
    g = Net()
    x = g.image()
    assert whole(g.view(g.op("Mul", x, x, name="a"))) == refusals.InputReadTwice("a", "x")
    late = g.conv(g.op("Abs", x), "Conv2DBackpropInput", name="b")
    assert whole(g.view(late)) == refusals.TooFewToReorder("b", 1, 2)
    conv = g.conv(x, "Conv2DBackpropInput", name="c")
    assert whole(g.view(g.op("AddN", conv, conv, name="d"))) == refusals.NothingToReshape("d", "c")


def test_plumbing_is_looked_through():
    g = Net()
    view = g.view(g.op("Abs", g.op("Depend", g.op("Load", g.image()), g.image("y"))))
    assert [entry["name"] for entry in op_list(whole(view))] == ["x", "Abs-op0"]


def test_the_newer_hash_ignores_names_and_the_older_does_not():
    def name(input_name, **options):
        g = Net()
        return whole(g.view(g.chain(g.image(input_name), "Abs", "Neg"), **options)).name

    assert name("a") == name("b") == name("a", tune_mode="RL")
    assert name("a", device_id=3) == name("a").removesuffix("0") + "3"
    assert name("a", layout="v0.5") != name("b", layout="v0.5")


def test_the_hashed_text_of_a_fusion():
    g = Net()
    kernel = whole(g.view(g.op("Abs", g.image("in"), name="op")))
    fusion = {
        k: v for k, v in kernel.request["fusion_op"].items() if k not in ("fusion_op_name", "full_name")
    }
    text = dumps(fusion).replace('"name":"in",', "").replace('"name":"op",', "")
    text = text.replace('"py_module_path"', '"prebuild_outs_attrs":{"list_args":null},"py_module_path"')
    assert kernel.name == f"te_fusion_abs_{std_hash(text)}_0"


def test_only_hashed_fields_are_blamed_for_different_names():
    g = Net()
    first, second = (op_kernel(g.view(g.op("Softmax", g.image(f"x{n}"), axis=n)), 0) for n in (0, 1))
    (difference,) = name_differences(first.request, second.request)
    assert (difference.field, difference.left, difference.right) == ("op_info.attrs[0].value", [0], [1])


@pytest.mark.parametrize("case", ["bert-train.ascend-dvm", "box-loss-grad.ascend-akg"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_ops_of_a_recorded_cluster_get_a_request_or_the_one_refusal(case, layout):
    for cluster in load(DATA / "split" / f"{case}.ir.gz").graphs[0].latest.fused_nodes:
        view = TbeGraph(cluster.body, TbeOptions(layout))
        for first in range(0, len(cluster.body.ops), 3):
            ops = range(len(cluster.body.ops))[first : first + 3]
            kernel = fusion_kernel(view, ops)
            if not isinstance(kernel, refusals.InputReadTwice):
                functions = {n: op_list(kernel)[path[-1]]["func_name"] for n, path in kernel.entries.items()}
                assert functions == {n: view.node(n).registration.function for n in ops}
