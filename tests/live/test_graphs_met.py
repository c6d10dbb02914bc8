import pytest

from explorer.live.graphs_met import GraphMet

FACTS = {
    "call": ["Net", 1],
    "is_own": True,
    "is_the_step": False,
    "is_eager": False,
    "in_eager_step": False,
    "has_optimizer": False,
    "may_train": False,
    "may_fuse": True,
    "device": "Ascend",
    "chip": "ascend910b",
    "jit_level": "O1",
    "backend": None,
    "infer_boost": False,
    "flags": None,
}


@pytest.mark.parametrize(
    ("facts", "cause"),
    [
        ({"chip": "ascend310p"}, "runs only on 910B and 910_93"),
        ({"flags": "--opt_level=0"}, "its flags hold --opt_level=0"),
        ({"device": "CPU", "chip": None}, "enable_graph_kernel=True"),
        ({"is_eager": True, "jit_level": "O0"}, '@mindspore.jit(jit_level="O1")'),
    ],
)
def test_a_compile_with_fusion_off_names_its_cause(facts, cause):
    assert cause in str(GraphMet(FACTS | facts).why_not_fused("train.py"))


@pytest.mark.parametrize(
    ("facts", "graph", "is_step"),
    [
        ({}, {"ops": 2}, False),
        ({}, {"ops": 50}, True),
        ({}, {"ops": 2, "has_weights": True}, True),
        ({"has_optimizer": True}, {"ops": 500, "has_weights": True}, False),
        ({"has_optimizer": True}, {"ops": 5, "has_gradients": True}, True),
        ({"is_own": False}, {"ops": 500, "has_weights": True}, False),
    ],
)
def test_the_step_is_the_graph_with_gradients_or_the_network_of_a_job_that_does_not_train(
    facts, graph, is_step
):
    assert GraphMet(FACTS | facts, **graph).is_step == is_step
