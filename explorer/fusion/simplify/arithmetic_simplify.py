"""Algebraic simplification and constant folding inside a cluster."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

from explorer.fusion.compilation import Compilation
from explorer.fusion.editing import integers, scalar_value
from explorer.fusion.editor import BodyEditor, derived
from explorer.fusion.passes import Pass
from explorer.fusion.settings import Settings
from explorer.fusion.simplify.conditions import OPERANDS, TESTS, Matched
from explorer.fusion.simplify.folding import FOLDS, folded, stored
from explorer.graph import Op, Tensor
from explorer.graph.data import table
from explorer.graph.inference import infer


class Call(NamedTuple):
    type: str
    operands: tuple[Term, ...]


Term = Call | str | float
Bindings = Mapping[str, Tensor]

_COMMUTATIVE = ("Add", "Mul")
_CONSTANTS = ("k", "m")
_A_CONSTANT = "constant"


@dataclass(frozen=True)
class Identity:
    text: str
    pattern: Call
    result: Term
    test: Callable[[Matched], bool] | None

    @cached_property
    def reads(self) -> frozenset[str]:
        """The types of op, and constants, that must be among the operands: a quick test before matching."""
        terms = [term for term in self.pattern.operands if not isinstance(term, str) or term in _CONSTANTS]
        return frozenset(term.type if isinstance(term, Call) else _A_CONSTANT for term in terms)


def identity_names(settings: Settings) -> tuple[str, ...]:
    """The identities in force, in the order in which they are tried."""
    only, disabled = settings["enable_simplify_exprs_only"], settings["disable_simplify_exprs"]
    texts, names = table("fusion/simplify/identities"), []
    for group in settings.release.data["identities"]:
        if not (group.get("changes_rounding") and settings["exact_precision_mode"]):
            for position, name in enumerate(group["names"].split(), group["first"]):
                number = f"{group['prefix']}{position}"
                if name in texts and (number in only if only else number not in disabled):
                    names.append(name)
    takes_bias = not settings["disable_matmul_post_fusion"]
    return tuple(name for name in names if takes_bias or not texts[name].endswith("adds_bias"))


@cache
def identities(names: tuple[str, ...]) -> Mapping[str, list[Identity]]:
    """Parses the named identities, and groups them by the type of the pattern's outermost op."""
    by_type: dict[str, list[Identity]] = {}
    for name in names:
        text, _, test = table("fusion/simplify/identities")[name].partition(" if ")
        pattern, result = (_term(ast.parse(side, mode="eval").body) for side in text.split(" -> "))
        assert isinstance(pattern, Call)
        by_type.setdefault(pattern.type, []).append(
            Identity(text, pattern, result, TESTS[test] if test else None)
        )
    return by_type


def _term(node: ast.expr) -> Term:
    if isinstance(node, ast.Call):
        return Call(ast.unparse(node.func), tuple(map(_term, node.args)))
    return node.id if isinstance(node, ast.Name) else float(ast.unparse(node))


def arithmetic_simplify(compilation: Compilation) -> None:
    """Folds constants and applies algebraic identities."""
    rules = identities(identity_names(compilation.settings))
    for editor in compilation.bodies():
        noted = len(compilation.steps)
        _simplify(editor, rules)
        if len(compilation.steps) > noted:
            compilation.simplified.add(editor.name)


def _simplify(editor: BodyEditor, rules: Mapping[str, list[Identity]]) -> None:
    """Apply the identities, last op first, until none fits."""
    changed = True
    while changed:
        for op in editor.ops:
            if op.type in FOLDS:
                _fold(editor, op.output)
        changed = False
        for op in reversed(editor.ops):
            while op.type in rules and _rewrite(editor, op.output, rules):
                changed = True


def _fold(editor: BodyEditor, tensor: Tensor) -> None:
    op = editor.producer(tensor)
    if op is None or (value := folded(op, scalar_value)) is None:
        return
    editor.substitute(tensor, replace(tensor, name=str(value), is_constant=True, value=value))
    editor.note(op, "its inputs are constants")


