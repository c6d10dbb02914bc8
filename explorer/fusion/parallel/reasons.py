"""Why parallel fusion does not run, why a window ends, and why a kernel is left out."""

from dataclasses import dataclass
from typing import ClassVar

from explorer.fusion.reason import Reason, counted


@dataclass(frozen=True, slots=True)
class NotOnDevice(Reason):
    code: ClassVar[str] = "parallel-device"
    device: str
    is_forced: bool

    def __str__(self) -> str:
        forced = "; forced on with --enable_pass, it fails the compilation" if self.is_forced else ""
        return f"parallel fusion runs on GPU and Ascend, not on {self.device}{forced}"


@dataclass(frozen=True, slots=True)
class NotEnabled(Reason):
    code: ClassVar[str] = "parallel-not-enabled"

    def __str__(self) -> str:
        return (
            "parallel fusion is off; --enable_parallel_fusion switches it on, and is the default at level 3"
        )


@dataclass(frozen=True, slots=True)
class SwitchedOff(Reason):
    code: ClassVar[str] = "parallel-switched-off"
    flag: str

    def __str__(self) -> str:
        return f"--{self.flag} switches parallel fusion off"


@dataclass(frozen=True, slots=True)
class NotAKernel(Reason):
    code: ClassVar[str] = "parallel-plain-op"

    def __str__(self) -> str:
        return "only composite kernels are packed, and this is a plain op"


@dataclass(frozen=True, slots=True)
class Stitched(Reason):
    code: ClassVar[str] = "parallel-stitched"

    def __str__(self) -> str:
        return "a stitched kernel cannot be packed"


@dataclass(frozen=True, slots=True)
class DynamicShape(Reason):
    code: ClassVar[str] = "parallel-dynamic-shape"
    device: str

    def __str__(self) -> str:
        return f"on {self.device}, a kernel with unknown dimensions is not packed"


@dataclass(frozen=True, slots=True)
class FormedLater(Reason):
    code: ClassVar[str] = "parallel-formed-later"

    def __str__(self) -> str:
        return "the cluster pass for dynamic shapes forms it only after parallel fusion"


@dataclass(frozen=True, slots=True)
class HoldsMatMul(Reason):
    code: ClassVar[str] = "parallel-matmul"
    op_type: str

    def __str__(self) -> str:
        return f"on Ascend, a kernel that holds a {self.op_type} is not packed"


@dataclass(frozen=True, slots=True)
class InNoGroup(Reason):
    code: ClassVar[str] = "parallel-no-group"

    def __str__(self) -> str:
        return "it lies on no branch that runs beside another branch with a kernel"


@dataclass(frozen=True, slots=True)
class NoPartnerLeft(Reason):
    code: ClassVar[str] = "parallel-no-partner"

    def __str__(self) -> str:
        return "no other branch of its group has a kernel left for it"


@dataclass(frozen=True, slots=True)
class WindowFull(Reason):
    code: ClassVar[str] = "parallel-window-full"
    limit: int

    def __str__(self) -> str:
        return f"max_num_for_fuse allows {counted(self.limit, 'kernel')} in a launch"


@dataclass(frozen=True, slots=True)
class NoGain(Reason):
    code: ClassVar[str] = "parallel-no-gain"
    weights: tuple[int, ...]

    def __str__(self) -> str:
        weights = " and ".join(f"{weight:,}" for weight in self.weights)
        return f"with weights of {weights}, no work is hidden behind the heaviest kernel"


@dataclass(frozen=True, slots=True)
class OverBudget(Reason):
    """A window would hold more of something than one launch may."""

    unit: ClassVar[str]
    needed: int
    limit: int

    def __str__(self) -> str:
        return f"{self.needed:,} {self.unit} in one launch would pass the limit of {self.limit:,}"


@dataclass(frozen=True, slots=True)
class TooManyParameters(OverBudget):
    code: ClassVar[str] = "parallel-parameters"
    unit: ClassVar[str] = "inputs and outputs"


@dataclass(frozen=True, slots=True)
class TooManyBlocks(OverBudget):
    code: ClassVar[str] = "parallel-blocks"
    unit: ClassVar[str] = "blocks"


@dataclass(frozen=True, slots=True)
class TooManyOps(OverBudget):
    code: ClassVar[str] = "parallel-ops"
    unit: ClassVar[str] = "ops"


@dataclass(frozen=True, slots=True)
class ClosesCycle(Reason):
    """A fault of MindSpore's that we reproduce."""

    code: ClassVar[str] = "parallel-cycle"
    kernel: str
    user: str

    def __str__(self) -> str:
        return (
            f"the packed kernel would wait for itself, by way of {self.user}, which reads {self.kernel}: "
            "the search does not see the edges that were cut"
        )
