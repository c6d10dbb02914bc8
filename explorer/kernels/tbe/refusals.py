"""Why no TBE request can be written for an op or a scope. Each reason names the op to blame."""

from dataclasses import dataclass
from typing import Any

from explorer.fusion.reason import Reason, counted
from explorer.graph.tensor import Shape, shape_text


@dataclass(frozen=True, slots=True)
class Refusal(Reason):
    op: str


class RefusedError(Exception):
    """Carries a refusal out to the function that returns it."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal)
        self.refusal = refusal


@dataclass(frozen=True, slots=True)
class NotAKernel(Refusal):
    code = "not-a-kernel"

    def __str__(self) -> str:
        return f"{self.op} only passes values on, so there is nothing to compile"


@dataclass(frozen=True, slots=True)
class UnknownShape(Refusal):
    code = "unknown-shape"
    shape: Shape

    def __str__(self) -> str:
        return f"{self.op} has a tensor of shape {shape_text(self.shape)}, whose size is not known"


@dataclass(frozen=True, slots=True)
class UnsupportedDtype(Refusal):
    code = "unsupported-dtype"
    dtype: str

    def __str__(self) -> str:
        return f"{self.op} has a {self.dtype} tensor, and TBE has no such type"


@dataclass(frozen=True, slots=True)
class NoDeviceShape(Refusal):
    code = "no-device-shape"
    shape: Shape
    format: str

    def __str__(self) -> str:
        return f"{self.op} has a tensor of shape {shape_text(self.shape)}, which has no {self.format} layout"


@dataclass(frozen=True, slots=True)
class MissingInput(Refusal):
    code = "missing-input"
    input: str

    def __str__(self) -> str:
        return f"{self.op} lacks its required input {self.input}"


@dataclass(frozen=True, slots=True)
class MissingOutput(Refusal):
    code = "missing-output"
    output: str

    def __str__(self) -> str:
        return f"{self.op} lacks its required output {self.output}"


@dataclass(frozen=True, slots=True)
class TooManyInputs(Refusal):
    code = "too-many-inputs"
    given: int
    registered: int

    def __str__(self) -> str:
        return f"{self.op} has {counted(self.given, 'input')} but is registered with {self.registered}"


@dataclass(frozen=True, slots=True)
class UnsizedDynamicInput(Refusal):
    code = "unsized-dynamic-input"
    input: str

    def __str__(self) -> str:
        return f"{self.op} has no entry in dyn_input_sizes for its dynamic input {self.input}"


@dataclass(frozen=True, slots=True)
class DynamicOutputNotAlone(Refusal):
    code = "dynamic-output-not-alone"
    output: str

    def __str__(self) -> str:
        return f"{self.op} is registered with other outputs beside the dynamic output {self.output}"


@dataclass(frozen=True, slots=True)
class MissingAttr(Refusal):
    code = "missing-attr"
    attr: str

    def __str__(self) -> str:
        return f"the custom op {self.op} lacks its required attribute {self.attr}"


@dataclass(frozen=True, slots=True)
class WrongAttrType(Refusal):
    code = "wrong-attr-type"
    attr: str
    type: str
    value: Any

    def __str__(self) -> str:
        return f"{self.op} has {self.attr}={self.value!r}, which is registered as {self.type}"


@dataclass(frozen=True, slots=True)
class InputReadTwice(Refusal):
    code = "input-read-twice"
    tensor: str

    def __str__(self) -> str:
        return (
            f"{self.op} makes a second read of {self.tensor}, "
            "and a tensor from outside a scope may feed only one slot in it"
        )


@dataclass(frozen=True, slots=True)
class TooFewToReorder(Refusal):
    code = "too-few-to-reorder"
    outside: int
    needed: int

    def __str__(self) -> str:
        return (
            f"{self.op} has {counted(self.outside, 'input')} from outside the scope, "
            f"and MindSpore reorders the first {self.needed} without checking that they exist"
        )


@dataclass(frozen=True, slots=True)
class NothingToReshape(Refusal):
    code = "nothing-to-reshape"
    convolution: str

    def __str__(self) -> str:
        return (
            f"{self.op} shares a scope with {self.convolution}, "
            "so it needs an input from outside whose height and width can be merged, and has none"
        )
