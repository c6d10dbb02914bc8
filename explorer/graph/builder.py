"""Build a graph by writing ordinary expressions."""

from __future__ import annotations

import inspect
import linecache
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from explorer.graph.errors import ExplorerError, UnfilledError, look_up, nearest
from explorer.graph.graph import Frame, Graph, Op, UniqueNames
from explorer.graph.inference import Result, as_tuple, infer, inferable_ops, least_operands, reduced_axes
from explorer.graph.signatures import CONSTANT_OPERANDS, check_call
from explorer.graph.tensor import DEFAULT_FORMAT, DTYPE_BYTES, UNKNOWN_RANK, Shape, Tensor


def _operator(op_type: str, *, reflected: bool = False) -> Callable[[Value, Value | float], Value]:
    def apply(self: Value, other: Value | float) -> Value:
        return self.builder.op(op_type, *((other, self) if reflected else (self, other)))

    return apply


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor under construction. Python's operators add ops; `/` is RealDiv."""

    builder: OpBuilder
    tensor: Tensor

    @property
    def shape(self) -> Shape:
        return self.tensor.shape

    @property
    def dtype(self) -> str:
        return self.tensor.dtype

    __add__, __radd__ = _operator("Add"), _operator("Add", reflected=True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", reflected=True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("RealDiv"), _operator("RealDiv", reflected=True)
    __pow__, __rpow__ = _operator("Pow"), _operator("Pow", reflected=True)
    __lt__, __le__ = _operator("Less"), _operator("LessEqual")
    __gt__, __ge__ = _operator("Greater"), _operator("GreaterEqual")
    __matmul__ = _operator("MatMul")

    def __neg__(self) -> Value:
        return self.builder.op("Neg", self)

    def __repr__(self) -> str:
        return repr(self.tensor)


class OpBuilder:
    """Collects inputs and ops, inferring shapes and dtypes. `GraphBuilder` makes a model of them."""

    _checks_calls = False
    """Whether calls are validated and their source lines noted. Expansion recipes need neither."""

    def __init__(self, name: str = "graph") -> None:
        self._name = name
        self._inputs: list[Tensor] = []
        self._ops: list[Op] = []
        self._names = UniqueNames()
        self._made: Counter[str] = Counter()

    def input(
        self,
        name: str,
        shape: Sequence[int | str],
        dtype: str = "float32",
        *,
        format: str = DEFAULT_FORMAT,
        weight: bool = False,
    ) -> Value:
        """A graph input. A dimension may be -1 (unknown), or a name that stands for one unknown size."""
        dims = _dimensions(shape)
        symbols = tuple(map(str, shape)) if any(isinstance(dim, str) for dim in shape) else None
        tensor = Tensor(self._claim(name), dims, _checked(dtype), format, is_weight=weight, symbols=symbols)
        self._inputs.append(tensor)
        return Value(self, tensor)

    def constant(self, value: float | Sequence[float], dtype: str = "float32") -> Value:
        """A scalar or a vector that is known at compile time."""
        kind: Callable[[Any], Any] = bool if dtype == "bool" else int if "int" in dtype else float
        given = tuple(value) if isinstance(value, Sequence) else value
        held = tuple(map(kind, given)) if isinstance(given, tuple) else kind(given)
        if self._checks_calls and kind is not float and held != given:
            raise ExplorerError(f"The constant {value!r} would become {held!r} as {dtype}; add a Cast first.")
        shape = (len(held),) if isinstance(held, tuple) else ()
        return Value(self, Tensor(str(held), shape, _checked(dtype), is_constant=True, value=held))

    def op(self, type: str, *operands: Value | float, name: str | None = None, **attrs: Any) -> Value:
        """Add an op and return its first result.

        Other keywords are the op's attributes. `shape=`, `dtype=` and `format=` describe the result,
        for an op whose result cannot be inferred.
        """
        return self.results(type, *operands, name=name, **attrs)[0]

    def results(
        self, type: str, *operands: Value | float, name: str | None = None, **attrs: Any
    ) -> tuple[Value, ...]:
        """As `op`, but return every result. For an unknown op, give `outputs=[(shape, dtype), ...]`."""
        if not isinstance(type, str):
            raise ExplorerError(f'The op\'s type comes first, as in op("Exp", x); {type!r} is none.')
        tensors = self._tensors(type, operands)
        if self._checks_calls:
            check_call(type, len(tensors), attrs)
        layout = attrs.pop("format", tensors[0].format if tensors else DEFAULT_FORMAT)
        results = _result_types(type, tensors, attrs)
        constants = self._constant_operands(type, tensors, attrs)
        if name is None:
            name = self._names.claim(f"{type}-op{self._made[type]}")
            self._made[type] += 1
        else:
            name = self._claim(name)
        outputs = tuple(
            Tensor(f"{name}:{slot}" if slot else name, shape, dtype, layout, symbols=_symbols(shape, tensors))
            for slot, (shape, dtype) in enumerate(results)
        )
        stack = _calling_line() if self._checks_calls else ()
        self._ops.append(Op(name, type, (*tensors, *constants), outputs, attrs, stack=stack))
        values = tuple(Value(self, output) for output in outputs)
        if len(values) == 1:
            return values
        return tuple(self.op("TupleGetItem", v, self.constant(i, "int64")) for i, v in enumerate(values))

    def _graph(self, outputs: Sequence[Value]) -> Graph:
        if any(output is ... for output in outputs):  # type: ignore[comparison-overlap]
            raise UnfilledError("the graph's result")
        if not outputs or not all(isinstance(output, Value) for output in outputs):
            raise ExplorerError("build() takes the graph's outputs, as in build(y) or build(y, z).")
        results = tuple(dict.fromkeys(self._tensors("build()", outputs)))
        needed, ops = set(results), []
        for op in reversed(self._ops):
            if not needed.isdisjoint(op.outputs):
                needed.update(op.inputs)
                ops.append(op)
        if not ops:
            raise ExplorerError("The graph has no ops: its outputs are all inputs or constants.")
        return Graph(self._name, tuple(t for t in self._inputs if t in needed), tuple(reversed(ops)), results)

    def _claim(self, name: str) -> str:
        if not isinstance(name, str) or not name:
            raise ExplorerError(f'A name must be a string such as "x", not {name!r}.')
        if self._names.claim(name) != name:
            raise ExplorerError(f"The name {name!r} is already in use in this graph.")
        return name

    def _tensors(self, reader: str, operands: Sequence[Value | float]) -> list[Tensor]:
        values = [operand for operand in operands if isinstance(operand, Value)]
        if any(value.builder is not self for value in values):
            raise ExplorerError(f"{reader} was given a value from another GraphBuilder.")
        for operand in operands:
            if not isinstance(operand, Value | int | float):
                raise ExplorerError(f"{reader} takes values and numbers; give {operand!r} by keyword.")
        data = values[1:] if reader == "Select" else values
        dtype = data[-1].dtype if data else "float32"
        return [(each if isinstance(each, Value) else self.constant(each, dtype)).tensor for each in operands]

    def _constant_operands(self, op_type: str, data: Sequence[Tensor], attrs: dict[str, Any]) -> list[Tensor]:
        if op_type.startswith("Reduce") and op_type in CONSTANT_OPERANDS:
            attrs["axis"] = reduced_axes(attrs.get("axis", ()), len(data[0].shape))
            attrs.setdefault("keep_dims", False)
        if op_type == "StridedSlice" and "begin" in attrs:
            attrs.setdefault("strides", (1,) * len(attrs["begin"]))
        given = [attrs.pop(name) for name in CONSTANT_OPERANDS.get(op_type, ()) if name in attrs]
        return [self.constant(as_tuple(value), "int64").tensor for value in given]


def inferred_op(name: str, op_type: str, inputs: Sequence[Tensor], attrs: Mapping[str, Any]) -> Op:
    """Makes one op that reads existing tensors, and infers its results."""
    check_call(op_type, len(inputs), attrs)
    builder = OpBuilder()
    builder.op(op_type, *(Value(builder, tensor) for tensor in inputs), name=name, **attrs)
    return builder._ops[0]


def _dimensions(shape: Sequence[int | str]) -> Shape:
    if isinstance(shape, str) or not isinstance(shape, Iterable):
        raise ExplorerError(f'Give the shape as a tuple, such as (32, 64) or ("batch", 64), not {shape!r}.')
    dims = as_tuple([-1 if isinstance(dim, str) else dim for dim in shape])
    if dims != UNKNOWN_RANK and min(dims, default=0) < -1:
        raise ExplorerError(f"A dimension is a size, a name, or -1 if unknown; {shape!r} has {min(dims)}.")
    return dims


def _checked(dtype: str) -> str:
    look_up("dtype", dtype, DTYPE_BYTES)
    return dtype


def _result_types(op_type: str, operands: Sequence[Tensor], attrs: dict[str, Any]) -> list[Result]:
    """Infer the results, or take them out of `attrs` where the caller gave them."""
    if "outputs" in attrs:
        return [(tuple(shape), _checked(dtype)) for shape, dtype in attrs.pop("outputs")]
    dtype = attrs.pop("dtype", None)
    if op_type == "Cast" and dtype:
        attrs["dst_type"] = dtype
    if "shape" in attrs and "shape" not in CONSTANT_OPERANDS.get(op_type, ()):
        default = operands[0].dtype if operands else "float32"
        return [(as_tuple(attrs.pop("shape")), _checked(dtype or default))]
    if least_operands(op_type) is None:
        hint = "".join(f" Did you mean {name}?" for name in nearest(op_type, inferable_ops(), 1))
        raise ExplorerError(f"The result of {op_type!r} cannot be inferred; give it with shape=....{hint}")
    return [(shape, _checked(dtype or inferred)) for shape, inferred in infer(op_type, operands, attrs)]


def _symbols(shape: Shape, operands: Sequence[Tensor]) -> tuple[str, ...] | None:
    """Name an unknown dimension if the operands, aligned at their last axis, agree on its name."""
    if -1 not in shape:
        return None
    symbols = []
    for axis in range(-len(shape), 0):
        unknown = [t for t in operands if len(t.shape) >= -axis and t.shape[axis] == -1]
        names = {t.symbols[axis] if t.symbols else "-1" for t in unknown}
        symbols.append(names.pop() if shape[axis] == -1 and len(names) == 1 else str(shape[axis]))
    return tuple(symbols)


def _calling_line() -> tuple[Frame, ...]:
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("explorer.graph."):
        frame = frame.f_back
    if frame is None:
        return ()
    path, line = frame.f_code.co_filename, frame.f_lineno
    file = "cell" if "ipykernel" in path else path.replace("\\", "/").rpartition("/")[2]
    return (Frame(file, line, linecache.getline(path, line).strip()),)
