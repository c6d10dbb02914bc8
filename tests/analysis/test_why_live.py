"""Fixes, put to the real compiler."""

import pytest

import explorer as fx
from explorer import capture
from explorer.analysis.search.proposal import Confirmation
from explorer.analysis.verify import verify
from explorer.analysis.why import why
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from tests.recordings import mindspore_python

pytestmark = pytest.mark.mindspore

SCRIPT = """\
import mindspore as ms
import numpy as np
from mindspore import nn, ops

ms.set_context(mode=ms.GRAPH_MODE, device_target="CPU", enable_graph_kernel=True)

class Net(nn.Cell):
    def construct(self, x, y, z):
        long = ops.log(ops.tanh(ops.sqrt(ops.abs(ops.exp(x) + 1.5))))
        scores = ops.softmax(ops.minimum(y, 3.0), -1)
        return long, scores, ops.rsqrt(z) / y

Net()(*[ms.Tensor(np.ones((32, 64), np.float32)) for _ in range(3)])
"""
FLAGS = "--composite_op_limit_size=5"


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    path = tmp_path_factory.mktemp("live") / "net.py"
    path.write_text(SCRIPT)
    return path


@pytest.fixture(scope="module")
def captured(script):
    return capture(script, python=mindspore_python(), flags=FLAGS)


def compiler_fused(model, *types):
    """By the log alone: a match that holds ops of those types, and that is too small to be trimmed."""
    limit = Settings.for_model(model).limit
    for node in model.graphs[0].clustered.fused_nodes:
        for match in model.recorded[node.name].matches:
            ops = [number for _, held in (match.area, *match.candidates) for number in held]
            if len(ops) <= limit and {node.body.ops[number].type for number in ops} >= set(types):
                return True
    return False


def test_the_capture_verifies(captured):
    verification = verify(captured, Settings.for_model(captured))
    assert verification.matches > 0
    assert verification.divergences == ()


@pytest.mark.parametrize(
    ("pair", "code", "flag", "types"),
    [
        (("Tanh", "Log"), "size-limit", "composite_op_limit_size", ("Tanh", "Log")),
        (("Minimum", "Softmax"), "not-listed", "enable_expand_ops", ("Minimum", "ReduceMax")),
    ],
)
def test_the_compiler_fuses_the_pair_under_the_fix(script, captured, pair, code, flag, types):
    answer = why(fuse(captured, Settings.for_model(captured)), *pair)
    assert (answer.reason.code, answer.fixes[0].changed) == (code, (flag,))
    assert not compiler_fused(captured, *types)
    assert compiler_fused(capture(script, python=mindspore_python(), flags=answer.fixes[0].flags), *types)


def test_confirm_has_the_compiler_fuse_the_pair_and_build_the_result(script, captured):
    (fix,) = fx.fuse(captured).why("Rsqrt", "Div", confirm=script, python=mindspore_python()).fixes
    assert fix.changed == ("enable_cluster_ops",)
    assert fix.confirmed == Confirmation(fused=True, builds=True, launches=fix.after.launches)
