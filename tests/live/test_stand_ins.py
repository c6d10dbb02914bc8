import json
import os
import shutil
import subprocess
import sys

import pytest

import explorer as fx
from explorer.live.installation import Installation
from explorer.live.stand_ins import stand_in_environment
from tests.recordings import mindspore_python

SCRIPT = """
import os
os.environ["MS_DEV_GRAPH_KERNEL_FLAGS"] = "--opt_level=2"
import numpy as np
import mindspore as ms
from mindspore import nn, ops

ms.set_context(mode=ms.GRAPH_MODE, device_target="CPU", jit_config={"jit_level": "O1"})
assert ms.get_context("device_target") != "CPU"

class Loss(nn.Cell):
    def __init__(self):
        super().__init__()
        self.weight = ms.Parameter(np.ones((4, 4), np.float32), name="weight")
        self.mask = ops.tril(ops.ones((4, 4)))
        assert self.mask.asnumpy().sum() == 10

    def construct(self, x):
        return ops.exp(x * self.weight + self.mask).sum()

loss, x = Loss(), ms.Tensor(np.ones((4, 4), np.float32))
scale = nn.DynamicLossScaleUpdateCell(1024, 2, 100)
nn.TrainOneStepWithLossScaleCell(loss, nn.Momentum(loss.trainable_params(), 0.1, 0.9), scale)(x)
loss(x)
"""


@pytest.mark.mindspore
@pytest.mark.parametrize(("device", "target"), [("ascend", "ascend-dvm"), ("gpu", "gpu")])
def test_a_script_with_eager_ops_and_loss_scaling_compiles_without_the_device(
    device, target, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.py").write_text(SCRIPT)
    flags = "--composite_op_limit_size=7"
    model = fx.capture(
        "train.py", python=mindspore_python(), out="run", device=device, flags=flags, finish=True
    )
    assert (model.target, model.flags) == (target, flags)
    assert "nothing was computed" in model.notes[0]
    assert not any("may be missing" in note for note in model.notes)
    assert json.loads((tmp_path / "run" / "capture.json").read_text())["stand_ins"] is True
    assert len(list(tmp_path.rglob("*_graph_kernel_splitter_*.ir"))) == len(model.graphs) > 1


@pytest.fixture
def mindspore(tmp_path, monkeypatch):
    """An installation whose GPU plugin needs one function of one library."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (plugins := tmp_path / "mindspore" / "lib" / "plugin").mkdir(parents=True)
    return Installation("python", plugins.parent.parent, "2.10.0"), plugins / "libmindspore_gpu.so.11.6"


def compile_library(source, library, *options):
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library, *options]
    subprocess.run(command, input=source, text=True, check=True)


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_stand_ins_serve_what_the_plugin_links_and_a_damaged_one_is_rebuilt(mindspore, tmp_path):
    installation, plugin = mindspore
    compile_library("int cudaGetDeviceCount(int *n) { return 9; }", tmp_path / "libvendor.so")
    source = "int cudaGetDeviceCount(int *); int count(void) { int n; cudaGetDeviceCount(&n); return n; }"
    compile_library(source, plugin, f"-L{tmp_path}", "-lvendor")
    stand_in_environment("gpu", installation)
    next((tmp_path / "cache").rglob("libvendor.so")).write_bytes(b"")
    program = f"import ctypes; print(ctypes.CDLL({str(plugin)!r}).count())"
    environment = os.environ | stand_in_environment("gpu", installation)
    assert subprocess.check_output([sys.executable, "-c", program], env=environment) == b"1\n"


def test_a_release_without_the_plugin_is_named(mindspore):
    with pytest.raises(fx.ExplorerError, match=r"MindSpore 2\.10\.0 .* has no Ascend plugin"):
        stand_in_environment("ascend", mindspore[0])


def test_a_missing_compiler_is_named(mindspore, monkeypatch):
    installation, plugin = mindspore
    plugin.touch()
    monkeypatch.setenv("PATH", "")
    with pytest.raises(fx.ExplorerError, match="takes a C compiler"):
        stand_in_environment("gpu", installation)
