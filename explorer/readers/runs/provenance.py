"""Carries source lines from the graph before fusion to the splitter's input, and marks the uncertain ones.

Passes rename ops and rewrite them, but they keep what is computed. So both graphs are run on one
pseudo-random number per tensor, in a prime field, and ops that give the same number are the same op.
"""

import re
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from math import prod

from explorer.fusion.cluster.recipes import RECIPES, apply_recipe
from explorer.fusion.editing import scalar_value
from explorer.fusion.settings import Settings
from explorer.fusion.simplify.folding import folded, stored
from explorer.fusion.targets import RELEASES
from explorer.graph import Frame, Graph, Op, Shape, Tensor
from explorer.graph.graph import PLUMBING

Stack = tuple[Frame, ...]
_Found = dict[Op, tuple[Stack, bool]]
"""A stack for each op, and whether it is approximate."""

_WRAPPER = re.compile(r"mindspore[/\\]ops[/\\](function|auto_generate)[/\\]")
_BUILT_IN_CELL = re.compile(r"mindspore[/\\](mint[/\\])?nn[/\\]")
_BLOCK = re.compile(r"(for|while|if|elif|with)\b.*:")
_PRIME = 2**61 - 1
_UNCHANGED = ("Load", "Depend", "TupleGetItem", "Cast", "Reshape")
_RECIPE_SETS = (("cpu", "2.7"), ("ascend-dvm", list(RELEASES)[-1]), ("ascend-dvm", "2.7"))
"""Targets and releases that between them expand ops in nearly all the known ways."""
_ENOUGH_TRACED = 0.95
_REDUCTIONS = ("ReduceSum", "ReduceMax", "ReduceMin")


def recover_sources(clustered: Graph, unfused: Graph | None) -> Graph:
    """Returns the graph with each op's call stack taken from the op in `unfused` that it stems from.

    An op that cannot be traced keeps its own stack. If it has none, it gets the nearest op's, as uncertain.
    """
    leaves = list(clustered.leaves())
    found = {} if unfused is None else _best_match(clustered, unfused)
    return with_stacks(clustered, found | _borrow(leaves, found))


def with_stacks(graph: Graph, stacks: Mapping[Op, tuple[Stack, bool]]) -> Graph:
    """Returns the graph with the given call stacks, each paired with whether it is uncertain."""

    def restored(op: Op) -> Op:
        if op.body is not None:
            return replace(op, body=replace(op.body, ops=tuple(map(restored, op.body.ops))))
        if op not in stacks:
            return op
        stack, is_uncertain = stacks[op]
        is_unchanged = (stack, is_uncertain) == (op.stack, op.stack_is_approximate)
        return op if is_unchanged else replace(op, stack=stack, stack_is_approximate=is_uncertain)

    return replace(graph, ops=tuple(map(restored, graph.ops))) if stacks else graph


def with_doubts_marked(graph: Graph) -> Graph:
    """Marks as uncertain each call stack that the back end may have taken from another op.

    The back end keeps one stack for all ops that one function of MindSpore's made, such as the function
    behind `a + b`. So a stack that ends in such a function is certain only if the function made one op.
    """
    ops = [op for op in graph.leaves() if op.type not in PLUMBING]
    forward = [op for op in ops if not op.name.startswith("Gradients/")]
    types_without_stack = {op.type for op in forward if not _is_telling(op.stack)}
    uses = Counter((_function_use(op), op.type) for op in forward if op.stack)
    shared = {use for (use, op_type), count in uses.items() if count > 1 or op_type in types_without_stack}
    shared_stacks = {stack for stack, _ in shared if stack[-1].distance == 2}
    return with_stacks(
        graph, {op: (op.stack, True) for op in ops if op.stack in shared_stacks or _ends_at_a_block(op.stack)}
    )


def _function_use(op: Op) -> tuple[Stack, str]:
    """MindSpore compiles each Cell's `construct` apart, so its ops share a stack only within one scope."""
    is_in_cell = _BUILT_IN_CELL.search(op.stack[-1].file)
    return op.stack, op.name.rpartition("/")[0] if is_in_cell else ""


