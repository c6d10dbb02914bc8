"""Single ops in each dtype, and random graphs, against each device's real passes."""

import pytest

from explorer.fusion.cluster.op_lists import OpList
from explorer.fusion.settings import Settings
from explorer.live.capture import capture
from explorer.readers import load
from tests.fusion.front_graphs import assert_predicted
from tests.recordings import DATA, mindspore_python, unpacked

RECORDINGS = sorted(path.name.removesuffix(".tar.xz") for path in (DATA / "differential").glob("*.tar.xz"))
MADE_BY_PASSES = {
    *("AdamApplyOneWithDecay", "AdamApplyOneWithDecayAssign", "ClipByNormNoDivSum", "TensorMove"),
    *("FusedMulAdd", "SoftmaxGradExt"),
}
"""No script can ask for these: the compiler makes them from other ops. The training steps have them."""
NOT_PROBED = {"Argmin", "ClampScalar", "FastGelu", "FastGeluGrad", "Gelu", "GroupedMatmul"}
"""Old spellings that no front end writes, the twin of Argmax, and a product of lists of tensors.

The recording of 2.5 lacks ClampScalar, which is not listed from 2.7 on.
"""


def recording(name):
    return load(unpacked(DATA / "differential" / f"{name}.tar.xz"))


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_is_predicted(name):
    assert_predicted(recording(name))


@pytest.mark.parametrize("name", [name for name in RECORDINGS if name.startswith("ops.")])
def test_every_listed_op_is_probed(name):
    model = recording(name)
    probed = {op.type for each in model.graphs for op in each.unfused.ops}
    lists = (OpList.of(name, Settings.for_model(model)).levels for name in ("expand", "cluster"))
    assert {op for levels in lists for op in levels} - probed <= MADE_BY_PASSES | NOT_PROBED


@pytest.mark.mindspore
@pytest.mark.parametrize(
    ("device", "flags", "script", "arguments"),
    [
        ("ascend", "", "op_probes.py", "float16,bfloat16 Erf Tanh Muls HSwish Div Equal ReduceMean"),
        ("gpu", "--opt_level=2", "op_probes.py", "float16 Dropout LayerNorm Softmax AdamWeightDecay"),
        ("ascend", "", "random_graphs.py", "100 2 float32 float16 bfloat16"),
        ("cpu", "--opt_level=2 --disable_pass=build.graph_kernel_build", "random_graphs.py", "102 2 float32"),
    ],
)
def test_the_real_compiler_is_predicted(device, flags, script, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = {"python": mindspore_python(), "device": device, "flags": flags, "finish": True}
    assert_predicted(capture(DATA / "recorder" / script, arguments.split(), **options).model)
