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
    if emit.is_revised:
        new_m, new_v = m + fresh * (grad - m), v + (1 - beta2) * (grad * grad - v)
    else:
        new_m, new_v = beta1 * m + fresh * grad, beta2 * v + (1 - beta2) * (grad * grad)
    direction = new_m * beta1 + fresh * grad if emit.op.attrs.get("use_nesterov") else new_m
    root, spread = emit("Sqrt", 1 - power2), epsilon + emit("Sqrt", new_v)
    if emit.is_revised:
        step = emit("Div", emit("Div", rate * root, 1 - power1) * direction, spread)
    else:
        step = emit("Div", rate * emit("Div", root, 1 - power1), spread) * direction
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


@recipe("LambApplyOptimizerAssign")
def lamb_direction(emit: Emitter, grad: Value, v: Value, m: Value, weight: Value) -> tuple[Value, ...]:
    emit.require_one_format()
    emit.require(len(emit.operands) >= 12, "it needs 12 inputs")
    keep_m, take_m, keep_v, take_v, epsilon, steps, uses_decay, decay = emit.operands[4:12]
    new_m, new_v = m * keep_m + grad * take_m, v * keep_v + grad * grad * take_v

    def unbiased(moment: Value, keep: Value) -> Value:
        power = emit("Exp", emit("Log", emit("BroadcastTo", keep, shape=new_m.shape)) * steps)
        return moment / (-power + 1)

    direction = unbiased(new_m, keep_m) / (emit("Sqrt", unbiased(new_v, keep_v)) + epsilon)
    return weight * decay * uses_decay + direction, *_assign(emit, (v, new_v), (m, new_m))


@recipe("LambApplyWeightAssign")
def lamb_step(
    emit: Emitter, weight_norm: Value, grad_norm: Value, rate: Value, direction: Value, weight: Value
) -> tuple[Value, ...]:
    emit.require_one_format()
    emit.require_dtype(grad_norm, "float16", "float32")

    def or_one_without(norm: Value, ratio: Value) -> Value:
        has_norm = emit("Cast", norm > 0, dtype=norm.dtype)
        return has_norm * ratio + (-has_norm + 1)

    tiny = 2.0 ** (-126 if grad_norm.dtype == "float32" else -24)
    trust = or_one_without(weight_norm, or_one_without(grad_norm, weight_norm / (grad_norm + tiny)))
    return _assign(emit, (weight, weight - direction * rate * trust))