def _rewrite(editor: BodyEditor, tensor: Tensor, rules: Mapping[str, list[Identity]]) -> bool:
    op = editor.producer(tensor)
    if op is None or op.output is not tensor:
        return False
    if op.type == "Pow" and all(each.is_constant for each in op.inputs):
        return False  # the compiler neither folds it nor rewrites it
    reads = {made_by.type for made_by in map(editor.producer, op.inputs) if made_by}
    reads.update(_A_CONSTANT for each in op.inputs if each.is_constant)
    for rule in rules.get(op.type, ()):
        match = next(_matches(editor, rule.pattern, tensor, {}), None) if rule.reads <= reads else None
        if match is None or (rule.test and not rule.test(match[1])):
            continue
        bindings, matched = match
        if isinstance(rule.result, Call):
            if _is_read_outside(editor, matched):
                continue
            if rule.result.type == "BroadcastTo":  # MindSpore's zeros are float32, whatever they stand for
                zero = Tensor("0.0", (), is_constant=True, value=0.0)
                like = replace(tensor, dtype=zero.dtype)
                editor.substitute(tensor, editor.add(op, "BroadcastTo", [zero, integers(like.shape)], like))
            else:
                _build(editor, rule.result, bindings, matched, tensor)
        else:
            editor.substitute(tensor, _build(editor, rule.result, bindings, matched))
        editor.note(op, rule.text, matched[1:] if isinstance(rule.result, Call) else ())
        return True
    return False


def _matches(
    editor: BodyEditor, term: Term, tensor: Tensor, bound: Bindings
) -> Iterator[tuple[Bindings, list[Op]]]:
    """Yields each way in which the term matches the tensor. It recurs only as deep as the term is."""
    if isinstance(term, float):
        value = scalar_value(tensor)
        if value is not None and stored(value, tensor.dtype) == term:
            yield bound, []
    elif isinstance(term, str):
        if bound.get(term, tensor) is tensor and (term not in _CONSTANTS or scalar_value(tensor) is not None):
            yield {**bound, term: tensor}, []
    elif (op := editor.producer(tensor)) and op.type == term.type and len(op.inputs) == len(term.operands):
        for operands in (term.operands, term.operands[::-1])[: 1 + (op.type in _COMMUTATIVE)]:
            partial = [(bound, [op])]
            for inner, operand in zip(operands, op.inputs, strict=True):
                partial = [
                    (more, ops + covered)
                    for so_far, ops in partial
                    for more, covered in _matches(editor, inner, operand, so_far)
                ]
            yield from partial


def _is_read_outside(editor: BodyEditor, matched: Matched) -> bool:
    inside = Counter(tensor for op in set(matched) for tensor in op.inputs)
    return any(editor.reads[op.output] > inside[op.output] for op in matched[1:])


def _build(
    editor: BodyEditor, term: Term, bound: Bindings, matched: Matched, output: Tensor | None = None
) -> Tensor:
    """Adds the ops that compute a term. With `output`, the last takes over that tensor and its name."""
    root = matched[0]
    if isinstance(term, float):
        return Tensor(str(term), (), root.output.dtype, is_constant=True, value=term)
    if isinstance(term, str):
        return integers(OPERANDS[term](matched)) if term in OPERANDS else bound[term]
    inputs = [_build(editor, operand, bound, matched) for operand in term.operands]
    attrs = next((op.attrs for op in matched if op.type == term.type), {})
    if output is not None:
        name = root.name if term.type == root.type else editor.claim(f"{root.name}/{term.type}-op0")
        editor.put(derived(root, term.type, inputs, output, attrs, name))
        return output
    if term.type == "Reshape":
        shape = inputs[1].value
    else:
        shape = root.output.shape if term.type == "ReduceSum" else _elementwise_shape(inputs)
    inner = editor.add(root, term.type, inputs, replace(root.output, shape=shape), **attrs)
    _fold(editor, inner)
    return editor.current(inner)


def _elementwise_shape(inputs: list[Tensor]) -> tuple[int, ...]:
    return infer("Add", [Tensor("", each.shape) for each in (inputs[0], inputs[-1])], {})[0][0]


PASS = Pass(arithmetic_simplify, "simplify", level=2)
