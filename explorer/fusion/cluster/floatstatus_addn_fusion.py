"""Lets overflow checks share one flag."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from explorer.fusion.cluster.recipes import apply_recipe
from explorer.fusion.compilation import Compilation
from explorer.fusion.decisions import Rewritten, Step
from explorer.fusion.editing import CLEARS_MEMORY, NO_EFFECTS, fused_node, integers
from explorer.fusion.editor import derived
from explorer.fusion.passes import Pass
from explorer.graph import MONAD, Op, Tensor

_TYPES = {"AddN", "FloatStatus"}


def floatstatus_addn_fusion(compilation: Compilation) -> None:
    """Replaces an AddN of overflow checks by one flag, which each check sets in place."""
    graph, settings = compilation.graph, compilation.settings
    only = settings["enable_expand_ops_only"]
    if not (_TYPES.issubset(only) if only else _TYPES.isdisjoint(settings["disable_expand_ops"])):
        return
    made: list[Op] = []
    for op in filter(compilation.is_new, graph.ops):
        if op.type == "AddN":
            sources = dict.fromkeys(map(graph.producer_of, op.operands))
            checks = [each for each in sources if each and each.type == "FloatStatus"]
            is_static = settings.generator == "DVM" or not any(each.inputs[0].is_dynamic for each in checks)
            if len(checks) == len(sources) and is_static:
                nodes = tuple(_sharing_a_flag(op, checks, compilation))
                decision = Rewritten(op, "its overflow checks set one flag in place", tuple(checks))
                compilation.steps.append(Step(decision, (op, *checks), nodes))
                made += nodes
    if made:
        compilation.rebuild((*graph.ops, *made))


def _sharing_a_flag(total: Op, checks: Sequence[Op], compilation: Compilation) -> Iterator[Op]:
    namer = compilation.namer

    def new(origin: Op, op_type: str, inputs: Sequence[Tensor], like: Tensor) -> Op:
        name = namer.claim(f"{origin.name}/{op_type}-op0")
        return derived(origin, op_type, inputs, replace(like, name=name), {}, name)

    zero = Tensor("0.0", (1,), is_constant=True, value=0.0)
    flag = new(total, "BroadcastTo", (zero, integers(checks[0].output.shape)), checks[0].output)
    yield fused_node(namer.for_cluster(CLEARS_MEMORY), CLEARS_MEMORY, [flag], flag.outputs)
    written = []
    for check in checks:
        parts = apply_recipe(check, compilation.settings)
        assert isinstance(parts, tuple)
        store = new(check, "Assign", (flag.output, check.output), check.output)
        written.append(store.output)
        yield fused_node(namer.for_cluster(check.type), check.type, [*parts, store], store.outputs)
    state = new(total, "UpdateState", (NO_EFFECTS, *written), Tensor("", (), MONAD))
    yield state
    yield derived(total, "Load", (flag.output, state.output), total.output, {}, total.name)


PASS = Pass(floatstatus_addn_fusion, "expand", level=2, only_on=("GPU", "DVM"))
