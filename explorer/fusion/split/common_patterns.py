"""The patterns that every target of the C++ splitter runs, and their variants."""

from itertools import islice
from typing import Literal

from explorer.fusion.reason import Reason
from explorer.fusion.split.area import Area
from explorer.fusion.split.area_graph import AreaGraph
from explorer.fusion.split.op_classes import BROADCAST, ELEMWISE, LIGHT, REDUCE, RESHAPE, VIRTUAL
from explorer.fusion.split.pattern import (
    Pattern,
    needs_alone,
    needs_at_most,
    needs_class,
    needs_injective,
    needs_one_producer,
    needs_one_user,
    needs_size,
    needs_volume_of,
    only,
)
from explorer.fusion.split.reasons import (
    BasicMode,
    BroadcastIntoReduce,
    IsOutput,
    SiblingRefused,
    SkippedOp,
)
from explorer.fusion.split.trace import Verdict

Search = Literal["depth", "width"]
"""Depth follows a chain, where no circle can arise. Width takes several neighbours and tests each for one."""


class BindVirtualNode(Pattern):
    name = "bind_virtual_node"
    summary = "An Assign or TupleGetItem computes nothing, so it joins whatever feeds it."
    grounds = "a VIRTUAL op always joins what feeds it"
    matches_nothing = True

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return needs_class(area, VIRTUAL)

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        return None


class FuseVirtualNode(BindVirtualNode):
    name = "fuse_virtual_node"
    matches_nothing = False

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        return SkippedOp("Transpose") if neighbour.dominant.type == "Transpose" else None


class NoSplit(Pattern):
    """Merges everything. It is not MindSpore's pattern, but stands for a cluster that is never split."""

    name = "no_split"
    summary = "On CPU, no splitter follows the cluster pass for dynamic shapes: each cluster is one kernel."
    grounds = "the cluster is not split"

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return None

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        return None


class _OneNeighbour(Pattern):
    """Looks at users, then producers, and proposes the one that ranks first."""

    def rank(self, neighbour: Area) -> int:
        return 0

    def judge(self, area: Area, areas: AreaGraph) -> list[Verdict]:
        verdicts = [
            Verdict(n.id, "user", self.refuse(area, n, areas) or areas.circle(area, n))
            for n in areas.users(area)
        ] + [
            Verdict(n.id, "producer", self.refuse(area, n, areas) or areas.circle(n, area))
            for n in areas.producers(area)
        ]
        fit = (verdict for verdict in verdicts if verdict.refusal is None)
        return only(
            min(fit, key=lambda verdict: self.rank(areas.areas[verdict.area]), default=None), verdicts
        )


class Reshape(_OneNeighbour):
    name = "reshape"
    summary = "A Reshape moves no data, so it joins its lightest neighbour."
    grounds = "the lightest neighbour that closes no circle"

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return needs_class(area, RESHAPE)

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        return needs_at_most(neighbour, LIGHT)

    def rank(self, neighbour: Area) -> int:
        return neighbour.op_class


class IsolateReshape(_OneNeighbour):
    name = "isolate_reshape"
    summary = "A Reshape that is still alone joins any kernel next to it."
    grounds = "the first neighbouring kernel that closes no circle"

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return needs_class(area, RESHAPE) or needs_alone(area)

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        return BasicMode() if neighbour.mode == "basic" else None


class _Forward(Pattern):
    """The base of the forward patterns that come in a depth form and a width form."""

    def __init__(self, stem: str, search: Search, purpose: str, grounds: str) -> None:
        self._depth = search == "depth"
        self.name = f"{stem}_{search}"
        self.summary = (
            f"{purpose} {'its only producer' if self._depth else 'each producer'} that is {grounds}."
        )
        self.grounds = f"{grounds}, {'with no other user' if self._depth else 'and no circle'}"

    def refuse_fork(self, area: Area) -> Reason | None:
        return needs_one_producer(area) if self._depth else None

    def refuse_producer(self, area: Area, producer: Area) -> Reason | None:
        raise NotImplementedError

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        return self.refuse_producer(area, neighbour) or (
            needs_one_user(neighbour) if self._depth else areas.circle(neighbour, area)
        )


