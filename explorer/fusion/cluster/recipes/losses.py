"""Loss functions."""

from explorer.fusion.cluster.recipes.emitter import Emitter, recipe
from explorer.fusion.cluster.recipes.normalisation import softmax_along
from explorer.graph import Value

_MEAN, _NO_REDUCTION = 1, 2
_LEAST_LOG = -100


@recipe("SoftmaxCrossEntropyWithLogits")
def softmax_cross_entropy(emit: Emitter, logits: Value, labels: Value) -> tuple[Value, ...]:
    emit.require_format()
    chances = softmax_along(emit, logits, (-1,))
    weighted = labels * emit("Log", emit("Maximum", chances, 1e-6))
    return -emit.sum(weighted, [-1], keep_dims=False), chances - labels


@recipe("SigmoidCrossEntropyWithLogits")
def sigmoid_cross_entropy(emit: Emitter, logits: Value, labels: Value) -> Value:
    emit.require_one_format()
    tail = emit("Log", 1 + emit("Exp", -emit("Abs", logits)))
    return emit("Maximum", logits, 0) - logits * labels + tail


@recipe("SigmoidCrossEntropyWithLogitsGrad")
def sigmoid_cross_entropy_grad(emit: Emitter, logits: Value, labels: Value, dy: Value) -> Value:
    emit.require_one_format()
    return (1 / (1 + emit("Exp", -logits)) - labels) * dy


@recipe("BinaryCrossEntropy")
def binary_cross_entropy(emit: Emitter) -> Value:
    chance, label, weight = _in_float32(emit, 3)
    hit, miss = (emit("Maximum", emit("Log", each), _LEAST_LOG) for each in (chance, -chance + 1))
    return _reduced(emit, -(label * hit + (-label + 1) * miss) * weight, emit.setting("reduction", 3))


@recipe("BCEWithLogitsLoss")
def binary_cross_entropy_of_logits(emit: Emitter) -> Value:
    logit, label, weight, positive_weight = _in_float32(emit, 4)
    chance = emit("Div", 1, 1 + emit("Exp", -logit))
    both = label * emit("Log", chance) * positive_weight + (-label + 1) * emit("Log", -chance + 1)
    return _reduced(emit, -both * weight, emit.setting("reduction", 4))


def _in_float32(emit: Emitter, count: int) -> list[Value]:
    """Returns the first `count` operands in float32. A weight that is not given is 1."""
    emit.require(len(emit.operands) > count, f"it needs {count + 1} inputs")
    dtype = emit.operands[0].dtype
    given = [emit.optional(position) or emit.builder.constant(1, dtype) for position in range(count)]
    emit.require(all(each.dtype == dtype for each in given), "its inputs differ in dtype")
    return [emit.cast(each, "float32") for each in given]


def _reduced(emit: Emitter, losses: Value, reduction: int) -> Value:
    if reduction != _NO_REDUCTION:
        count = losses.tensor.elements or 0
        emit.require(count, "its shape is dynamic")
        losses = emit.sum(losses, (), keep_dims=False)
        losses = emit("Div", losses, count) if reduction == _MEAN else losses
    return emit.cast(losses, emit.op.output.dtype)
