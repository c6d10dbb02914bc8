import itertools

import pytest

from explorer.examples import find_example
from explorer.graph import ExplorerError, GraphBuilder
from explorer.kernels.selection import reasons, select_kernels
from explorer.kernels.selection.casts import Cast
from explorer.kernels.selection.matching import Request
from explorer.kernels.selection.registries import Row
from explorer.readers import load
from tests.recordings import DATA

F16, F32, I32 = "float16", "float32", "int32"


def select(op_type, inputs, outputs, capability=7):
    g = GraphBuilder()
    operands = [g.input(f"x{slot}", (4,), dtype) for slot, dtype in enumerate(inputs)]
    results = g.results(op_type, *operands, outputs=[((4,), dtype) for dtype in outputs])
    (selection,) = select_kernels(g.build(*results), capability).ops
    return selection


def test_the_first_matching_native_row_wins():
    selection = select("Add", [F16, F16], [F16])
    assert selection.request == Request("TensorAdd", (F16, F16), (F16,))
    assert [attempt.mismatch for attempt in selection.attempts] == [
        reasons.DtypeDiffers("input", 0, F16, F32),
        None,
    ]
    assert selection.row == Row("native", (F16, F16), (F16,))


def test_akg_is_tried_after_every_native_row():
    selection = select("Sub", [I32, I32], [I32])
    assert (selection.kind, len(selection.attempts)) == ("AKG", 5)


@pytest.mark.parametrize(
    ("op_type", "inputs", "output", "text"),
    [
        (
            "ReLU",
            [I32],
            I32,
            "in[float32], out[float32]; in[float16], out[float16]; , but get in [int32 ] out [int32 ]",
        ),
        (
            "Equal",
            [I32, I32],
            "bool",
            "in[float16float16], out[]; in[float32float32], out[]; , but get in [int32 int32 ] out [bool ]",
        ),
        (
            "AllReduce",
            [I32, I32],
            I32,
            "in[float32 float32], out[float32]; in[float16 float16], out[float16]; , "
            "but get in [int32 int32 ] out [int32 ]",
        ),
    ],
)
def test_the_error_text_is_mindspores(op_type, inputs, output, text):
    assert select(op_type, inputs, [output]).failure.error_text == (
        f"Select GPU kernel op[{op_type}] fail! Incompatible data type!\nThe supported data types are {text}"
    )


def test_an_unregistered_op():
    selection = select("Erf", [F32], [F32])
    assert (selection.kind, selection.failure, selection.fix) == ("none", reasons.Unregistered("Erf"), None)
    assert selection.failure.error_text == "Unsupported op [Erf]"


def test_a_wrong_count_is_fatal_only_for_native_rows():
    native, akg = select("Sub", [I32] * 3, [I32]), select("Equal", [F32] * 3, ["bool"])
    assert native.failure == reasons.WrongCount("Sub", reasons.CountDiffers("input", 3, 2))
    assert native.failure.error_text == "op[Sub] Input size is mismatching!"
    assert akg.failure == reasons.NoMatchingRow("Equal", (F32,) * 3, ("bool",))


def test_rows_that_repeat_or_take_anything():
    assert select("AddN", [I32] * 5, [I32]).kind == "native"
    assert select("AddN", [I32, F32], [I32]).kind == "none"
    assert select("FakeQuantPerLayer", [F16, I32], ["bool"], capability=5).kind == "native"


def test_float16_inputs_of_native_rows_need_a_recent_gpu():
    assert select("Exp", [F16], [F16], capability=7).warning is None
    assert select("Exp", [F16], [F16], capability=6).warning == reasons.SlowHalf(6)
    assert select("Exp", [F16], [F16], capability=5).failure == reasons.NoHalf("Exp", 5)
    assert select("ReLU6", [F16], [F16], capability=5).kind == "AKG"
    with pytest.raises(ExplorerError):
        select("Exp", [F16], [F16], capability="7.5")


def test_axes_and_shapes_are_not_inputs_but_scalars_are():
    g = GraphBuilder()
    x, index = g.input("x", (4, 8)), g.input("index", (2,), I32)
    total = g.op("ReduceSum", g.op("Gather", g.op("Reshape", x * 2, shape=(8, 4)), index, axis=0), axis=1)
    on, off, depth, axis = g.constant(1), g.constant(0), g.constant(3, "int64"), g.constant(-1, "int64")
    hot = g.op("OneHot", index, depth, on, off, axis, shape=(2, 3), dtype=F32)
    selection = select_kernels(g.build(total, hot))
    assert [len(each.request.inputs) for each in selection.ops] == [2, 1, 2, 1, 3]
    assert not selection.failures


def test_a_real_dump_has_no_miscounted_op():
    selection = select_kernels(load(DATA / "full-run" / "bert-layer"))
    assert {type(each.failure) for each in selection.failures} <= {reasons.Unregistered}
    assert len(selection.failures) < len(selection.ops) / 2


def test_the_suggested_cast_is_the_least_lossy():
    assert select("Add", [F16, F32], [F32]).fix.casts == (Cast("input", 0, F16, F32, True),)
    assert select("ReLU", [I32], [I32]).fix.casts == (
        Cast("input", 0, I32, F32, True),
        Cast("output", 0, F32, I32, False),
    )
    assert select("Cast", ["bool"], [F16]).fix.casts == (Cast("output", 0, F32, F16, True),)
    assert select("Cast", [F32], [I32]).fix is None
    assert select("LogicalNot", [F32], [F32]).fix is None


@pytest.mark.parametrize("op_type", ["Sub", "Equal", "Gather", "AddN", "Greater"])
@pytest.mark.parametrize("capability", [5, 7])
def test_every_suggestion_selects(op_type, capability):
    checked = 0
    for dtypes in itertools.product([F16, F32, I32, "int64", "bool"], repeat=3):
        sides = {"input": list(dtypes[:2]), "output": list(dtypes[2:])}
        if fix := select(op_type, *sides.values(), capability).fix:
            for cast in fix.casts:
                sides[cast.side][cast.slot] = cast.target if cast.side == "input" else cast.source
                assert (select("Cast", [cast.source], [cast.target]).kind == "AKG") == cast.has_kernel
            assert select(op_type, *sides.values(), capability).row == fix.row
            checked += 1
    assert checked


def test_who_decides_a_parameters_device_info():
    g = GraphBuilder()
    x = g.input("x", (4,))
    kept, updated, unread = (g.input(name, (4,), weight=True) for name in ("kept", "updated", "unread"))
    y = (x * g.op("Load", kept, shape=(4,)) + updated - kept) / x
    step = g.op("ApplyMomentum", updated, y, y, y, y, shape=(4,))
    info = select_kernels(g.build(step, g.op("Erf", unread, shape=(4,)))).parameters
    assert {t.name: (i.dtype, i.decided_by and i.decided_by.type, i.rule) for t, i in info.items()} == {
        "x": (F32, "RealDiv", "last reader"),
        "kept": (F32, "Mul", "first reader"),
        "updated": (F32, "ApplyMomentum", "ApplyMomentum"),
        "unread": (None, None, "unread"),
    }


def test_the_example_shows_every_outcome():
    selection = select_kernels(find_example("kernel-selection").model())
    assert {each.kind for each in selection.ops} == {"native", "AKG", "none"}
    assert all(str(each).startswith(each.op.name) for each in selection.ops)
