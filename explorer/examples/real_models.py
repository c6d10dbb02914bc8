"""Recorded runs of MindSpore on CPU. Each has the dump before expansion, the splitter's input and the log."""

from pathlib import Path

from explorer.examples import example
from explorer.graph import Model
from explorer.readers import load

_GROUP = "Real models"
_RECORDED = Path(__file__).with_name("recorded")


@example(_GROUP, shows="reshape elemwise_broadcast_fwd_depth class")
def bert_layer() -> Model:
    """A BERT layer: Softmax, MatMul and ReduceMean are on no CPU list, so they cut it into small clusters."""
    return load(_RECORDED / "bert-layer")


@example(_GROUP, shows="reduce_fwd_depth relation")
def bert_train() -> Model:
    """A training step of that layer: the backward pass brings reductions, and so more splitting."""
    return load(_RECORDED / "bert-train")


@example(_GROUP, shows="size-limit circle")
def forces() -> Model:
    """The gradient of a pair potential: one long elementwise region, on which the size limit binds."""
    return load(_RECORDED / "forces")


@example(_GROUP, shows="class")
def profiled() -> Model:
    """A training step with its profile: the times say how much fusion can matter, and where."""
    return load(_RECORDED / "profiled")
