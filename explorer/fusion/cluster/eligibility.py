"""The tests that an op must pass to be expanded or clustered, in MindSpore's order."""

from __future__ import annotations

from explorer.fusion.cluster import dvm
from explorer.fusion.cluster.op_lists import OpList, known_recipes
from explorer.fusion.cluster.recipes import apply_recipe
from explorer.fusion.cluster.refusals import (
    ComplexData,
    DvmRefuses,
    DynamicShape,
    EmptyOutput,
    HostInput,
    KeptBasic,
    NoRecipe,
    PassOff,
    Plumbing,
    RecipeDeclined,
    RecipeNotModelled,
    Refusal,
    VariableOperand,
    WritesThroughView,
)
from explorer.fusion.editing import SHAPE_OPERANDS
from explorer.fusion.passes import schedule
from explorer.fusion.settings import Settings
from explorer.graph import Graph, Op
from explorer.graph.graph import PLUMBING
from explorer.graph.tensor import UNKNOWN_RANK

EXPANDER, CLUSTER = "cluster.graph_kernel_expander", "cluster.graph_kernel_cluster"
_BASIC_IF_TRUE = ("skip", "is_internal_output_nop_node")
_BASIC_IF_PRESENT = (
    "inplace_group",
    "inplace_algo",
    "inplace_output_index",
    "aggregate",
    "aggregate_input_index",
)
_DYNAMIC_RECIPES = ("ReLU", "ReluGrad", "BiasAdd", "BiasAddGrad", "Dropout")
_INDEX_AND_VALUE = ("ArgMaxWithValue", "ArgMinWithValue")


class Eligibility:
    """Tells whether the plain ops of one graph are expanded or clustered under one set of settings."""

    def __init__(self, graph: Graph, settings: Settings) -> None:
        self.expand_list = OpList.of("expand", settings)
        self.cluster_list = OpList.of("cluster", settings)
        self.known_recipes = known_recipes(settings)
        self._graph = graph
        self._settings = settings
        self._passes = {each.name for each in schedule(settings) if each.is_on}
        self.clusters_late = "build.graph_kernel_cluster_for_dynshape" in self._passes
        self._is_dvm = settings.generator == "DVM"

    def passes_over(self, op: Op) -> bool:
        """Whether the expander ignores the op. This quick test settles most ops."""
        return op.type not in self.expand_list.types and f"C{op.type}" not in self.known_recipes

    def expand(self, op: Op) -> tuple[Op, ...] | Refusal:
        """The ops that replace this one, or why it stays."""
        if refusal := _plumbing(op) or self._kept_basic(op):
            return refusal
        if not self._is_dvm and any(tensor.dtype.startswith("complex") for tensor in op.operands):
            unknown = RecipeNotModelled if f"C{op.type}" in self.known_recipes else NoRecipe
            return self._pass_off(op, EXPANDER) or unknown(op)
        return (
            self.expand_list.check(op)
            or self._pass_off(op, EXPANDER)
            or (dvm.check_expand(op, self._settings.release) if self._is_dvm else None)
            or self._writes_through_view(op)
            or self._empty_output(op)
            or self._too_dynamic_to_expand(op)
            or self._index_is_used(op)
            or (apply_recipe(op, self._settings) if op.type in self.known_recipes else NoRecipe(op))
        )

    def cluster_refusal(self, op: Op) -> Refusal | None:
        return (
            _plumbing(op)
            or self._kept_basic(op)
            or (None if self._is_dvm else _dynamic(op))
            or self.cluster_list.check(op)
            or self._pass_off(op, CLUSTER)
            or _complex(op)
            or (dvm.check_cluster(op, self._settings.release) if self._is_dvm else None)
            or self._reshapes_no_product(op)
            or _variable_operand(op)
            or self._host_input(op)
            or self._writes_through_view(op)
            or self._empty_output(op)
        )

    def _pass_off(self, op: Op, name: str) -> PassOff | None:
        if name in self._passes:
            return None
        return PassOff(op, name, "disable_pass" if self._settings["opt_level"] else "opt_level")

    def _kept_basic(self, op: Op) -> KeptBasic | None:
        device = self._settings.target.device
        if op.attrs.get("primitive_target", device) != device:
            return KeptBasic(op, "primitive_target")
        marks = [name for name in _BASIC_IF_TRUE if op.attrs.get(name)]
        marks += [name for name in _BASIC_IF_PRESENT if name in op.attrs]
        if marks:
            return KeptBasic(op, marks[0])
        return KeptBasic(op, "keep_basic") if "keep_basic" in op.node_attrs else None

    def _too_dynamic_to_expand(self, op: Op) -> DynamicShape | None:
        allowed = self._settings["enable_dynamic_shape_fusion"] and (
            self._is_dvm or op.type in _DYNAMIC_RECIPES
        )
        if not allowed:
            return _dynamic(op)
        return next((DynamicShape(op, t) for t in (*op.inputs, *op.outputs) if t.shape == UNKNOWN_RANK), None)

    def _index_is_used(self, op: Op) -> RecipeDeclined | None:
        if op.type in _INDEX_AND_VALUE and (
            op.output in self._graph.readers or op.output in self._graph.outputs
        ):
            return RecipeDeclined(op, "its index is used")
        return None

    def _reshapes_no_product(self, op: Op) -> DvmRefuses | None:
        if op.type != "Reshape" or not (
            self._is_dvm and self._settings.release["dvm_reshapes_only_products"]
        ):
            return None
        source = self._graph.producer_of(op.inputs[0])
        if source and source.type == "TupleGetItem":
            source = self._graph.producer_of(source.inputs[0])
        if source and source.type in dvm.MATMULS and not self.cluster_refusal(source):
            return None
        found = f"one from {source.type}" if source and source.body is None else "another input"
        return DvmRefuses(op, "inputs", "an input from a clustered matrix product", found)

    def _host_input(self, op: Op) -> HostInput | None:
        if not self._is_dvm:
            return None
        fallen = (each for each in self._producers(op) if "kernel_backoff_with_failure_info" in each.attrs)
        return next((HostInput(op, producer) for producer in fallen), None)

    def _writes_through_view(self, op: Op) -> WritesThroughView | None:
        if "side_effect_mem" not in op.attrs or not self._settings.release["refuses_writes_to_views"]:
            return None
        return next((WritesThroughView(op, p) for p in self._producers(op) if p.type.endswith("View")), None)

    def _empty_output(self, op: Op) -> EmptyOutput | None:
        empty = (EmptyOutput(op, tensor) for tensor in op.outputs if 0 in tensor.shape)
        return next(empty, None) if self._settings.release["refuses_empty_outputs"] else None

    def _producers(self, op: Op) -> list[Op]:
        return list(filter(None, map(self._graph.producer_of, op.inputs)))


def _plumbing(op: Op) -> Plumbing | None:
    return Plumbing(op) if op.type in PLUMBING or not op.outputs else None


def _dynamic(op: Op) -> DynamicShape | None:
    return next((DynamicShape(op, tensor) for tensor in (*op.inputs, *op.outputs) if tensor.is_dynamic), None)


def _complex(op: Op) -> ComplexData | None:
    tensors = (op.output, *op.inputs[:1]) if op.type == "Cast" else (op.output,)
    return next((ComplexData(op, t.dtype) for t in tensors if t.dtype.startswith("complex")), None)


def _variable_operand(op: Op) -> VariableOperand | None:
    for position in SHAPE_OPERANDS.get(op.type, ()):
        if position < len(op.inputs) and not op.inputs[position].is_constant:
            return VariableOperand(op, position)
    return None
