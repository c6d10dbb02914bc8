"""Why a row does not match, and why an op gets no kernel."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from explorer.fusion.reason import Reason, counted
from explorer.kernels.selection.registries import Dtypes, Row, rows_of, tables_version

Side = Literal["input", "output"]

MIN_HALF_CAPABILITY = 6
FULL_HALF_CAPABILITY = 7


@dataclass(frozen=True, slots=True)
class DtypeDiffers(Reason):
    code: ClassVar[str] = "dtype-differs"
    side: Side
    slot: int
    has: str
    wanted: str

    def __str__(self) -> str:
        return f"{self.side} {self.slot} is {self.has}, not {self.wanted}"


@dataclass(frozen=True, slots=True)
class CountDiffers(Reason):
    code: ClassVar[str] = "count-differs"
    side: Side
    has: int
    wanted: int

    def __str__(self) -> str:
        return f"the op has {counted(self.has, self.side)}, not {self.wanted}"


@dataclass(frozen=True, slots=True)
class SlowHalf(Reason):
    code: ClassVar[str] = "slow-half"
    capability: int

    def __str__(self) -> str:
        return f"float16 is meant for compute capability {FULL_HALF_CAPABILITY} and up, not {self.capability}"


@dataclass(frozen=True, slots=True)
class Failure(Reason):
    """An op gets no kernel, and the compilation ends."""

    op: str
    """The op's type, as the registries spell it."""

    @property
    def error_text(self) -> str:
        """MindSpore's own message, to the letter."""
        raise NotImplementedError


@dataclass(frozen=True, slots=True)
class Unregistered(Failure):
    code: ClassVar[str] = "unregistered-op"

    @property
    def error_text(self) -> str:
        return f"Unsupported op [{self.op}]"

    def __str__(self) -> str:
        return f"{self.op} is in neither registry of MindSpore {tables_version()}"


@dataclass(frozen=True, slots=True)
class WrongCount(Failure):
    code: ClassVar[str] = "wrong-count"
    count: CountDiffers

    @property
    def error_text(self) -> str:
        return f"op[{self.op}] {self.count.side.capitalize()} size is mismatching!"

    def __str__(self) -> str:
        return f"{self.count}, which is fatal for an op with a native kernel: AKG is not tried"


@dataclass(frozen=True, slots=True)
class NoHalf(Failure):
    code: ClassVar[str] = "no-half"
    capability: int

    @property
    def error_text(self) -> str:
        return (
            "Half precision ops can be used on Devices which computing capacity is >= "
            f"{MIN_HALF_CAPABILITY}, but the current device's computing capacity is {self.capability}"
        )

    def __str__(self) -> str:
        return (
            f"a float16 input needs compute capability {MIN_HALF_CAPABILITY} or more, not {self.capability}"
        )


@dataclass(frozen=True, slots=True)
class NoMatchingRow(Failure):
    code: ClassVar[str] = "no-matching-row"
    inputs: Dtypes
    outputs: Dtypes

    @property
    def error_text(self) -> str:
        # MindSpore lists AKG rows only for want of native ones, runs their inputs together and loses their
        # outputs.
        rows = [row.sized(len(self.inputs), len(self.outputs)) for row in rows_of(self.op)]
        native = [row for row in rows if row.registry == "native"]
        items = [f"in[{' '.join(row.inputs)}], out[{' '.join(row.outputs)}]; " for row in native]
        supported = "".join(items or [f"in[{''.join(row.inputs)}], out[]; " for row in rows])
        inputs, outputs = ("".join(f"{dtype} " for dtype in side) for side in (self.inputs, self.outputs))
        return (
            f"Select GPU kernel op[{self.op}] fail! Incompatible data type!\n"
            f"The supported data types are {supported}, but get in [{inputs}] out [{outputs}]"
        )

    def __str__(self) -> str:
        return f"no row of {self.op} takes {Row('native', self.inputs, self.outputs)}"
