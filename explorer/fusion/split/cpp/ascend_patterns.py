"""The patterns that only Ascend runs, with AKG or with DVM."""

from math import prod

from explorer.fusion.reason import Reason
from explorer.fusion.split.area import Area
from explorer.fusion.split.area_graph import AreaGraph
from explorer.fusion.split.op_classes import ELEMWISE, LIGHT, REDUCE, OpClass
from explorer.fusion.split.pattern import (
    Pattern,
    needs_alone,
    needs_at_most,
    needs_class,
    needs_dominant,
    needs_injective,
    needs_one_user,
)
from explorer.fusion.split.reasons import (
    IsOutput,
    LacksAttribute,
    LacksOp,
    LoneReshape,
    NeedsPadding,
    ProductTooLarge,
    SingleColumn,
    ThinProduct,
    TooManyResults,
    VolumeDiffers,
    WrongFormats,
)
from explorer.fusion.split.trace import Verdict
from explorer.graph import Shape

_PLAIN_FORMATS = ("DefaultFormat", "NCHW")
_CUBE_FORMAT = "FRACTAL_NZ"
_CUBE_BLOCK = (16, 16)


class AkgMatMul(Pattern):
    name = "matmul_depth"
    summary = "A matrix product is finished by the Add, Cast or FastGeLU that follows it."
    grounds = "an op that can finish a matrix product, and no circle"
    direction = "backward"

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return needs_dominant(area, "MatMul", "BatchMatMul")

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        if area.dominant.type == "MatMul":
            return needs_dominant(neighbour, "Add", "Cast", "FastGeLU") or areas.circle(area, neighbour)
        return needs_class(neighbour, ELEMWISE) or areas.circle(area, neighbour)


class _TakesInjective(Pattern):
    grounds = "light, injective, and no circle"
    highest = LIGHT

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        edge = (neighbour, area) if self.direction == "forward" else (area, neighbour)
        return needs_at_most(neighbour, self.highest) or needs_injective(*edge) or areas.circle(*edge)


class ReduceBackward(_TakesInjective):
    name = "reduce_bwd"
    summary = "A reduction that is marked reduce_output_fuse is joined by the light work on its result."
    direction = "backward"

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        marked = "reduce_output_fuse" in area.dominant.attrs
        return needs_class(area, REDUCE) or (None if marked else LacksAttribute("reduce_output_fuse"))


class TransData(Pattern):
    name = "transdata"
    summary = "A change of format that needs no padding joins the MatMul or the light work before it."
    grounds = "it can write the new format directly, and no circle"

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        op = area.dominant
        if refusal := needs_dominant(area, "TransData") or needs_alone(area):
            return refusal
        aligned = op.inputs and op.inputs[0].shape[-2:] == op.output.shape[-2:] == _CUBE_BLOCK
        return None if aligned else NeedsPadding()

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        if neighbour.dominant.type == "MatMul":
            return areas.circle(neighbour, area)
        return (
            needs_at_most(neighbour, LIGHT)
            or self._refuse_formats(area, neighbour)
            or areas.circle(neighbour, area)
        )

    def _refuse_formats(self, area: Area, producer: Area) -> Reason | None:
        source, target = (area.dominant.attrs.get(key, "unknown") for key in ("src_format", "dst_format"))
        if source == _CUBE_FORMAT and target in _PLAIN_FORMATS:
            return None
        if source in _PLAIN_FORMATS and target == _CUBE_FORMAT:
            return (
                needs_dominant(producer, "Cast")
                or needs_alone(producer)
                or (IsOutput() if producer.is_output else None)
            )
        return WrongFormats(source, target)


class ElemAny(_TakesInjective):
    name = "elemany_addn"
    summary = "The overflow check ElemAny takes the light work that feeds it."

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return needs_dominant(area, "ElemAny")


class Slice(_TakesInjective):
    name = "slice"
    summary = "A slice becomes the load of the elementwise work that reads it."
    grounds = "at most ELEMWISE, injective, and no circle"
    highest = ELEMWISE
    direction = "backward"

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return needs_dominant(area, "Slice", "StridedSlice")