def _is_telling(stack: Stack) -> bool:
    """Tells whether the stack leads to the op's line.

    MindSpore sometimes keeps only the function that wraps the op, or stops at the loop around the call.
    """
    return not all(_WRAPPER.search(frame.file) for frame in stack) and not _ends_at_a_block(stack)


def _ends_at_a_block(stack: Stack) -> bool:
    return bool(stack and _BLOCK.fullmatch(stack[-1].text))


def _best_match(clustered: Graph, unfused: Graph) -> _Found:
    """The run's target and release are not known yet, so this tries their recipes until enough ops fit."""
    leaves = {op for op in clustered.leaves() if op.type not in PLUMBING}
    best: _Found = {}
    for target, release in _RECIPE_SETS:
        best = max(best, _match(clustered, unfused, leaves, Settings.of(target, release)), key=len)
        if len(best) >= _ENOUGH_TRACED * len(leaves):
            break
    return {op: verdict for op, verdict in best.items() if verdict[0]}


def _match(clustered: Graph, unfused: Graph, leaves: set[Op], settings: Settings) -> _Found:
    # Ops outside clusters keep their names. Numbering them by name stops an unknown rewrite from spreading.
    outside = {(op.name, op.type) for op in clustered.ops if op.type not in PLUMBING}
    anchors = {op.name for op in unfused.ops if (op.name, op.type) in outside}
    originals: dict[tuple[object, ...], list[Op]] = {}
    for op, number in ValueNumbering(anchors, settings).run(unfused.ops):
        if op.type not in PLUMBING:
            for key in value_keys(op, number):
                originals.setdefault(key, []).append(op)
    verdicts = {
        key: (ops[0].stack, ops[0].stack_is_approximate or any(op.source != ops[0].source for op in ops[1:]))
        for key, ops in originals.items()
    }
    found: _Found = {}
    for op, number in ValueNumbering(anchors, settings).run(clustered.ops):
        if op in leaves:
            exact, reshaped, same_value = value_keys(op, number)
            negated = value_keys(op, -number % _PRIME)[0]  # a Neg may have been moved past it
            verdict = next(filter(None, map(verdicts.get, (exact, reshaped, negated, same_value))), None)
            if verdict:
                found[op] = verdict
    return found


def value_keys(op: Op, number: int) -> tuple[tuple[object, ...], ...]:
    """Returns keys that find, in turn, the same op, the op in another shape, and any op with its value."""
    value = (number, op.output.elements, op.output.dtype)
    return (*value, op.type, op.output.shape), (*value, op.type), value


class ValueNumbering:
    """Gives each tensor a number that expansion and algebraic simplification leave unchanged."""

    def __init__(self, anchors: set[str], settings: Settings | None = None) -> None:
        """Ops named in `anchors` are numbered by their names. `settings` selects the recipes."""
        self._anchors = anchors
        self._numbers: dict[Tensor, int] = {}
        self._folded: dict[Tensor, float] = {}
        self._settings = settings or Settings.of("cpu")
        # Only DVM expands Tanh. For the other code generators, recipes use it as a basic op.
        self._compound = RECIPES.keys() - ({"Tanh"} if self._settings.generator != "DVM" else set())

    def run(self, nodes: Sequence[Op]) -> Iterator[tuple[Op, int]]:
        """Yields each op with the number of its result. An op that has a recipe comes after its parts."""
        for node in nodes:
            if node.name in self._anchors:
                self._store(node, hash(node.name))
                yield from ((node, self._numbers[tensor]) for tensor in node.outputs[:1])
                continue
            for op in (node,) if node.body is None else node.body.ops:
                if op.outputs:
                    yield from self._evaluate(op)

    def _evaluate(self, op: Op) -> Iterator[tuple[Op, int]]:
        parts = apply_recipe(op, self._settings) if op.type in self._compound else None
        for part in parts if isinstance(parts, tuple) else ():
            self._store(part, self._result(part))
            yield part, self._numbers[part.output]
        if not isinstance(parts, tuple):
            self._store(op, self._result(op))
        yield op, self._numbers[op.output]

    def _store(self, op: Op, number: int) -> None:
        for slot, tensor in enumerate(op.outputs):
            self._numbers[tensor] = (hash((number, slot)) if slot else number) % _PRIME

    def _number(self, tensor: Tensor) -> int:
        if tensor in self._numbers:
            return self._numbers[tensor]
        if (value := scalar_value(tensor)) is not None:
            return _of_scalar(value, tensor.dtype)
        return hash((tensor.shape, tensor.name if tensor.value is None else str(tensor.value))) % _PRIME

    def _scalar(self, tensor: Tensor) -> float | None:
        return scalar_value(tensor) if tensor.is_constant else self._folded.get(tensor)

    def _result(self, op: Op) -> int:
        if (value := folded(op, self._scalar)) is not None:
            self._folded[op.output] = value
            return _of_scalar(value, op.output.dtype)
        operands = [self._number(tensor) for tensor in op.operands]
        if operands and op.type in _UNCHANGED:
            return operands[0]
        if operands and op.type in ("Transpose", *_REDUCTIONS):
            return operands[0] * _layout_factor(op)
        for slot, tensor in enumerate(op.operands):
            if tensor.elements not in (1, op.output.elements):
                operands[slot] *= hash(_broadcast_strides(tensor.shape, op.output.shape))
        return _arithmetic(op.type, [operand % _PRIME for operand in operands])