class ElemwiseForward(_Forward):
    def __init__(self, search: Search, grounds: str = "light, injective and of equal volume") -> None:
        super().__init__("elemwise_broadcast_fwd", search, "An elementwise area takes", grounds)

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return needs_class(area, ELEMWISE, BROADCAST) or self.refuse_fork(area)

    def refuse_producer(self, area: Area, producer: Area) -> Reason | None:
        return (
            needs_at_most(producer, LIGHT)
            or needs_injective(producer, area)
            or needs_volume_of(producer, area)
        )


class DynamicElemwiseForward(ElemwiseForward):
    """The elementwise merge for dynamic shapes, which tests neither relation nor volume."""

    def __init__(self, search: Search) -> None:
        super().__init__(search, "light")

    def refuse_producer(self, area: Area, producer: Area) -> Reason | None:
        return needs_at_most(producer, LIGHT)


class ReduceForward(_Forward):
    takes = "at most ELEMWISE, injective"

    def __init__(self, search: Search, bound: int) -> None:
        super().__init__("reduce_fwd", search, "A reduction takes", f"{self.takes}, of at most {bound} ops")
        self.bound = bound

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return needs_class(area, REDUCE) or self.refuse_fork(area)

    def refuse_producer(self, area: Area, producer: Area) -> Reason | None:
        return (
            needs_at_most(producer, ELEMWISE)
            or needs_injective(producer, area)
            or needs_size(producer, self.bound)
        )


class DynamicReduceForward(ReduceForward):
    takes = "light"

    def refuse_producer(self, area: Area, producer: Area) -> Reason | None:
        return needs_at_most(producer, LIGHT) or needs_size(producer, self.bound)


class DvmReduceForward(ReduceForward):
    takes = "light, injective or read by nothing else"

    def refuse_producer(self, area: Area, producer: Area) -> Reason | None:
        is_private = len(producer.users) == 1 and not producer.is_output
        return (
            needs_at_most(producer, LIGHT)
            or (None if is_private else needs_injective(producer, area))
            or needs_size(producer, self.bound)
        )


class ElemwiseBackward(Pattern):
    """Moves a broadcast value into all of its users or none, so that it need not be stored."""

    direction = "backward"
    matches_nothing = True

    def __init__(self, search: Search, bound: int) -> None:
        self._depth, self.bound = search == "depth", bound
        self.name = f"elemwise_broadcast_bwd_{search}"
        users = "its only user" if self._depth else "all of its users, or none"
        self.summary = (
            f"An elementwise area of at most {bound} ops moves into {users}, even across a broadcast."
        )
        self.grounds = (
            "its only user, which reads no other area" if self._depth else "all its users fit, with no circle"
        )

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return (
            needs_class(area, ELEMWISE, BROADCAST)
            or (IsOutput() if area.is_output else None)
            or needs_size(area, self.bound)
            or (needs_one_user(area) if self._depth and area.users else None)
        )

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        if neighbour.op_class is not REDUCE:
            refusal = needs_at_most(neighbour, REDUCE)
        else:
            refusal = (
                BroadcastIntoReduce() if area.op_class is BROADCAST else needs_injective(area, neighbour)
            )
        return refusal or (needs_one_producer(neighbour) if self._depth else None)

    def judge(self, area: Area, areas: AreaGraph) -> list[Verdict]:
        users = areas.users(area)
        refusals: dict[Area, Reason] = {
            user: refusal
            for user in users
            if (refusal := self.refuse(area, user, areas))
            or (user is not users[0] and (refusal := needs_volume_of(user, users[0])))
        }
        if not refusals and not self._depth:
            circles = ((user, circle) for user in users if (circle := areas.circle(area, user)))
            refusals = dict(islice(circles, 1))
        blame = SiblingRefused(next(iter(refusals)).id) if refusals else None
        return [Verdict(user.id, "user", refusals.get(user, blame)) for user in users]
