"""Ops that update weights in place."""

from explorer.fusion.cluster.recipes.expansion import Site, recipe
from explorer.graph import Value


def _assign(site: Site, *updates: tuple[Value, Value]) -> tuple[Value, ...]:
    return tuple(site.call("Assign", state, site.cast(new, state.dtype)) for state, new in updates)


@recipe("AssignAdd")
def assign_add(site: Site, state: Value, step: Value) -> tuple[Value, ...]:
    site.require_one_format()
    return _assign(site, (state, state + site.cast(step, state.dtype)))


@recipe("ApplyMomentum")
def momentum(
    site: Site, weight: Value, velocity: Value, rate: Value, grad: Value, decay: Value
) -> tuple[Value, ...]:
    new_velocity = velocity * decay + grad
    return _assign(site, (weight, weight - new_velocity * rate), (velocity, new_velocity))


@recipe("Adam")
def adam(site: Site, weight: Value, m: Value, v: Value) -> tuple[Value, ...]:
    site.require_one_format()
    site.require_dtype(weight, "float16", "float32")
    site.require(len(site.operands) >= 10, "it needs 10 inputs")
    power1, power2, rate, beta1, beta2, epsilon = (
        site.cast(each, weight.dtype) for each in site.operands[3:9]
    )
    grad, fresh = site.operands[9], 1 - beta1
    new_m = m + fresh * (grad - m)
    new_v = v + (1 - beta2) * (grad * grad - v)
    corrected = site.call("Div", rate * site.call("Sqrt", 1 - power2), 1 - power1)
    direction = new_m * beta1 + fresh * grad if site.op.attrs.get("use_nesterov") else new_m
    step = site.call("Div", corrected * direction, epsilon + site.call("Sqrt", new_v))
    return _assign(site, (weight, weight - step), (m, new_m), (v, new_v))


@recipe("AdamWeightDecay")
def adam_weight_decay(site: Site, weight: Value, m: Value, v: Value) -> tuple[Value, ...]:
    site.require(len(site.operands) >= 9, "it needs 9 inputs")
    for scalar in site.operands[3:8]:
        site.require_dtype(scalar, "float32")
    site.require(weight.dtype == site.operands[8].dtype, "its weight and gradient differ in dtype")
    old, rate, beta1, beta2, epsilon, decay, grad = (
        site.cast(x, m.dtype) for x in (weight, *site.operands[3:9])
    )
    new_m = beta1 * m + (1 - beta1) * grad
    new_v = beta2 * v + (1 - beta2) * (grad * grad)
    step = rate * (new_m / (site.call("Sqrt", new_v) + epsilon) + decay * old)
    return _assign(site, (weight, old - step), (m, new_m), (v, new_v))


@recipe("AdamApplyOneWithDecay", "AdamApplyOneWithDecayAssign")
def adam_one_step(site: Site, grad: Value, v: Value, m: Value, weight: Value) -> tuple[Value, ...]:
    site.require(len(site.operands) >= 11, "it needs 11 inputs")
    rate, keep_m, take_m, keep_v, take_v, decay, epsilon = site.operands[4:11]
    new_m = keep_m * m + take_m * grad
    new_v = keep_v * v + take_v * (grad * grad)
    new_weight = weight - rate * (
        site.call("Div", new_m, site.call("Sqrt", new_v) + epsilon) + decay * weight
    )
    if site.op.type == "AdamApplyOneWithDecay":
        return new_v, new_m, new_weight
    site.require_one_format()
    return _assign(site, (v, new_v), (m, new_m), (weight, new_weight))