def _arithmetic(op_type: str, operands: list[int]) -> int:
    match op_type, operands:
        case "Add", [x, y]:
            return x + y
        case "Sub", [x, y]:
            return x - y
        case "Mul", [x, y]:
            return x * y
        case "RealDiv" | "Div", [x, y]:
            return x * _inverse(y)
        case "Neg", [x]:
            return -x
        case "Reciprocal", [x]:
            return _inverse(x)
        case "Pow", [x, power] if power in (1, 2, _PRIME - 1):
            return _inverse(x) if power > 2 else int(x**power)
    return hash((op_type, *operands))


def _layout_factor(op: Op) -> int:
    """A number stands for data in memory order, so only what moves or drops data changes it."""
    shape = op.operands[0].shape or (1,)
    given = op.operands[1].value if len(op.operands) > 1 else None
    listed = given if isinstance(given, tuple) else () if given is None else (given,)
    axes = [axis % len(shape) for axis in listed or range(len(shape)) if shape[axis % len(shape)] != 1]
    if op.type == "Transpose":
        return 1 if axes == sorted(axes) else hash((shape, *axes))
    return prod(hash((op.type, shape[axis], prod(shape[axis + 1 :]))) for axis in axes)


def _broadcast_strides(operand: Shape, result: Shape) -> tuple[int, ...]:
    """Where in the result's memory order the operand's own axes lie."""
    return tuple(prod(result[::-1][:back]) for back, size in enumerate(operand[::-1]) if size != 1)


def _inverse(number: int) -> int:
    return pow(number, -1, _PRIME) if number % _PRIME else 0


@lru_cache(maxsize=1024)
def _of_scalar(value: float, dtype: str) -> int:
    """Dumps print six digits of the stored value, so a recipe's constants are rounded likewise."""
    ratio = Fraction(f"{stored(value, dtype):.6g}")
    return ratio.numerator * _inverse(ratio.denominator) % _PRIME


def _borrow(leaves: Sequence[Op], found: Mapping[Op, tuple[Stack, bool]]) -> _Found:
    """Gives each op whose line is still unknown the stack of the nearest op that has one, as uncertain."""
    producer = {tensor: op for op in leaves for tensor in op.outputs}
    neighbours: dict[Op, list[Op]] = {op: [] for op in leaves}
    for op in leaves:
        for tensor in op.operands if op.type != "UpdateState" else ():
            if tensor in producer:
                neighbours[op].append(producer[tensor])
                neighbours[producer[tensor]].append(op)
    stacks = {op: found[op][0] if op in found else op.stack for op in leaves if op.type not in PLUMBING}
    known = {op: stack for op, stack in stacks.items() if stack}
    stacks = {op: stack for op, stack in known.items() if _is_telling(stack)} or known
    borrowed: _Found = {}
    queue = deque(stacks)
    while queue:
        op = queue.popleft()
        for neighbour in neighbours[op]:
            if neighbour not in stacks:
                stacks[neighbour] = stacks[op]
                borrowed[neighbour] = (stacks[op], True)
                queue.append(neighbour)
    return borrowed