class DvmMatMul(Pattern):
    name = "matmul_depth"
    summary = "A matrix product is joined by light users of its own volume, up to five results in all."
    grounds = "light, with results of the product's volume, and no circle"
    direction = "backward"
    most_results = 5
    _GROUPED_ALONG_K = 2

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        if area.dominant.type == "GroupedMatmul" and area.size == 2:
            refusal = self._refuse_grouped(area, areas)
        else:
            refusal = needs_dominant(area, "MatMul", "BatchMatMul") or needs_alone(area)
        shape, most = areas.ops(area)[-1].output.shape, areas.release["matmul_most_elements"]
        if not refusal and most and prod(shape) > most:
            return ProductTooLarge(prod(shape), most)
        is_column = shape[-1:] in ((), (1,)) and areas.release["matmul_refuses_one_column"]
        return refusal or (SingleColumn() if is_column else self._refuse_thin(area, shape, areas))

    def _refuse_thin(self, area: Area, shape: Shape, areas: AreaGraph) -> Reason | None:
        """Refuses a thin product. The rule is known only from runs, none of which had a GroupedMatmul."""
        least, left = areas.release["matmul_least_side"], area.dominant.operands[0].shape
        if not least or area.dominant.type == "GroupedMatmul" or min(len(shape), len(left)) < 2:
            return None
        (m, n), k = shape[-2:], left[-2 if area.dominant.attrs.get("transpose_a") else -1]
        return ThinProduct(m, k, n, least) if k < least and min(m, n) < least else None

    def _refuse_grouped(self, area: Area, areas: AreaGraph) -> Reason | None:
        if areas.ops(area)[1].type != "TupleGetItem":
            return LacksOp("TupleGetItem")
        along_k = area.dominant.attrs.get("group_type") == self._GROUPED_ALONG_K
        return None if along_k else LacksAttribute(f"group_type {self._GROUPED_ALONG_K}")

    def _highest_class(self, area: Area, user: Area, areas: AreaGraph) -> OpClass:
        types = {area.dominant.type, *(op.type for op in areas.ops(user) if op.type == "Reshape")}
        return LIGHT if types.isdisjoint(areas.release["matmul_takes_only_elemwise"]) else ELEMWISE

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        is_lone_reshape = neighbour.size == 1 and neighbour.dominant.type == "Reshape"
        if is_lone_reshape and areas.release["matmul_skips_lone_reshape"]:
            return LoneReshape()
        return (
            needs_at_most(neighbour, self._highest_class(area, neighbour, areas))
            or self._refuse_volume(area, neighbour, areas)
            or areas.circle(area, neighbour)
        )

    def _refuse_volume(self, area: Area, user: Area, areas: AreaGraph) -> Reason | None:
        product = areas.ops(area)[-1].output
        for result in areas.results(user):
            if prod(result.output.shape) != prod(
                product.shape
            ):  # MindSpore multiplies unknown dimensions too
                return VolumeDiffers(result.output.elements, area.id, product.elements)
        return None

    def judge(self, area: Area, areas: AreaGraph) -> list[Verdict]:
        offered = {user: len(areas.results(user)) for user in areas.users(area)}
        taken, verdicts = 0, []
        for user in sorted(offered, key=offered.__getitem__):
            refusal = self.refuse(area, user, areas)
            if not refusal and taken + offered[user] > self.most_results:
                refusal = TooManyResults(taken, offered[user], self.most_results)
            taken += 0 if refusal else offered[user]
            verdicts.append(Verdict(user.id, "user", refusal))
        return verdicts


class AllReduceForward(Pattern):
    name = "allreduce_fwd"
    summary = "An AllReduce takes the MatMul before it, so that communication overlaps computation."
    grounds = "a lone MatMul with no other user"

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return needs_dominant(area, "AllReduce") or needs_alone(area)

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        return (
            needs_dominant(neighbour, "MatMul")
            or needs_alone(neighbour)
            or needs_one_user(neighbour)
            or areas.circle(neighbour, area)
        )


class AllReduceBackward(Pattern):
    name = "allreduce_bwd"
    summary = "An AllReduce is joined by the elementwise work on its result."
    grounds = "at most ELEMWISE, and no circle"
    direction = "backward"

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return None if any(op.type == "AllReduce" for op in areas.ops(area)) else LacksOp("AllReduce")

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        return needs_at_most(neighbour, ELEMWISE) or areas.circle(area, neighbour)
