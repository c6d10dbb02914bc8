"""Why an op stays outside the clusters."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from explorer.fusion.reason import Reason
from explorer.graph import Op, Tensor

ListName = Literal["expand", "cluster"]


@dataclass(frozen=True, slots=True)
class Refusal(Reason):
    op: Op


@dataclass(frozen=True, slots=True)
class Plumbing(Refusal):
    code: ClassVar[str] = "plumbing"

    def __str__(self) -> str:
        return f"{self.op.type} only routes values or orders side effects, and is never fused"


@dataclass(frozen=True, slots=True)
class PassOff(Refusal):
    code: ClassVar[str] = "pass-off"
    name: str
    flag: Literal["opt_level", "disable_pass"]

    def __str__(self) -> str:
        return f"--{self.flag} switches off the pass {self.name}, which would take {self.op.type}"


@dataclass(frozen=True, slots=True)
class NotListed(Refusal):
    code: ClassVar[str] = "not-listed"
    list: ListName
    cause: Literal["absent", "level", "opt-in", "disabled", "only", "capability"]
    level: int | None = None
    """The fusion_ops_level from which the target lists the op; None if it never does."""

    def __str__(self) -> str:
        name, kind = self.op.type, self.list
        return {
            "absent": f"{name} is not on this target's list of ops to {kind}",
            "level": f"{name} is on the list of ops to {kind} only from --fusion_ops_level={self.level}",
            "opt-in": f"this code generator leaves {name} out unless --enable_{kind}_ops names it",
            "disabled": f"--disable_{kind}_ops names {name}",
            "only": f"--enable_{kind}_ops_only does not name {name}",
            "capability": f"MindSpore would {kind} {name} only on a GPU of compute capability 7 (V100, T4)",
        }[self.cause]


@dataclass(frozen=True, slots=True)
class Collective(NotListed):
    """An op that is on no list because it communicates between the ranks of a distributed job."""

    code: ClassVar[str] = "collective"

    def __str__(self) -> str:
        return f"{self.op.type} exchanges data with other ranks, which needs the whole tensor in memory"


@dataclass(frozen=True, slots=True)
class KeptBasic(Refusal):
    code: ClassVar[str] = "kept-basic"
    attribute: str

    def __str__(self) -> str:
        return f"{self.op.type} has the attribute {self.attribute}, which keeps an op out of fusion"


@dataclass(frozen=True, slots=True)
class DynamicShape(Refusal):
    code: ClassVar[str] = "dynamic-shape"
    tensor: Tensor

    def __str__(self) -> str:
        return f"{self.op.type} works on {self.tensor.type_text}, whose shape is not known at compile time"


@dataclass(frozen=True, slots=True)
class ComplexData(Refusal):
    code: ClassVar[str] = "complex-data"
    dtype: str

    def __str__(self) -> str:
        return f"{self.op.type} works on {self.dtype}, and complex ops are not clustered"


@dataclass(frozen=True, slots=True)
class VariableOperand(Refusal):
    code: ClassVar[str] = "variable-operand"
    position: int

    def __str__(self) -> str:
        return f"input {self.position} of {self.op.type} gives a shape or an axis but is not a constant"


@dataclass(frozen=True, slots=True)
class EmptyOutput(Refusal):
    code: ClassVar[str] = "empty-output"
    tensor: Tensor

    def __str__(self) -> str:
        return f"{self.op.type} gives {self.tensor.type_text}, which has no elements"


@dataclass(frozen=True, slots=True)
class WritesThroughView(Refusal):
    code: ClassVar[str] = "writes-through-view"
    view: Op

    def __str__(self) -> str:
        return f"{self.op.type} writes in place and reads the view {self.view.short_name}"


@dataclass(frozen=True, slots=True)
class HostInput(Refusal):
    code: ClassVar[str] = "host-input"
    producer: Op

    def __str__(self) -> str:
        return f"{self.op.type} reads {self.producer.short_name}, which fell back to the host"


@dataclass(frozen=True, slots=True)
class DvmRefuses(Refusal):
    code: ClassVar[str] = "dvm-unsupported"
    test: Literal["dtype", "mixed-dtypes", "format", "rank", "shape", "attribute", "inputs"]
    needs: str
    found: str

    def __str__(self) -> str:
        return f"DVM takes {self.op.type} only with {self.needs}, and this one has {self.found}"


@dataclass(frozen=True, slots=True)
class NoRecipe(Refusal):
    code: ClassVar[str] = "no-recipe"

    def __str__(self) -> str:
        return f"MindSpore has no recipe that expands {self.op.type}"


@dataclass(frozen=True, slots=True)
class RecipeNotModelled(Refusal):
    code: ClassVar[str] = "recipe-not-modelled"

    def __str__(self) -> str:
        return f"MindSpore would try to expand this {self.op.type}, but the explorer lacks that recipe"


@dataclass(frozen=True, slots=True)
class RecipeDeclined(Refusal):
    code: ClassVar[str] = "recipe-declined"
    cause: str

    def __str__(self) -> str:
        return f"the recipe for {self.op.type} declines: {self.cause}"


@dataclass(frozen=True, slots=True)
class LoneAssign(Refusal):
    code: ClassVar[str] = "lone-assign"

    def __str__(self) -> str:
        return "no other op joined this Assign, and an Assign alone does not become a cluster"


@dataclass(frozen=True, slots=True)
class RecordedOutside(Refusal):
    """The rules admit the op, yet the real compiler left it out."""

    code: ClassVar[str] = "recorded-outside"
    list: ListName

    def __str__(self) -> str:
        return (
            f"this target and these flags would {self.list} {self.op.type}, but the dump has it outside "
            "the clusters, so it was probably made with others"
        )
