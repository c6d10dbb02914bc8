"""Why recompute makes no copy. "It" is the area that the verdict is on; ops go by name."""

from dataclasses import dataclass
from typing import ClassVar

from explorer.fusion.reason import Reason, counted, listed
from explorer.fusion.split.op_classes import OpClass


@dataclass(frozen=True, slots=True)
class NothingShared(Reason):
    code: ClassVar[str] = "nothing-shared"

    def __str__(self) -> str:
        return "no result that leaves it has a second use, so a copy would save nothing"


@dataclass(frozen=True, slots=True)
class NothingToCompute(Reason):
    code: ClassVar[str] = "nothing-to-compute"
    op_class: OpClass

    def __str__(self) -> str:
        return f"it is {self.op_class}, and only areas above RESHAPE are given copies"


@dataclass(frozen=True, slots=True)
class SeveralUses(Reason):
    code: ClassVar[str] = "several-uses"
    count: int

    def __str__(self) -> str:
        return f"it has {self.count} uses of the area's shared results, and a copy replaces exactly one"


@dataclass(frozen=True, slots=True)
class HeavyChain(Reason):
    code: ClassVar[str] = "heavy-chain"
    op: str
    op_class: OpClass

    def __str__(self) -> str:
        return f"the chain to copy includes {self.op}, which is {self.op_class}"


@dataclass(frozen=True, slots=True)
class ForkedChain(Reason):
    code: ClassVar[str] = "forked-chain"
    op: str
    inputs: int

    def __str__(self) -> str:
        return f"the chain to copy includes {self.op}, which has {self.inputs} inputs"


@dataclass(frozen=True, slots=True)
class LongChain(Reason):
    code: ClassVar[str] = "long-chain"
    op: str
    bound: int

    def __str__(self) -> str:
        return f"the chain that ends in {self.op} has more than {self.bound} ops"


@dataclass(frozen=True, slots=True)
class CostlyChain(Reason):
    code: ClassVar[str] = "costly-chain"
    op: str
    read: int
    written: int

    def __str__(self) -> str:
        return (
            f"computing {self.op} again would read {counted(self.read, 'byte')} to save reading "
            f"{self.written:,}"
        )


@dataclass(frozen=True, slots=True)
class CopyNotWanted(Reason):
    code: ClassVar[str] = "copy-not-wanted"
    ops: tuple[str, ...]

    def __str__(self) -> str:
        return f"no pattern would choose first to fuse it with a copy of {listed(list(self.ops))}"
