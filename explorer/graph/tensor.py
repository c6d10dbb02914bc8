"""Tensors and their dtypes."""

from dataclasses import dataclass
from math import prod
from typing import Any

Shape = tuple[int, ...]
"""`()` is a scalar, -1 an unknown dimension and `(-2,)` an unknown rank."""

DEFAULT_FORMAT = "DefaultFormat"
UNKNOWN_RANK: Shape = (-2,)
MONAD = "monad"
"""The dtype of the tokens that order side effects. They make edges but carry no data."""

DTYPE_BYTES = {
    "bool": 1,
    "bfloat16": 2,
    **{f"float{bits}": bits // 8 for bits in (16, 32, 64)},
    **{f"{kind}{bits}": bits // 8 for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{f"complex{bits}": bits // 8 for bits in (64, 128)},
}


@dataclass(frozen=True, slots=True, eq=False)
class Tensor:
    """A value in a graph. Tensors compare by identity: two reads of one object are two uses of one value."""

    name: str
    shape: Shape
    dtype: str = "float32"
    format: str = DEFAULT_FORMAT
    is_constant: bool = False
    value: Any = None
    """A constant's number, bool, text or tuple of them; None where the source did not print it."""
    is_sequence: bool | None = None
    """Whether a constant is a tuple rather than a tensor, where the source tells."""
    is_weight: bool = False
    symbols: tuple[str, ...] | None = None
    """A name per dimension. Unknown dimensions are equal only if they bear the same name."""
    logical_shape: Shape | None = None
    """The shape that the user wrote, where `shape` has been laid out for a device format."""

    @property
    def written_shape(self) -> Shape:
        """The user's shape, whether or not it has been laid out for a device format."""
        return self.shape if self.logical_shape is None else self.logical_shape

    @property
    def is_dynamic(self) -> bool:
        return -1 in self.shape or -2 in self.shape

    @property
    def elements(self) -> int | None:
        """The number of elements, or None if a dimension is unknown."""
        return None if self.is_dynamic else prod(self.shape)

    @property
    def nbytes(self) -> int | None:
        """The size in bytes, or None if a dimension is unknown. A monad has 0."""
        elements = self.elements
        return None if elements is None else elements * DTYPE_BYTES.get(self.dtype, 0)

    @property
    def type_text(self) -> str:
        return f"{self.dtype}{shape_text(self.shape)}"

    def __repr__(self) -> str:
        return f"<{self.name}: {self.type_text}>"


def shape_text(shape: Shape) -> str:
    if shape == UNKNOWN_RANK:
        return "[…]"
    return "[" + ", ".join("?" if dim < 0 else str(dim) for dim in shape) + "]"
