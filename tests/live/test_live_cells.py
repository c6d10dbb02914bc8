"""Cells that are defined in a real Jupyter kernel, where MindSpore and the explorer are both installed."""

import os
from pathlib import Path

import nbformat
import pytest
from IPython.core.interactiveshell import InteractiveShell
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpec
from nbclient import NotebookClient

import explorer as fx
from tests.live.folders import snapshot
from tests.recordings import mindspore_python
from tests.test_notebooks import WITH_MINDSPORE, assert_solved_and_prompted, sources

PYTHONS = [each for each in os.environ.get("FUSION_EXPLORER_BESIDE_MINDSPORE", "").split(os.pathsep) if each]
pytestmark = pytest.mark.mindspore


@pytest.fixture(scope="module", params=PYTHONS, ids=lambda python: Path(python).parts[-3])
def kernel(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    manager = KernelManager(client_class="jupyter_client.AsyncKernelClient")
    manager._kernel_spec = KernelSpec(
        argv=[request.param, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    )
    settings = {
        "IPYTHONDIR": str(tmp_path_factory.mktemp("ipython")),
        "PYTHONPATH": str(Path(fx.__file__).parents[1]),
    }
    manager.start_kernel(cwd=folder, env=os.environ | settings)
    before = snapshot(folder)
    yield manager
    manager.shutdown_kernel()
    assert snapshot(folder) == before


def execute(kernel, *cells):
    """A failed assertion in a cell raises here."""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    client = NotebookClient(notebook, km=kernel)
    client.execute()
    client.kc.stop_channels()
    return notebook


NETWORK = """\
import mindspore as ms, numpy as np, explorer as fx
from mindspore import nn, ops
SCALE = ms.Tensor(0.5, ms.float32)
def gate(h):
    return ops.tanh(h) * SCALE
class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.layers = nn.SequentialCell([nn.Dense(8, 8), nn.LayerNorm((8,))])
        self.head = nn.Dense(8, 1).to_float(ms.float16)
    def construct(self, x):
        h = self.layers(x)
        return self.head(gate(h) + h).astype(ms.float32)
net, x, y = Net(), ms.Tensor(np.ones((4, 8), "f")), ms.Tensor(np.ones((4, 1), "f"))
"""


def test_the_course_goes_from_a_cell_to_its_kernels(kernel):
    assert_solved_and_prompted(execute(kernel, *sources(WITH_MINDSPORE)))


def test_a_training_step_is_captured_once_and_the_process_is_left_as_it_was(kernel):
    execute(
        kernel,
        NETWORK,
        """
step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), nn.Adam(net.trainable_params()))
def state():
    context = [ms.get_context(key) for key in ("mode", "device_target", "enable_graph_kernel")]
    return context, [p.asnumpy().tobytes() for p in step.get_parameters()], np.random.get_state()[1].tobytes()
before = state()
model = fx.capture(step, x, y)
assert state() == before
assert fx.capture(step, x, y) is model
ops_met = [op for graph in model.graphs for op in graph.unfused.ops]
assert (model.target, fx.fuse(model).fidelity) == ("cpu", "exact")
assert {"Adam", "TanhGrad", "Cast"} <= {op.type for op in ops_met}
[tanh] = [op.source for op in ops_met if op.type == "Tanh"]
assert (tanh.file.startswith("cell-"), tanh.line, tanh.text) == (True, 5, "return ops.tanh(h) * SCALE"), tanh
""",
    )


def test_inputs_of_the_wrong_shape_give_mindspores_cause_and_the_users_line(kernel):
    execute(
        kernel,
        NETWORK,
        """
try:
    fx.capture(net, y)
except fx.ExplorerError as error:
    message = error.message
assert "MatMul" in message.text and len(str(message).splitlines()) < 10, message
assert [frame.text for frame in message.sources] == ["h = self.layers(x)"], message
""",
    )


def test_an_exported_model_opens_for_another_device(kernel, tmp_path):
    execute(
        kernel,
        NETWORK,
        f"""
ms.export(net, x, file_name={str(tmp_path / "net")!r}, file_format="MINDIR")
model = fx.capture({str(tmp_path / "net.mindir")!r}, device="ascend")
assert (model.target, "no source lines" in model.notes[-1]) == ("ascend-dvm", True)
assert len(fx.fuse(model).kernels) > 0
""",
    )


def test_the_cell_magic_needs_no_mindspore_in_the_notebooks_own_process(tmp_path, monkeypatch):

    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    shell = InteractiveShell()
    shell.run_line_magic("load_ext", "explorer")
    text = NETWORK.replace(", explorer as fx", "") + "ms.set_context(mode=ms.GRAPH_MODE)\nnet(x)\n"
    options = f"--python {mindspore_python()} --device ascend --flags=--opt_level=2"
    run = shell.run_cell_magic("fusion", options, text).run
    [tanh] = [op.source for op in run.model.graphs[0].unfused.ops if op.type == "Tanh"]
    assert (run.target, tanh.short) == ("ascend-dvm", "cell.py:6")
    with pytest.raises(fx.ExplorerError, match="--devise"):
        shell.run_cell_magic("fusion", "--devise ascend", text)
