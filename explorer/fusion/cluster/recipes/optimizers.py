"""Ops that update weights in place."""

from explorer.fusion.cluster.recipes.emitter import Emitter, recipe
from explorer.graph import Value


def _assign(emit: Emitter, *updates: tuple[Value, Value]) -> tuple[Value, ...]:
    return tuple(emit("Assign", state, emit.cast(new, state.dtype)) for state, new in updates)


@recipe("AssignAdd")
def assign_add(emit: Emitter, state: Value, step: Value) -> tuple[Value, ...]:
    emit.require_one_format()
    return _assign(emit, (state, state + emit.cast(step, state.dtype)))


@recipe("ApplyMomentum")
def momentum(
    emit: Emitter, weight: Value, velocity: Value, rate: Value, grad: Value, decay: Value
) -> tuple[Value, ...]:
    new_velocity = velocity * decay + grad
    return _assign(emit, (weight, weight - new_velocity * rate), (velocity, new_velocity))


@recipe("Adam")
def adam(emit: Emitter, weight: Value, m: Value, v: Value) -> tuple[Value, ...]:
    emit.require_one_format()
    emit.require_dtype(weight, "float16", "float32")
    emit.require(len(emit.operands) >= 10, "it needs 10 inputs")
    power1, power2, rate, beta1, beta2, epsilon = (
        emit.cast(each, weight.dtype) for each in emit.operands[3:9]
    )
    grad, fresh = emit.operands[9], 1 - beta1
    new_m = m + fresh * (grad - m)
    new_v = v + (1 - beta2) * (grad * grad - v)
    corrected = emit("Div", rate * emit("Sqrt", 1 - power2), 1 - power1)
    direction = new_m * beta1 + fresh * grad if emit.op.attrs.get("use_nesterov") else new_m
    step = emit("Div", corrected * direction, epsilon + emit("Sqrt", new_v))
    return _assign(emit, (weight, weight - step), (m, new_m), (v, new_v))


@recipe("AdamWeightDecay")
def adam_weight_decay(emit: Emitter, weight: Value, m: Value, v: Value) -> tuple[Value, ...]:
    emit.require(len(emit.operands) >= 9, "it needs 9 inputs")
    for scalar in emit.operands[3:8]:
        emit.require_dtype(scalar, "float32")
    emit.require(weight.dtype == emit.operands[8].dtype, "its weight and gradient differ in dtype")
    old, rate, beta1, beta2, epsilon, decay, grad = (
        emit.cast(x, m.dtype) for x in (weight, *emit.operands[3:9])
    )
    new_m = beta1 * m + (1 - beta1) * grad
    new_v = beta2 * v + (1 - beta2) * (grad * grad)
    step = rate * (new_m / (emit("Sqrt", new_v) + epsilon) + decay * old)
    return _assign(emit, (weight, old - step), (m, new_m), (v, new_v))


@recipe("AdamApplyOneWithDecay", "AdamApplyOneWithDecayAssign")
def adam_one_step(emit: Emitter, grad: Value, v: Value, m: Value, weight: Value) -> tuple[Value, ...]:
    emit.require(len(emit.operands) >= 11, "it needs 11 inputs")
    rate, keep_m, take_m, keep_v, take_v, decay, epsilon = emit.operands[4:11]
    new_m = keep_m * m + take_m * grad
    new_v = keep_v * v + take_v * (grad * grad)
    new_weight = weight - rate * (emit("Div", new_m, emit("Sqrt", new_v) + epsilon) + decay * weight)
    if emit.op.type == "AdamApplyOneWithDecay":
        return new_v, new_m, new_weight
    emit.require_one_format()
    return _assign(emit, (v, new_v), (m, new_m), (weight, new_weight))
