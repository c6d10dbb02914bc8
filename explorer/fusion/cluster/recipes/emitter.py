"""What a recipe works with, and how its expression becomes ops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from explorer.fusion.cluster.refusals import RecipeDeclined, RecipeNotModelled
from explorer.fusion.settings import Settings
from explorer.graph import DEFAULT_FORMAT, ExplorerError, Op, Shape, Value
from explorer.graph.builder import OpBuilder
from explorer.graph.inference import reduced_axes

Recipe = Callable[..., Value | tuple[Value, ...]]
"""Takes the emitter and then the op's leading operands, and gives the op's results."""

RECIPES: dict[str, Recipe] = {}

_AnyRecipe = TypeVar("_AnyRecipe", bound=Recipe)


class DeclinedError(Exception):
    """MindSpore's recipe gives up on this op."""


class NotModelledError(Exception):
    """MindSpore's recipe has a branch for this op that is not written here."""


def recipe(*op_types: str) -> Callable[[_AnyRecipe], _AnyRecipe]:
    def register(function: _AnyRecipe) -> _AnyRecipe:
        RECIPES.update(dict.fromkeys(op_types, function))
        return function

    return register


class Emitter:
    """Writes one op's expansion. Python's `/` on values gives a RealDiv, and `emit("Div", ...)` a Div."""

    def __init__(self, op: Op, settings: Settings) -> None:
        self.op = op
        self.device = settings.target.device
        self.release = settings.release
        self.is_revised = op.type in self.release["revised_recipes"]
        self.formats = op.read_formats or tuple(t.format for t in op.operands if not t.is_constant)
        self.builder = OpBuilder()
        self.operands = [Value(self.builder, tensor) for tensor in op.operands]

    def __call__(self, op_type: str, *operands: Value | float, **attrs: Any) -> Value:
        return self.builder.op(op_type, *operands, **attrs)

    def require(self, condition: object, otherwise: str) -> None:
        if not condition:
            raise DeclinedError(otherwise)

    def require_one_format(self, *alike: str) -> None:
        formats = set(self.formats)
        self.require(len(formats) <= 1 or formats.issubset(alike), "its inputs differ in format")

    def require_dtype(self, x: Value, *dtypes: str) -> None:
        self.require(x.dtype in dtypes, f"it does not take {x.dtype}")

    def require_format(self, *others: str) -> None:
        """Declines unless the op has the default format or one of these. FRACTAL_NZ is not modelled."""
        for layout in self.formats:
            if layout == "FRACTAL_NZ":
                raise NotModelledError
            self.require(layout in (DEFAULT_FORMAT, *others), f"it does not take the format {layout}")

    def setting(self, name: str, position: int, default: Any = None) -> Any:
        """Reads a value that is a constant operand in some releases and an attribute in others."""
        if position >= len(self.operands):
            value = self.op.attrs.get(name, default)
            self.require(value is not None, f"it has no {name}")
            return value
        tensor = self.operands[position].tensor
        self.require(tensor.is_constant, f"its {name} is not a constant")
        return default if tensor.value is None else tensor.value

    def axes(self, x: Value, position: int, default: int | tuple[int, ...]) -> tuple[int, ...]:
        axis, rank = self.setting("axis", position, default), len(x.shape)
        each = axis if isinstance(axis, Sequence) else (axis,)
        self.require(
            all(isinstance(a, int) and -rank <= a < rank for a in each), f"{axis} is not an axis of it"
        )
        return reduced_axes(each, rank)

    def cast(self, x: Value, dtype: str) -> Value:
        return x if x.dtype == dtype else self("Cast", x, dtype=dtype)

    def widened(self, x: Value) -> Value:
        """Casts the value to float32, if this release's recipe for the op computes in float32."""
        return self.cast(x, "float32") if self.op.type in self.release["widened_recipes"] else x

    def optional(self, position: int) -> Value | None:
        given = self.operands[position]
        return None if given.tensor.is_constant and given.tensor.value is None and not given.shape else given

    def sum(self, x: Value, axes: Sequence[int], keep_dims: bool = True) -> Value:
        return self("ReduceSum", x, axis=tuple(axes), keep_dims=keep_dims, skip_mode=False)

    def max(self, x: Value, axes: Sequence[int]) -> Value:
        return self("ReduceMax", x, axis=tuple(axes), keep_dims=True)

    def reshape(self, x: Value, shape: Shape) -> Value:
        self.require(shape.count(-1) <= 1, "more than one dimension is unknown")
        return self("Reshape", x, shape=shape)


def apply_recipe(op: Op, settings: Settings) -> tuple[Op, ...] | RecipeDeclined | RecipeNotModelled:
    """Returns the ops that replace `op`. Their names start with its name, and they make its outputs."""
    if op.type not in RECIPES:
        return RecipeNotModelled(op)
    function, emit = RECIPES[op.type], Emitter(op, settings)
    wanted = function.__code__.co_argcount - 1
    try:
        emit.require(len(emit.operands) >= wanted, f"it needs {wanted} inputs")
        results = function(emit, *emit.operands[:wanted])
        return _parts(emit, results if isinstance(results, tuple) else (results,))
    except NotModelledError:
        return RecipeNotModelled(op)
    except (DeclinedError, ExplorerError) as error:
        return RecipeDeclined(op, str(error).rstrip("."))


def _parts(emit: Emitter, results: tuple[Value, ...]) -> tuple[Op, ...]:
    """Collects the recipe's ops. Extra results are side effects, such as an optimizer's updates."""
    op = emit.op
    emit.require(len(results) >= len(op.outputs), f"it gives {len(results)} results, not {len(op.outputs)}")
    tensors = {}
    for result, output in zip(results, op.outputs, strict=False):
        made = result.tensor.type_text
        emit.require(made == output.type_text, f"it would give {made}, not {output.type_text}")
        tensors[result.tensor] = output
    written = emit.builder._graph(results)
    parts = []
    for part in written.ops:
        name = f"{op.name}/{part.name}"
        output = tensors.setdefault(part.output, replace(part.output, name=name))
        inputs = tuple([tensors.get(tensor, tensor) for tensor in part.inputs])
        marks = {"expand_from": op.type}
        parts.append(
            Op(name, part.type, inputs, (output,), part.attrs, marks, op.stack, op.stack_is_approximate)
        )
    return tuple(parts)
