"""Device shapes and byte sizes."""

from collections.abc import Callable, Sequence
from math import prod

from explorer.graph.tensor import DEFAULT_FORMAT, DTYPE_BYTES, Shape

CUBE = 16
"""The edge of the blocks that the matrix unit works on."""

TBE_DTYPES = frozenset(DTYPE_BYTES) - {"bfloat16", "complex64", "complex128"}


def _blocks(length: int) -> int:
    return -(-length // CUBE)


def _fractal_z(n: int, c: int, h: int, w: int) -> Shape:
    return h * w * _blocks(c), _blocks(n), CUBE, CUBE


_FROM_NCHW: dict[str, Callable[[int, int, int, int], Shape]] = {
    "NCHW": lambda n, c, h, w: (n, c, h, w),
    "NHWC": lambda n, c, h, w: (n, h, w, c),
    "HWCN": lambda n, c, h, w: (h, w, c, n),
    "NC1HWC0": lambda n, c, h, w: (n, _blocks(c), h, w, CUBE),
    "NC1HWC0_C04": lambda n, c, h, w: (n, 1, h, w, 4),
    "FracZ": _fractal_z,
    "FRACTAL_Z": _fractal_z,
    "FRACTAL_Z_C04": lambda n, c, h, w: (_blocks(4 * h * w), _blocks(n), CUBE, CUBE),
    "C1HWNCoC0": lambda n, c, h, w: (_blocks(c), h, w, n, CUBE, CUBE),
}


def device_shape(shape: Shape, format: str, axes: str = "") -> Shape | None:
    """How a logical shape lies in memory, or None if the format cannot hold it.

    `axes` says which of N, C, H and W a shape of lower rank has; by default it starts at C.
    """
    if format in (DEFAULT_FORMAT, "ND"):
        return shape or (1,)
    if format == "FRACTAL_NZ":
        return _fractal_nz(shape or (1,))
    if format not in _FROM_NCHW or len(shape) > 4:
        return None
    names = "NCHW" if len(shape) == 4 else axes if len(axes) == len(shape) else "CHW"
    lengths = dict(zip(names, shape, strict=False))
    return _FROM_NCHW[format](*(lengths.get(axis, 1) for axis in "NCHW"))


def _fractal_nz(shape: Shape) -> Shape | None:
    if len(shape) == 1:
        return shape if shape[0] == 1 or shape[0] % CUBE == 0 else None
    *batch, rows, columns = shape
    return *batch, _blocks(columns), _blocks(rows), CUBE, CUBE


def byte_size(shape: Sequence[int], dtype: str) -> int:
    return prod(shape) * DTYPE_BYTES[dtype]
